// no constructor for these arguments
#include <troupe/troupe.hpp>

struct counter {
  long total;
};

void use() { troupe::spawn<counter>("many"); }

// const field
#include <troupe/troupe.hpp>

struct fixed {
  const int x;
};

fixed make();

void use() { troupe::submit<make>().get(); }

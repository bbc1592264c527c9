// void serialize(Archive& ar)
#include <troupe/troupe.hpp>

class secret {
  int value_ = 0;
};

secret make();

void use() { troupe::submit<make>(); }

// CEREAL_REGISTER_TYPE
#include <troupe/troupe.hpp>

struct shape {
  virtual ~shape() = default;
};

void use() { troupe::put(std::make_shared<shape>()); }

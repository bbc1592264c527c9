// an exception needs a public default constructor
#include <troupe/troupe.hpp>

struct overdrawn : std::runtime_error {
  using runtime_error::runtime_error;
  long balance = 0;
};

void use() { troupe::send_exceptions<overdrawn>(); }

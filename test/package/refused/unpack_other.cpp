// unpack needs a ref to a std::pair
#include <troupe/troupe.hpp>

void use(const troupe::ref<int>& one) { troupe::unpack(one); }

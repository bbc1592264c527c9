// take it by value or const reference
#include <troupe/troupe.hpp>

void grow(std::vector<int>& all);

void use(std::vector<int> all) { troupe::submit<grow>(all).get(); }

// a lambda's captures cannot be sent
#include <troupe/troupe.hpp>

void use(int factor) {
  troupe::map([&](int x) { return factor * x; }, std::vector{1, 2});
}

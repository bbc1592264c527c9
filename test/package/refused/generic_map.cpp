// without captures or `auto`
#include <troupe/troupe.hpp>

void use() {
  troupe::map<[](auto x) { return x; }>(std::vector{1, 2});
}

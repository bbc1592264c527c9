// a lambda's captures cannot be sent
#include <troupe/troupe.hpp>

int use(int factor) {
  return troupe::submit([factor](int x) { return factor * x; }, 3).get();
}

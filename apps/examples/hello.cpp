#include <iostream>
#include <troupe/troupe.hpp>

long square(long x) { return x * x; }

struct counter {
  long total = 0;
  long add(long n) { return total += n; }
  long value() const { return total; }
};

int main() {
  troupe::runtime runtime;
  auto sum = troupe::spawn<counter>();
  for (long i = 1; i <= 100; ++i)
    sum.call<&counter::add>(troupe::submit<square>(i));
  std::cout << sum.call<&counter::value>().get() << '\n'; // 338350
}

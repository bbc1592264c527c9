#include <iostream>

#include <troupe/troupe.hpp>

int from_private_library();

int main() try {
  const troupe::runtime runtime;
  std::cout << troupe::submit<from_private_library>().get() << '\n';
} catch (const std::exception& problem) {
  std::cout << problem.what() << '\n';
  return 1;
}

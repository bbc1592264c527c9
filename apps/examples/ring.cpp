#include "ring.hpp"

#include "example.hpp"

namespace {

void run(const example::arguments& given) {
  if (given.size() != 2)
    throw std::invalid_argument("usage: ring ACTORS HOPS");
  const auto size = example::number(given[0], 1L, 1'000'000L);
  const auto hops = example::number(given[1], 1L, 1'000'000'000'000L);
  const troupe::runtime runtime;
  std::cout << "visits " << ring::run(size, hops) << '\n';
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }

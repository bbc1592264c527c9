#include "skynet.hpp"

#include "example.hpp"

namespace {

void run(const example::arguments& given) {
  if (given.size() != 1)
    throw std::invalid_argument("usage: skynet LEVELS, for ten to that power of leaves");
  long leaves = 1;
  for (auto levels = example::number(given[0], 0, 9); levels > 0; --levels)
    leaves *= 10;
  const troupe::runtime runtime;
  std::cout << "sum " << skynet::run(leaves) << '\n';
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }

#include "cholesky.hpp"

#include <iomanip>

#include "example.hpp"

namespace {

void run(const example::arguments& given) {
  if (given.size() != 2)
    throw std::invalid_argument("usage: cholesky ORDER TILE");
  const auto order = example::number(given[0], 1, 100'000);
  const auto side = example::number(given[1], 1, order);
  if (order % side != 0)
    throw std::invalid_argument("the tile's side must divide the order");
  const troupe::runtime runtime;
  std::cout << "log-determinant " << std::setprecision(15) << cholesky::run(order, side) << '\n';
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }

#include "ep.hpp"

#include <cstdio>

namespace {

void run(const example::arguments& given) {
  const std::map<std::string, int> classes{{"S", 24}, {"W", 25}, {"A", 28}, {"B", 30}, {"C", 32}};
  if (given.size() != 1 || given[0].starts_with('-'))
    throw std::invalid_argument("usage: ep S|W|A|B|C, or ep M for 2^M pairs");
  const int pair_bits = classes.contains(given[0]) ? classes.at(given[0])
                                                   : example::number(given[0], ep::batch_bits, 40);
  const troupe::runtime runtime;
  const auto total = ep::run(pair_bits);
  std::printf("sum_x %.15e\nsum_y %.15e\naccepted %ld\n", total.x, total.y, total.accepted);
  example::print(total.work);
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }

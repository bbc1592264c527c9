#include "uts.hpp"

namespace {

uts::tree tree_from(const example::arguments& given) {
  using example::number;
  if (given == example::arguments{"T1"})
    return uts::t1;
  if (given == example::arguments{"T3"})
    return uts::t3;
  if (given.size() == 4 && given[0] == "geometric")
    return {.geometric = true,
            .b0 = number(given[1], 0.0, 1e3),
            .depth_limit = number(given[2], 0, 1000),
            .seed = number(given[3], 0U, UINT32_MAX)};
  if (given.size() == 5 && given[0] == "binomial")
    return {.b0 = number(given[1], 0.0, 1e6),
            .q = number(given[2], 0.0, 1.0),
            .m = number(given[3], 0, 1000),
            .seed = number(given[4], 0U, UINT32_MAX)};
  throw std::invalid_argument(
      "usage: uts T1 | T3 | geometric B0 DEPTH SEED | binomial B0 Q M SEED");
}

void run(const example::arguments& given) {
  const auto shape = tree_from(given);
  const troupe::runtime runtime;
  const auto found = uts::run(shape);
  std::cout << "nodes " << found.nodes << "\ndepth " << found.depth << "\nleaves " << found.leaves
            << '\n';
  example::print(found.work);
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }

// Linked with -static-libstdc++, whose `random_device` takes the place of the one that is watched.
#include <random>

#include <troupe/testing.hpp>
#include <troupe/troupe.hpp>

namespace {

struct lottery {
  std::vector<unsigned> draws = std::vector<unsigned>(100'000);
  unsigned draw() { return draws.emplace_back(std::random_device{}()); }
  unsigned last() const { return draws.back(); }
};

} // namespace

int main() {
  const troupe::runtime job({.cluster = "", .cpus = 1});
  const auto tickets = troupe::spawn<lottery>();
  tickets.call<&lottery::draw>();
  const auto seen = tickets.call<&lottery::draw>().get();
  return troupe::testing::kill(tickets) && tickets.call<&lottery::last>().get() == seen ? 0 : 1;
}

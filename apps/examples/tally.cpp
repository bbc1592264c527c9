// A detached actor: a count that outlives this program, and restarts of the cluster. Each run adds
// to it. `troupe actors` lists it, and `troupe stop tally` ends it.
#include <troupe/troupe.hpp>

#include "example.hpp"

namespace {

struct tally {
  long total = 0;
  long add(long n) { return total += n; }
};

void run(const example::arguments& given) {
  if (given.size() > 1)
    throw std::invalid_argument("usage: tally [AMOUNT]");
  const long amount = given.empty() ? 1 : example::number(given[0], 0L, 1'000'000'000L);
  const troupe::runtime runtime;
  auto kept = troupe::try_find<tally>("tally");
  if (!kept)
    kept = troupe::spawn<tally>(troupe::actor_options{.name = "tally", .detached = true});
  std::cout << kept->call<&tally::add>(amount).get() << '\n';
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }

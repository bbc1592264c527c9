#include "sim/lattice.hpp"

#include <csignal>

#include <troupe/troupe.hpp>

#include "core/limits.hpp"
#include "sim/threads.hpp"
#include "sim/worker.hpp"

namespace sim {
namespace weaving {
namespace {

using troupe::ref;

/// What keeps a task from posting its result at once.
enum class oddity : std::uint8_t { none, dawdles, has_a_child, outgrows_its_slot, crashes };

/// A task's result, with the values that it was given.
struct knot {
  std::uint64_t value = 0;
  std::uint64_t left = 0;
  std::uint64_t right = 0;
  std::string ballast{};
};

struct pattern {
  std::uint64_t seed;
  int width;
  int rows;
  std::size_t ballast;
  /// Of a hundred tasks.
  int oddities;
};

std::uint64_t same(std::uint64_t number) { return number; }

std::string ballast_for(std::uint64_t value, std::size_t bytes) {
  return std::string(bytes, static_cast<char>('a' + value % 26));
}

knot tie(oddity odd, std::size_t bytes, const knot& left, const knot& right) {
  for (const auto* each : {&left, &right})
    if (each->ballast != ballast_for(each->value, each->ballast.size()))
      world::violation("a knot's bytes were reused while a task could read them");
  if (odd == oddity::crashes && troupe::this_task::attempt() == 0)
    worker::crash(SIGSEGV);
  thread::spend(odd == oddity::dawdles ? world::luck().spread(1ms, 100ms)
                                       : world::luck().spread(1us, 100us));
  const auto seen =
      odd == oddity::has_a_child ? troupe::submit<same>(left.value).get() : left.value;
  // A large result may be rebuilt, and so must repeat.
  const auto value =
      bytes > troupe::limits::inline_bytes ? mix(seen, right.value + 1) : world::luck().bits();
  return {value, seen, right.value,
          ballast_for(value, odd == oddity::outgrows_its_slot ? bytes + 300 : bytes)};
}

/// Whether each knot was made of the values that its inputs' refs have.
bool holds_together(const pattern& wanted) {
  dice choice(wanted.seed);
  std::vector<ref<knot>> knots(static_cast<std::size_t>(wanted.width), troupe::put(knot{}));
  std::vector<std::pair<std::size_t, std::size_t>> inputs(knots.size());
  const auto width = knots.size();
  for (int left = wanted.width * wanted.rows; left > 0; --left) {
    const auto above = knots.size() - width;
    const auto beside = above / width * width + (above + 1) % width;
    const auto odd =
        choice.percent(wanted.oddities) ? static_cast<oddity>(choice.between(1, 4)) : oddity::none;
    inputs.emplace_back(above, beside);
    knots.push_back(troupe::submit<tie>(odd, wanted.ballast, knots[above], knots[beside]));
  }
  if (choice.percent(15)) {
    thread::spend(choice.spread(100us, 30ms));
    troupe::cancel(choice.pick(knots));
  }
  bool holds = true;
  for (auto each = width; each < knots.size(); ++each) {
    try {
      const auto made = knots[each].get();
      holds = holds && made.left == knots[inputs[each].first].get().value &&
              made.right == knots[inputs[each].second].get().value;
    } catch (const troupe::cancelled&) {
      continue;
    }
  }
  return holds;
}

} // namespace
} // namespace weaving

void weave(dice choice, bool is_alone, const allowance& faults, std::string& awaiting) {
  using namespace weaving;
  awaiting = "a lattice was never finished";
  for (int left = choice.between(1, 2); left > 0; --left) {
    const auto ballast = choice.pick<std::size_t>({0, 0, 0, 0, 0, 0, 6000, 70'000});
    const pattern wanted{choice.bits(), choice.between(2, ballast > 0 ? 5 : 3),
                         choice.between(3, ballast > 0 ? 5 : 20), ballast,
                         choice.pick({0, 3, 8, 15})};
    try {
      // On a cluster, only a task's own dependants wait on its node.
      const bool by_task = choice.percent(is_alone ? 25 : 90);
      if (!(by_task ? troupe::submit<holds_together>(wanted).get() : holds_together(wanted)))
        world::violation("a task was given a value that its input's ref does not have");
    } catch (const troupe::error& problem) {
      if (!faults.explains(problem.what()))
        world::violation(awaiting + ", but got: " + problem.what());
      world::tally().excused = true;
    }
  }
  awaiting.clear();
}

} // namespace sim

#include "sim/errands.hpp"

#include <troupe/troupe.hpp>

#include "sim/threads.hpp"

namespace sim {

// Its names would clash with those of the other programs.
namespace errands {
namespace {

using troupe::ref;
using troupe::submit;

/// The tasks whose results some run of `main` has read, and the `once` blocks that have run.
std::set<int> read_by_main;
std::set<int> stamped;

std::uint64_t toss(int errand) {
  if (read_by_main.contains(errand)) {
    // A worker of an earlier driver may be late, and is never answered.
    troupe::worker::client::current()->link.ask(troupe::protocol::q::echo{});
    world::violation(fmt::format("errand {} was run again after main had its result", errand));
  }
  thread::spend(world::luck().spread(10us, 20ms));
  return world::luck().bits();
}

int idle(int value) {
  thread::spend(world::luck().spread(10us, 20ms));
  return value;
}

troupe::stream<std::string> spell(int count, std::size_t bytes) {
  for (int next = 0; next < count; ++next)
    co_yield std::string(bytes + static_cast<std::size_t>(idle(next)), '.');
}

struct checklist {
  std::vector<int> done{};

  std::size_t tick(int errand) {
    done.push_back(errand);
    return done.size();
  }
  std::vector<int> hand_in() const {
    troupe::exit_actor();
    return done;
  }
};

void tick_off(const troupe::actor<checklist>& list, int errand,
              const troupe::promise<std::size_t>& reply) {
  reply.set_value(list.call<&checklist::tick>(idle(errand)).get());
}

class runner {
public:
  runner(dice choice, hindsight& earlier, std::string& awaiting)
      : choice_(choice), earlier_(earlier), awaiting_(awaiting) {}

  void run(bool has_cluster) {
    awaiting_ = "the checklist never came";
    list_ = has_cluster && choice_.percent(50) ? troupe::entity<checklist>("only")
                                               : troupe::spawn<checklist>();
    for (int errand = choice_.between(1, 16); errand > 0; --errand) {
      awaiting_ = fmt::format("errand {} never ended", errand);
      go_on(errand);
    }
    awaiting_ = "the checklist was never read";
    for (const auto& each : unread_)
      see(each.get());
    auto done = list_.call<&checklist::hand_in>().get();
    std::ranges::sort(done, std::greater());
    if (done != expected_)
      world::violation("the checklist has an errand twice, or lacks one");
  }

private:
  void see(std::uint64_t fact) { earlier_.compare(seen_++, fact); }

  void go_on(int errand) {
    switch (choice_.between(0, 5)) {
    case 0:
      see(submit<toss>(errand).get());
      return void(read_by_main.insert(errand));
    case 1:
      for (const auto& done : troupe::as_completed({submit<idle>(0), submit<idle>(1)}))
        see(done.index);
      return;
    case 2:
      return hear_out(choice_.between(0, 12), choice_.pick<std::size_t>({0, 3000, 200'000}));
    case 3:
      return stamp(errand);
    default:
      expected_.push_back(errand);
      return tick(errand);
    }
  }

  static void hear_out(int count, std::size_t bytes) {
    const auto end = bytes + static_cast<std::size_t>(count);
    for (const auto& each : submit<spell>(count, bytes))
      if (each.size() != bytes++)
        world::violation("a stream has an element twice, or lacks one");
    if (bytes != end)
      world::violation("a stream has ended early");
  }

  void stamp(int errand) try {
    see(troupe::once([errand] {
      if (!stamped.insert(errand).second)
        world::violation(fmt::format("errand {} was stamped twice", errand));
      return world::luck().bits();
    }));
  } catch (const troupe::outcome_unknown&) {
    see(0);
  }

  void tick(int errand) {
    switch (choice_.between(0, 3)) {
    case 0:
      return see(list_.call<&checklist::tick>(errand).get());
    case 1:
      return unread_.push_back(list_.call<&checklist::tick>(errand));
    case 2:
      return unread_.push_back(
          list_.call_after<&checklist::tick>(choice_.spread(1ms, 200ms), errand));
    default:
      const troupe::promise<std::size_t> reply;
      submit<tick_off>(list_, errand, reply).get();
      unread_.push_back(reply.ref());
    }
  }

  dice choice_;
  hindsight& earlier_;
  std::string& awaiting_;
  std::size_t seen_ = 0;
  troupe::actor<checklist> list_;
  std::vector<ref<std::size_t>> unread_;
  std::vector<int> expected_;
};

} // namespace
} // namespace errands

void run_errands(dice choice, bool has_cluster, const allowance& faults, hindsight& earlier,
                 std::string& awaiting) try {
  errands::runner(choice, earlier, awaiting).run(has_cluster);
} catch (const troupe::error& problem) {
  if (!faults.explains_for_durable(problem.what()))
    world::violation(awaiting + ", but got: " + problem.what());
  world::tally().excused = true;
}

} // namespace sim

#include "sim/tenants.hpp"

#include <troupe/troupe.hpp>

#include "core/limits.hpp"
#include "sim/threads.hpp"

namespace sim {
namespace {

using troupe::allocation;

std::string where(bool nests) {
  thread::spend(world::luck().spread(100us, 20ms));
  // The child may have no CPU but its parent's.
  if (nests)
    troupe::submit<[] { thread::spend(1ms); }>().get();
  return nests ? "" : troupe::this_task::node();
}

/// It may be rerun, with its allocation made already or freed.
int sublet(int count) {
  const auto slots = troupe::allocate({.slots = 1, .wait = true});
  int sum = 0;
  for (int i = 0; i < count; ++i)
    sum += troupe::submit<[] { return thread::spend(2ms), 1; }>({.slot = slots[0]}).get();
  return sum;
}

struct lodger {
  int calls = 0;
  int call() { return thread::spend(1ms), ++calls; }
};

class tenant {
public:
  tenant(dice choice, tenancy& all, std::string& awaiting)
      : choice_(choice), all_(all), awaiting_(awaiting) {}

  void run(int crowd) {
    for (int left = choice_.between(1, 4); left > 0; --left) {
      try {
        if (crowd == 0 && choice_.percent(20))
          rent_within_a_task();
        else
          rent(std::exchange(crowd, 0));
      } catch (const troupe::error& problem) {
        excuse(problem.what());
      }
    }
  }

private:
  void excuse(const std::string& message) const {
    const auto says = [&](const char* part) { return message.find(part) != std::string::npos; };
    const auto& faults = all_.faults;
    if (!(faults.outage >= troupe::limits::placement_wait && says(" 30 s")) &&
        !faults.explains_lack_of_worker(message) &&
        !(faults.kills >= 2 && (says("for the second time") || says("was given up after") ||
                                says("has no retries left"))))
      world::violation(awaiting_ + ", but got: " + message);
    world::trace("is excused: {}", message);
    world::tally().excused = true;
  }

  void rent_within_a_task() {
    awaiting_ = "a task that allocates never finished";
    if (troupe::submit<sublet>(3).get() != 3)
      world::violation("a task that allocates gave another result");
  }

  void rent(int crowd) {
    const bool shares_cpus = crowd > 0 || choice_.percent(15);
    const int count = crowd > 0 ? crowd : choice_.between(1, all_.lasting * (shares_cpus ? 3 : 1));
    awaiting_ = fmt::format("an allocation of {} slots was never granted", count);
    const auto slots =
        troupe::allocate({.slots = count,
                          .map_by = choice_.pick({troupe::map_by::slot, troupe::map_by::node}),
                          .oversubscribe = shares_cpus,
                          .wait = true});
    const auto nodes = slots.nodes();
    if (std::ssize(nodes) != count)
      world::violation("an allocation has another size than was asked for");
    const auto counted = shares_cpus ? std::vector<std::string>() : nodes;
    for (const auto& node : counted)
      // A job takes a moment to learn that it has lost a node, and its slots there.
      if (++all_.taken[node] > all_.cpus.at(node) && !all_.may_have_lost(node))
        world::violation("a CPU of node " + node + " is in two allocations");
    try {
      use(slots, nodes);
    } catch (const troupe::error& problem) {
      excuse(problem.what());
    }
    for (const auto& node : counted)
      --all_.taken[node];
    if (choice_.percent(50))
      slots.release();
  }

  void use(const allocation& slots, const std::vector<std::string>& nodes) {
    awaiting_ = "work in an allocation never finished";
    std::vector<troupe::ref<std::string>> places;
    places.reserve(nodes.size());
    for (int index = 0; index < std::ssize(nodes); ++index)
      places.push_back(troupe::submit<where>({.slot = slots[index]}, choice_.percent(20)));
    if (choice_.percent(40)) {
      const auto one = troupe::spawn<lodger>({.cpus = 1, .slot = slots.any()});
      for (int calls = 1; calls <= 3; ++calls)
        if (one.call<&lodger::call>().get() != calls)
          world::violation("an actor in an allocation has lost its count");
    }
    for (std::size_t index = 0; index < nodes.size(); ++index)
      if (const auto node = places[index].get();
          !node.empty() && node != nodes[index] && all_.faults.outage == 0s)
        world::violation(fmt::format("a task for a slot on {} ran on {}", nodes[index], node));
    thread::spend(choice_.spread(1ms, 500ms));
  }

  dice choice_;
  tenancy& all_;
  std::string& awaiting_;
};

} // namespace

void rent_slots(dice choice, tenancy& all, int crowd, std::string& awaiting) {
  tenant(choice, all, awaiting).run(crowd);
  awaiting.clear();
}

} // namespace sim

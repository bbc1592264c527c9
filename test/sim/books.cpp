#include "sim/books.hpp"

#include <algorithm>
#include <deque>

#include <troupe/troupe.hpp>

#include "core/limits.hpp"
#include "sim/outside.hpp"
#include "sim/threads.hpp"

namespace sim {
namespace {

using troupe::actor;

/// Where an entry was written, from 1. Zero where it was not.
struct places {
  std::size_t own = 0;
  std::size_t mirrored = 0;
};

/// The entries that the clerk has seen acknowledged, and those whose `once` has run.
std::set<int> entries_seen;
std::set<int> entries_stamped;

void stamp_once(int number) try {
  troupe::once([number] {
    if (!entries_stamped.insert(number).second)
      world::violation(fmt::format("entry {} was stamped twice", number));
    thread::spend(1ms);
  });
} catch (const troupe::outcome_unknown&) {
}

struct book {
  actor<book> mirror;
  /// A large state is seldom saved, so that calls are replayed.
  std::string ballast;
  bool is_watched = true;
  std::vector<int> entries{};

  places enter(int number, const std::string&) {
    thread::spend(1ms);
    if (is_watched && number % 4 == 0) {
      touch_outside();
      if (entries_seen.contains(number))
        repeated_effect(fmt::format("entry {}", number));
    }
    entries.push_back(number);
    return {entries.size()};
  }
  places forward(int number) {
    // How many steps this takes depends on timing.
    const auto pause = troupe::submit<[] { thread::spend(world::luck().spread(100us, 5ms)); }>();
    for (int polls = 0; polls < 4 && troupe::wait({pause}, 1, 1ms).ready.empty(); ++polls) {
    }
    if (number % 2 == 0)
      stamp_once(number);
    return {enter(number, {}).own, mirror.call<&book::enter>(number, "").get().own};
  }
  std::vector<int> read() const { return entries; }
};

places relay(const actor<book>& target, int number) {
  return target.call<&book::enter>(number, "").get();
}

class clerk {
public:
  clerk(dice choice, const allowance& faults, std::string& awaiting)
      : choice_(choice), faults_(faults), awaiting_(awaiting) {}

  void run() {
    const auto mirror = open("mirror", {});
    const auto first = open("first", mirror);
    const int entries = choice_.between(1, 40);
    for (int number = 1; number <= entries; ++number)
      write(first, number);
    collect(0);
    audit("first", &places::own);
    audit("mirror", &places::mirrored);
    for (const auto& each : {first, mirror})
      persist("a detached actor never stopped", [&] { each.stop().get(); });
  }

private:
  /// Fails the seed unless the faults allow the error.
  void excuse(const std::string& message) {
    const auto says = [&](const char* part) { return message.find(part) != std::string::npos; };
    // A spawn that got no answer may take effect at any time.
    if (!(any_excused_ && says("exists already")) &&
        // A restarted head has forgotten why one was never constructed. The audit checks the rest.
        !(lacked_worker_ && says("a detached actor that has ended")) &&
        !faults_.explains_for_durable(message))
      world::violation(awaiting_ + ", but got: " + message);
    lacked_worker_ = lacked_worker_ || faults_.explains_lack_of_worker(message);
    world::trace("is excused: {}", message);
    world::tally().excused = any_excused_ = true;
  }

  template <class Try> void persist(const char* otherwise, Try attempt) {
    for (awaiting_ = otherwise;; thread::spend(500ms)) {
      try {
        return attempt();
      } catch (const troupe::error& problem) {
        excuse(problem.what());
      }
    }
  }

  actor<book> open(const char* name, const actor<book>& mirror) {
    troupe::actor_options options{.name = name, .detached = true};
    if (choice_.percent(20))
      options.checkpoint_every = choice_.between(1, 5);
    const std::string ballast(choice_.pick<std::size_t>({0, 0, 20'000, 70'000}), 'x');
    actor<book> made;
    persist("a detached actor was never made", [&, tried = false]() mutable {
      const auto earlier = std::exchange(tried, true) ? troupe::try_find<book>(name) : std::nullopt;
      made = earlier ? *earlier
                     : troupe::spawn<book>(options, mirror, ballast, !options.checkpoint_every);
    });
    return made;
  }

  void write(const actor<book>& target, int number) {
    if (choice_.percent(15)) {
      // Calls of different callers have no order, so this one goes alone.
      collect(0);
      sent_.emplace_back(number, troupe::submit<relay>(target, number));
      return collect(0);
    }
    // A large argument needs room in the caller's own store.
    persist("an entry was never sent", [&] {
      sent_.emplace_back(number,
                         choice_.percent(30)
                             ? target.call<&book::forward>(number)
                             : target.call<&book::enter>(
                                   number, std::string(choice_.percent(10) ? 70'000 : 0, 'x')));
    });
    collect(static_cast<std::size_t>(choice_.between(0, 8)));
  }

  void collect(std::size_t most_left) {
    for (; sent_.size() > most_left; sent_.pop_front()) {
      const auto& [number, result] = sent_.front();
      awaiting_ = fmt::format("entry {} was never acknowledged", number);
      try {
        acknowledged_.emplace_back(number, result.get());
        entries_seen.insert(number);
      } catch (const troupe::error& problem) {
        excuse(problem.what());
        ++failed_;
      }
    }
  }

  void audit(const char* name, std::size_t places::*which) {
    std::vector<int> entries;
    persist("a detached actor was never read", [&] {
      // One that could never be constructed is gone, and so must have acknowledged nothing.
      if (!lacked_worker_ || troupe::try_find<book>(name))
        entries = troupe::find<book>(name).call<&book::read>().get();
    });
    std::size_t last_place = 0;
    std::size_t expected = 0;
    for (const auto& [number, told] : acknowledged_) {
      const auto place = told.*which;
      if (place == 0)
        continue;
      ++expected;
      if (place > entries.size() || entries[place - 1] != number ||
          place <= std::exchange(last_place, place))
        world::violation(fmt::format(
            "entry {} is not where detached actor {} acknowledged it, or is out of order", number,
            name));
    }
    std::sort(entries.begin(), entries.end());
    if (std::adjacent_find(entries.begin(), entries.end()) != entries.end() ||
        entries.size() > expected + failed_)
      world::violation(fmt::format("detached actor {} has an entry twice", name));
  }

  dice choice_;
  const allowance& faults_;
  std::string& awaiting_;
  std::deque<std::pair<int, troupe::ref<places>>> sent_;
  std::vector<std::pair<int, places>> acknowledged_;
  /// Entries that may or may not have been written.
  std::size_t failed_ = 0;
  bool any_excused_ = false;
  bool lacked_worker_ = false;
};

} // namespace

void keep_books(dice choice, const allowance& faults, std::string& awaiting) {
  clerk(choice, faults, awaiting).run();
  awaiting.clear();
}

} // namespace sim

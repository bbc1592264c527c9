#include "sim/unruly.hpp"

#include <numeric>

#include <troupe/troupe.hpp>

#include "core/limits.hpp"
#include "sim/outside.hpp"
#include "sim/threads.hpp"

namespace sim {
namespace {

using troupe::ref;
using sample = std::vector<std::uint64_t>;

/// What the world outside has seen of one order.
struct charge {
  std::optional<std::uint64_t> receipt;
  troupe::object_id key;
};
std::map<int, charge> charges;

void linger() { thread::spend(world::luck().spread(100us, 30ms)); }

/// Gives the receipt, or zero if that is not known.
std::uint64_t charge_for(int order) try {
  const auto key = troupe::this_task::id();
  auto& outside = charges[order];
  if (const auto before = std::exchange(outside.key, key);
      before != troupe::object_id{} && before != key)
    world::violation(fmt::format("order {} has had two ids", order));
  const auto receipt = troupe::once([&] {
    if (outside.receipt)
      world::violation(fmt::format("order {} was charged twice", order));
    outside.receipt = touch_outside() | 1U;
    linger();
    return *outside.receipt;
  });
  linger();
  return receipt;
} catch (const troupe::outcome_unknown&) {
  return 0;
}

sample draw(std::size_t bytes) {
  linger();
  return sample(bytes / sizeof(std::uint64_t) + 1, world::luck().bits());
}

std::uint64_t first_of(const sample& drawn) {
  linger();
  return drawn.front();
}

struct till {
  std::string ballast;
  /// By order.
  std::map<int, std::uint64_t> entries{};
  /// By order: the number of the last instalment.
  std::map<int, int> instalments{};

  std::uint64_t instal(int order, int number) {
    if (std::exchange(instalments[order], number) >= number)
      world::violation(fmt::format("order {} has an instalment twice, or out of order", order));
    const auto amount = number % 4 == 0 ? touch_outside() : read_clock();
    thread::spend(world::luck().spread(1us, 2ms));
    entries[order] += amount;
    return amount;
  }
  std::uint64_t pay_off(int order, const troupe::actor<till>& other, int count);
  std::uint64_t pay(int order) { return enter(order, charge_for(order)); }
  std::uint64_t note(int order, const sample& drawn) { return enter(order, drawn.front()); }
  std::uint64_t fetch(int order, std::size_t bytes) {
    return enter(order, troupe::submit<draw>(bytes).get().front());
  }
  std::uint64_t scatter(int order);
  std::uint64_t relay(int order, const troupe::actor<till>& other);
  std::uint64_t enter(int order, std::uint64_t amount) {
    if (!entries.emplace(order, amount).second)
      world::violation(fmt::format("order {} was entered twice", order));
    return amount;
  }
  void pull(const troupe::actor<till>& other, const troupe::actor<till>& self) const {
    if (other == self)
      self.call<&till::read>().get();
    else
      other.call<&till::pull>(self, self).get();
  }
  /// It would wait for itself, but for the task.
  void hedge(const troupe::actor<till>& self) const {
    const auto own = self.call<&till::nothing>();
    troupe::get(troupe::wait({own, troupe::submit<[] { thread::spend(2s); }>()}, 1).ready);
  }
  void nothing() const {}
  std::map<int, std::uint64_t> read() const { return entries; }
};

/// Has children that differ in every run, and checks that they are its own.
std::uint64_t sum_at_random() {
  std::vector<std::uint64_t> sent(3);
  std::vector<ref<std::uint64_t>> echoes;
  echoes.reserve(sent.size());
  for (auto& each : sent)
    echoes.push_back(troupe::submit<first_of>(sample{each = touch_outside()}));
  const auto got = troupe::get(echoes);
  linger();
  return got == sent ? 1 : 0;
}

/// Whether a child's result agrees with what another child has made of it.
bool pair_up(std::size_t bytes) {
  bool agree = false;
  {
    const auto drawn = troupe::submit<draw>(bytes);
    agree = troupe::submit<first_of>(drawn).get() == drawn.get().front();
  }
  troupe::submit<first_of>(sample{1}).get();
  linger();
  return agree;
}

/// Enters a random amount, or in some runs nothing, and says which.
std::uint64_t deposit(int order, const troupe::actor<till>& target) {
  const auto amount = touch_outside() % 3;
  if (amount != 0)
    target.call<&till::enter>(order, amount).get();
  linger();
  return amount;
}

/// The two often share a worker, and all but the first call then stay there.
std::uint64_t till::pay_off(int order, const troupe::actor<till>& other, int count) {
  std::vector<ref<std::uint64_t>> paid;
  for (int number = 1; number <= count; ++number) {
    paid.push_back(other.call<&till::instal>(order, number));
    if (number % 3 == 1)
      paid.back().get();
  }
  const auto amounts = troupe::get(paid);
  return enter(order, std::accumulate(amounts.begin(), amounts.end(), std::uint64_t{0}));
}

std::uint64_t till::scatter(int order) { return enter(order, sum_at_random()); }
std::uint64_t till::relay(int order, const troupe::actor<till>& other) {
  return enter(order, deposit(order, other));
}

class shopper {
public:
  shopper(dice choice, const allowance& faults, std::string& awaiting)
      : choice_(choice), faults_(faults), awaiting_(awaiting) {}

  void run() {
    for (auto* each : {&front_, &back_})
      attempt("a till was never made", [&] {
        each->actor = troupe::spawn<till>(
            std::string(choice_.pick<std::size_t>({0, 5000, 70'000, 200'000}), 'x'));
      });
    if (!front_.actor || !back_.actor)
      return;
    for (int order = choice_.between(1, 12); order > 0; --order)
      attempt(fmt::format("order {} never ended", order), [&] { place(order); });
    for (const auto* each : {&front_, &back_})
      attempt("a till was never read", [&] { audit(*each); });
  }

private:
  struct account {
    troupe::actor<till> actor;
    /// By order. Zero for none.
    std::map<int, std::uint64_t> acknowledged;
  };

  void place(int order) {
    const auto bytes = choice_.pick<std::size_t>({2000, troupe::limits::inline_bytes});
    const auto& first = front_.actor;
    const auto require = [&](bool holds, const char* otherwise) {
      if (!holds)
        world::violation(fmt::format("order {} {}", order, otherwise));
    };
    may_differ_ = has_read_ = false;
    switch (choice_.between(0, 12)) {
    case 0:
      return check_receipt(order, troupe::submit<charge_for>(order).get());
    case 1:
      return check_receipt(order, front_.acknowledged[order] = first.call<&till::pay>(order).get());
    case 2:
      return read_twice(order);
    case 3:
      return require(troupe::submit<sum_at_random>().get() == 1, "has another run's results");
    case 4:
      return require((front_.acknowledged[order] = first.call<&till::scatter>(order).get()) == 1,
                     "has another run's results");
    case 5:
      has_read_ = true;
      return require(troupe::submit<pair_up>(bytes).get(), "has mixed two runs' results");
    case 6:
      has_read_ = true;
      front_.acknowledged[order] =
          choice_.percent(50) ? first.call<&till::fetch>(order, bytes).get()
                              : first.call<&till::note>(order, troupe::submit<draw>(bytes)).get();
      return;
    case 7:
    case 8:
      may_differ_ = true;
      back_.acknowledged[order] = choice_.percent(50)
                                      ? troupe::submit<deposit>(order, back_.actor).get()
                                      : front_.acknowledged[order] =
                                            first.call<&till::relay>(order, back_.actor).get();
      return;
    case 9:
      return choice_.percent(70) ? tangle() : first.call<&till::hedge>(first).get();
    default:
      return pay_in_instalments(order);
    }
  }

  void pay_in_instalments(int order) {
    const auto total =
        front_.actor.call<&till::pay_off>(order, back_.actor, choice_.between(2, 20));
    // These cross the instalments on their way.
    for (int left = choice_.between(0, 5); left > 0; --left) {
      thread::spend(choice_.spread(10us, 5ms));
      back_.actor.call<&till::read>();
    }
    const auto paid = total.get();
    front_.acknowledged[order] = back_.acknowledged[order] = paid;
  }

  static void check_receipt(int order, std::uint64_t receipt) {
    if (receipt != 0 && receipt != charges[order].receipt)
      world::violation(fmt::format("order {} has another receipt than its charge gave", order));
  }

  void read_twice(int order) {
    const auto drawn = troupe::submit<draw>(troupe::limits::inline_bytes);
    troupe::wait({drawn}, 1);
    thread::spend(choice_.spread(1ms, 2s));
    // A node that is told where it is counts as having read it.
    has_read_ = true;
    const auto first =
        choice_.percent(50) ? troupe::submit<first_of>(drawn).get() : drawn.get().front();
    thread::spend(choice_.spread(1ms, 2s));
    if (troupe::submit<first_of>(drawn).get() != first)
      world::violation(fmt::format("order {} has read two samples by one ref", order));
  }

  void tangle() try {
    front_.actor.call<&till::pull>(choice_.percent(50) ? front_.actor : back_.actor, front_.actor)
        .get();
    world::violation("a call that waits for itself gave a result");
  } catch (const troupe::deadlock&) {
  }

  static void audit(const account& books) {
    auto entries = books.actor.call<&till::read>().get();
    for (const auto& [order, amount] : books.acknowledged)
      if (entries[order] != amount)
        world::violation(fmt::format("order {} is not in the state as it was acknowledged", order));
  }

  /// Fails the seed if it throws an error that the faults do not allow.
  template <class Try> void attempt(std::string otherwise, Try action) {
    awaiting_ = std::move(otherwise);
    try {
      action();
    } catch (const troupe::error& problem) {
      const auto says = [&](const char* part) {
        return std::string_view(problem.what()).find(part) != std::string::npos;
      };
      const bool cut_short = faults_.kills > 0 || faults_.node_losses || faults_.full_disk;
      // These two are what such code is promised, and so are no excuse.
      if ((may_differ_ && cut_short && says("cannot be undone")) ||
          (has_read_ && faults_.node_losses && says("the first has been read") &&
           !says("could not be re")))
        return;
      if (!faults_.explains(problem.what()))
        world::violation(awaiting_ + ", but got: " + problem.what());
      world::tally().excused = true;
    }
  }

  dice choice_;
  const allowance& faults_;
  std::string& awaiting_;
  account front_;
  account back_;
  /// The present order changes an actor in a way that its rerun may not repeat.
  bool may_differ_ = false;
  /// It has a large random result that somebody may have read.
  bool has_read_ = false;
};

} // namespace

void run_unruly_code(dice choice, const allowance& faults, std::string& awaiting) {
  shopper(choice, faults, awaiting).run();
  awaiting.clear();
}

} // namespace sim

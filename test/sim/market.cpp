#include "sim/market.hpp"

#include <algorithm>
#include <deque>

#include <troupe/troupe.hpp>

#include "sim/outside.hpp"
#include "sim/threads.hpp"

namespace sim {
namespace {

enum class way {
  told,
  after_a_task,
  after_a_timer,
  when_ready,
  charged,
  waited_for,
  by_a_task,
  by_an_agent,
};

struct payment {
  int number = 0;
  std::string from;
  std::string to;
  way by = way::told;
  std::int64_t delay_ms = 0;
};

/// What the programs have seen from outside.
struct market_facts {
  std::vector<std::string> keys;
  /// How many payments each trader is known to have made.
  std::map<std::string, std::size_t> paid;
  /// The numbers that each trader has given to its visitors.
  std::map<std::string, std::set<int>> visits;
  std::set<int> charged;
  bool is_open = true;
  int watchers = 0;
} market;

int approve(int number) {
  thread::spend(world::luck().spread(100us, 50ms));
  return number;
}

void charge_once(int number) try {
  troupe::once([number] {
    if (!market.charged.insert(number).second)
      world::violation(fmt::format("payment {} was charged twice", number));
    thread::spend(1ms);
  });
} catch (const troupe::outcome_unknown&) {
}

/// It calls nobody, so a wait for it is in no cycle.
struct logbook {
  std::vector<int> rung{};

  void ring(int number) { rung.push_back(number); }
  std::vector<int> read() const { return rung; }
};

void courier(const payment& sent);

struct trader {
  std::vector<int> paid{};
  std::vector<int> received{};
  std::map<int, troupe::promise<int>> awaited{};
  troupe::channel<int> receipts{};
  int visits = 0;

  std::size_t pay(const payment& order) {
    const auto payee = troupe::entity<trader>(order.to);
    paid.push_back(order.number);
    switch (order.by) {
    case way::after_a_task:
      payee.tell<&trader::credit>(troupe::submit<approve>(order.number));
      break;
    case way::after_a_timer:
      troupe::self<trader>().call_after<&trader::pass_on>(order.delay_ms * 1ms, order);
      break;
    case way::when_ready:
      troupe::self<trader>().call_when<&trader::pass_on>(troupe::submit<approve>(0), order);
      break;
    case way::by_a_task:
      troupe::submit<courier>(order);
      break;
    case way::by_an_agent:
      troupe::entity<trader>(fmt::format("agent{}", order.number)).tell<&trader::engage>(order);
      break;
    case way::waited_for:
      troupe::entity<logbook>(order.from).call<&logbook::ring>(order.number).get();
      [[fallthrough]];
    case way::charged:
      charge_once(order.number);
      [[fallthrough]];
    case way::told:
      pass_on(order);
    }
    return paid.size();
  }
  void pass_on(const payment& order) const {
    troupe::entity<trader>(order.to).tell<&trader::credit>(order.number);
  }
  /// Nobody calls an agent again, so only its timer can load it.
  void engage(const payment& order) const {
    troupe::self<trader>().call_after<&trader::retire>(order.delay_ms * 1ms, order);
  }
  void retire(const payment& order) const {
    pass_on(order);
    troupe::exit_actor();
  }
  int visit() { return ++visits; }
  void credit(int number) {
    thread::spend(500us);
    received.push_back(number);
    receipts.send(number);
    if (const auto waiting = awaited.extract(number))
      waiting.mapped().set_value(number);
  }
  troupe::promise<int> arrival(int number) {
    const auto reply = awaited[number];
    if (std::ranges::count(received, number) > 0)
      awaited.extract(number).mapped().set_value(number);
    return reply;
  }
  troupe::subscription<int> follow() const { return receipts.subscribe(); }
  std::vector<int> payments() const { return paid; }
  std::pair<std::size_t, int> counts() const { return {paid.size(), visits}; }
  std::vector<int> income() const { return received; }
};

void courier(const payment& sent) {
  troupe::entity<trader>(sent.to).call<&trader::credit>(approve(sent.number)).get();
}

/// Repeats what fails with an error that the faults allow.
class persistent {
public:
  persistent(const allowance& faults, std::string& awaiting)
      : faults_(faults), awaiting_(awaiting) {}

  template <class Try> bool attempt(const std::string& otherwise, Try deed) try {
    awaiting_ = otherwise;
    deed();
    return true;
  } catch (const troupe::error& problem) {
    if (!faults_.explains_for_durable(problem.what()))
      world::violation(awaiting_ + ", but got: " + problem.what());
    world::trace("is excused: {}", problem.what());
    world::tally().excused = true;
    return false;
  }

  template <class Try> void insist(const std::string& otherwise, Try deed) {
    while (!attempt(otherwise, deed))
      thread::spend(500ms);
  }

  template <auto Method, class T> auto read(const std::string& key) {
    std::invoke_result_t<decltype(Method), T> found{};
    insist("entity " + key + " was never read",
           [&] { found = troupe::entity<T>(key).template call<Method>().get(); });
    return found;
  }

  /// Each kill may use up a try of some task or call, and all that follows from that.
  bool may_have_given_up() const { return faults_.kills >= 2 || faults_.explains_giving_up(); }

private:
  const allowance& faults_;
  std::string& awaiting_;
};

class merchant : persistent {
public:
  merchant(dice choice, const allowance& faults, std::string& awaiting)
      : persistent(faults, awaiting), choice_(choice) {}

  void run() {
    for (int count = choice_.between(1, 5); count > 0; --count)
      market.keys.push_back(fmt::format("k{}", choice_.between(0, 999) * 10 + count));
    for (int number = 1, last = choice_.between(1, 25); number <= last; ++number)
      send(number);
    collect(0);
    std::map<std::string, std::vector<int>> due;
    for (const auto& key : market.keys)
      for (const int number : audit_payments(key))
        due[orders_.at(number).to].push_back(number);
    for (const auto& key : market.keys)
      audit_income(key, due[key]);
    for (market.is_open = false; market.watchers > 0;)
      thread::spend(100ms);
    for (const auto& key : market.keys)
      insist("an entity was never deleted", [&] {
        troupe::entity<trader>(key).stop().get();
        troupe::entity<logbook>(key).stop().get();
      });
  }

private:
  void send(int number) {
    // A long delay lets the entity be unloaded meanwhile.
    const auto& order = orders_[number] = {number, choice_.pick(market.keys),
                                           choice_.pick(market.keys), way{choice_.between(0, 7)},
                                           choice_.percent(3) ? 40'000 : choice_.spread(1, 3000)};
    sent_.emplace_back(number, troupe::entity<trader>(order.from).call<&trader::pay>(order));
    collect(static_cast<std::size_t>(choice_.between(0, 6)));
  }

  void collect(std::size_t most_left) {
    for (; sent_.size() > most_left; sent_.pop_front()) {
      const auto number = sent_.front().first;
      const bool is_known = attempt(fmt::format("payment {} was never acknowledged", number), [&] {
        auto& seen = market.paid[orders_.at(number).from];
        const auto place = places_[number] = sent_.front().second.get();
        seen = std::max(seen, place);
      });
      is_unsure_ = is_unsure_ || !is_known;
    }
  }

  std::vector<int> audit_payments(const std::string& key) {
    const auto paid = read<&trader::payments, trader>(key);
    if (std::set(paid.begin(), paid.end()).size() != paid.size() ||
        (!is_unsure_ && !std::ranges::is_sorted(paid)))
      world::violation("trader " + key + " has made a payment twice, or out of order");
    for (const auto& [number, place] : places_)
      if (orders_.at(number).from == key && (place > paid.size() || paid[place - 1] != number))
        world::violation(fmt::format("payment {} is not where it was acknowledged", number));
    const auto rung = read<&logbook::read, logbook>(key);
    for (const int number : paid)
      if (const auto times = std::ranges::count(rung, number);
          orders_.at(number).by == way::waited_for && times != 1 && (times > 1 || !is_unsure_))
        world::violation(fmt::format("payment {} was rung up {} times", number, times));
    return paid;
  }

  void audit_income(const std::string& key, const std::vector<int>& due) {
    const auto payee = troupe::entity<trader>(key);
    for (const int number : due)
      insist(fmt::format("payment {} never arrived", number), [&] {
        const auto arrival = payee.call<&trader::arrival>(number);
        while (troupe::wait({arrival}, 1, has_lost_one_ ? 1s : 50s).ready.empty())
          if (may_have_given_up() || is_unsure_)
            return void(world::tally().excused = has_lost_one_ = true);
        if (arrival.get() != number)
          world::violation("a promise has another's value");
      });
    const auto received = read<&trader::income, trader>(key);
    std::map<std::string, int> last_told;
    for (const int number : received) {
      const auto& order = orders_.at(number);
      if (std::ranges::count(received, number) > 1)
        world::violation(fmt::format("payment {} arrived twice", number));
      if (std::ranges::count(due, number) == 0 && !is_unsure_)
        world::violation(fmt::format("payment {} arrived, and was never made", number));
      if (order.by == way::told && std::exchange(last_told[order.from], number) > number &&
          !is_unsure_)
        world::violation(fmt::format("payment {} was overtaken", number));
    }
    insist("a channel was never read", [&] {
      auto news = payee.call<&trader::follow>().get();
      for (const int number : received)
        if (news.next() != number)
          world::violation("the channel of trader " + key + " differs from its state");
    });
  }

  dice choice_;
  std::map<int, payment> orders_;
  std::deque<std::pair<int, troupe::ref<std::size_t>>> sent_;
  /// Among its payer's payments, from 1.
  std::map<int, std::size_t> places_;
  /// A payment has failed, and may or may not be made, at any time.
  bool is_unsure_ = false;
  /// So the others have had their time too.
  bool has_lost_one_ = false;
};

} // namespace

void trade(dice choice, const allowance& faults, std::string& awaiting) {
  merchant(choice, faults, awaiting).run();
  awaiting.clear();
}

void watch_market(dice choice, bool only_reads, const allowance& faults, std::string& awaiting) {
  ++market.watchers;
  for (persistent reader(faults, awaiting); market.is_open;
       thread::spend(choice.spread(2ms, 500ms))) {
    if (market.keys.empty())
      continue;
    // They mostly meet at one trader, and are seldom held up by the others' nodes.
    const auto key = choice.percent(90) ? market.keys.front() : choice.pick(market.keys);
    auto& visits = market.visits[key];
    const auto known = std::pair(market.paid[key], visits.empty() ? 0 : *visits.rbegin());
    if (!only_reads && choice.percent(70)) {
      if (!visits.insert(reader.read<&trader::visit, trader>(key)).second)
        world::violation("trader " + key + " has given one number to two visits");
      continue;
    }
    const auto [paid, visited] = reader.read<&trader::counts, trader>(key);
    if (paid < known.first || visited < known.second)
      world::violation("a read of trader " + key + " is stale");
    market.paid[key] = std::max(market.paid[key], paid);
  }
  --market.watchers;
  awaiting.clear();
}

} // namespace sim

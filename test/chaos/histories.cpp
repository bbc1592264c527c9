// `histories bank|queue|shop SECONDS EFFECTS` works for that long, and prints what it was told, for
// checkers.py to judge. Its first line says that it has begun. Actors append to the file EFFECTS.
#include <algorithm>
#include <deque>
#include <fstream>
#include <future>
#include <iostream>
#include <sstream>

#include <unistd.h>

#include "bank.hpp"

namespace {

using clock = std::chrono::steady_clock;

template <class... Words> void say(const Words&... words) {
  std::ostringstream line;
  ((line << words << ' '), ...);
  std::puts(line.str().c_str());
}

void report(const troupe::error& problem) {
  const std::string text = problem.what();
  say("error", text.substr(0, text.find('\n')));
}

void print_statement(const bank::branch& office, std::size_t which) {
  const auto told = office.accounts[which].call<&bank::account::statement>().get();
  std::ostringstream lists;
  for (const auto number : told.debits)
    lists << number << ' ';
  lists << '/';
  for (const auto number : told.credits)
    lists << ' ' << number;
  say("statement", which, told.balance - bank::opening_balance, lists.str());
}

void run_bank(clock::time_point end) {
  using namespace bank;
  const branch office;
  std::deque<std::pair<long, troupe::ref<receipts>>> lobby;
  for (long next = 0, served = 0; !lobby.empty() || clock::now() < end; lobby.pop_front()) {
    for (; lobby.size() < customers_at_once && (lobby.empty() || clock::now() < end);
         next += transfers_per_customer)
      lobby.emplace_back(next, office.admit(next, transfers_per_customer));
    const auto& [first, visit] = lobby.front();
    const auto orders = errands(first, transfers_per_customer);
    for (const auto number : visit.get().acknowledged) {
      const auto& order = orders.at(static_cast<std::size_t>(number - first));
      say("transfer", number, first, order.from, order.to, order.amount);
    }
    if (++served % 7 == 0)
      print_statement(office, static_cast<std::size_t>(served) % account_count);
  }
  for (std::size_t which = 0; which < account_count; ++which)
    print_statement(office, which);
  office.top.stop().get();
  say("end");
}

using payload = std::vector<long>;

/// Large enough for the store, and soon for the disk.
payload payload_for(long item) { return payload(item % 4 == 0 ? 40'000 : 1, item); }

struct receipt {
  /// The operation's place in the queue's own order.
  long turn = 0;
  /// Zero if the queue was empty.
  long item = 0;
  troupe::ref<payload> contents{};
};

struct queue {
  std::deque<std::pair<long, troupe::ref<payload>>> items;
  long turns = 0;

  receipt push(long item, const troupe::ref<payload>& contents) {
    items.emplace_back(item, contents);
    return {turns++, item};
  }

  receipt pop() {
    if (items.empty())
      return {turns++};
    const auto [item, contents] = items.front();
    items.pop_front();
    return {turns++, item, contents};
  }
};

/// Pushes without waiting in between, so that only Troupe keeps them in order.
std::vector<receipt> push_all(const troupe::actor<queue>& target, long first, long count) {
  std::vector<troupe::ref<receipt>> sent(static_cast<std::size_t>(count));
  for (auto& each : sent) {
    each = target.call<&queue::push>(first, troupe::submit<payload_for>(first));
    ++first;
  }
  return troupe::get(sent);
}

std::int64_t now_ns() { return clock::now().time_since_epoch().count(); }

/// Gives whether there was an item.
bool pop_one(const troupe::actor<queue>& target, long client) {
  const auto start = now_ns();
  const auto got = target.call<&queue::pop>().get();
  say("pop", got.turn, got.item, client, start, now_ns());
  try {
    if (got.item != 0 && got.contents.get() != payload_for(got.item))
      say("garbled", got.item);
  } catch (const troupe::object_lost& problem) {
    report(problem);
  }
  return got.item != 0;
}

/// False if it has met an error.
bool use_queue(const troupe::actor<queue>& target, long client, clock::time_point end) try {
  std::mt19937 random(static_cast<unsigned>(client));
  for (long next = client * 1'000'000'000; clock::now() < end;) {
    const auto count = static_cast<long>(1 + random() % 8);
    const auto start = now_ns();
    const auto pushed = random() % 2 == 0 ? push_all(target, next, count)
                                          : troupe::submit<push_all>(target, next, count).get();
    for (const auto& each : pushed)
      say("push", each.turn, each.item, client, start, now_ns());
    next += count;
    for (auto left = random() % 10; left > 0; --left)
      pop_one(target, client);
  }
  return true;
} catch (const troupe::error& problem) {
  report(problem);
  return false;
}

void run_queue(clock::time_point end) {
  const auto target = troupe::spawn<queue>({.checkpoint_every = 200});
  std::vector<std::future<bool>> clients(4);
  bool whole = true;
  long client = 0;
  for (auto& each : clients)
    each = std::async(std::launch::async, use_queue, target, ++client, end);
  for (auto& each : clients)
    whole = each.get() && whole;
  while (pop_one(target, 0)) {
  }
  if (whole)
    say("end");
}

struct sale {
  long number = 0;
  /// No other run of its call would give the same.
  long mark = 0;
  int attempt = 0;
};

/// Too large to be saved after every call.
struct shop {
  std::string effects;
  std::vector<long> catalogue = std::vector<long>(10'000);
  std::vector<std::pair<long, long>> sales{};

  sale sell(long number, bool by_clerk) {
    const int attempt = troupe::this_task::attempt();
    const auto write = [&](const char* kind) {
      std::ofstream(effects, std::ios::app) << kind << ' ' << number << ' ' << attempt << '\n';
      return now_ns() + ::getpid();
    };
    long mark = number % 2 == 0 ? number : now_ns();
    try {
      if (number % 13 == 0)
        mark = troupe::once([&] { return write("once"); });
      else if (number % 11 == 0)
        mark = write(by_clerk ? "note" : "effect");
    } catch (const troupe::outcome_unknown&) {
      mark = -1;
    }
    sales.emplace_back(number, mark);
    return {number, mark, attempt};
  }

  std::vector<std::pair<long, long>> statement() const { return sales; }
};

std::vector<sale> sell_all(const troupe::actor<shop>& seller, long first, bool by_clerk) {
  std::vector<troupe::ref<sale>> sent(10);
  for (auto& each : sent)
    each = seller.call<&shop::sell>(first++, by_clerk);
  return troupe::get(sent);
}

struct clerk {
  troupe::actor<shop> seller;
  std::vector<sale> serve(long first) const {
    auto sold = sell_all(seller, first, true);
    std::ranges::copy(sell_all(seller, first + 10, true), std::back_inserter(sold));
    return sold;
  }
};

void run_shop(clock::time_point end, const std::string& effects) {
  const auto seller = troupe::spawn<shop>(effects);
  // With this many, one is likely to share the shop's worker.
  std::vector<troupe::actor<clerk>> clerks(7);
  std::ranges::generate(clerks, [&] { return troupe::spawn<clerk>(seller); });
  for (long round = 0; clock::now() < end; ++round) {
    const auto served =
        clerks[static_cast<std::size_t>(round) % clerks.size()].call<&clerk::serve>(30 * round);
    for (const auto& sold : {sell_all(seller, 30 * round + 20, false), served.get()})
      for (const auto& each : sold)
        say("sold", each.number, each.mark, each.attempt);
  }
  for (const auto& [number, mark] : seller.call<&shop::statement>().get())
    say("booked", number, mark);
  say("end");
}

} // namespace

int main(int argc, char** argv) try {
  if (argc != 4)
    throw std::invalid_argument("usage: histories bank|queue|shop SECONDS EFFECTS");
  const troupe::runtime runtime;
  say("begin");
  std::fflush(stdout);
  const auto end = clock::now() + std::chrono::seconds(std::stoi(argv[2]));
  const std::string_view workload = argv[1];
  workload == "bank"    ? run_bank(end)
  : workload == "queue" ? run_queue(end)
                        : run_shop(end, argv[3]);
} catch (const troupe::error& problem) {
  report(problem);
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}

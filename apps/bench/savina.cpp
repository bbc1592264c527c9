// Eight programs of the Savina suite of actor benchmarks. Rates are runs a second.
#include "peers/savina.h"

#include <algorithm>
#include <cmath>

#include <troupe/troupe.hpp>

#include "cases.hpp"
#include "usage.hpp"

namespace bench {
namespace savina {
namespace {

using troupe::actor;
using troupe::self;
using troupe::spawn;

/// Adds up what a number of actors report.
struct sink {
  int missing = 0;
  long sum = 0;
  troupe::promise<long> total{};

  troupe::promise<long> result() const { return total; }
  void report(long amount) {
    sum += amount;
    if (--missing == 0)
      total.set_value(sum);
  }
};

/// Gives the sum of that many reports to the sink that `start` is given.
template <class Start> long gather(int reports, Start start) {
  const auto to = spawn<sink>(reports);
  const auto total = to.template call<&sink::result>();
  start(to);
  return total.get();
}

struct pinger;
struct ponger {
  int pongs = 0;
  void ping(const actor<pinger>& from);
};
struct pinger {
  actor<ponger> other;
  actor<sink> out;
  int pings = 0;

  void pong() {
    if (pings++ < savina_pings)
      other.tell<&ponger::ping>(self<pinger>());
    else
      out.tell<&sink::report>(pings - 1);
  }
};
void ponger::ping(const actor<pinger>& from) {
  ++pongs;
  from.tell<&pinger::pong>();
}

bool ping_pong(const troupe::actor_options& here, const troupe::actor_options& there) {
  return gather(1, [&](const auto& out) {
           spawn<pinger>(here, spawn<ponger>(there), out).template tell<&pinger::pong>();
         }) == savina_pings;
}

struct tally {
  long count = 0;
  void increment() { ++count; }
  void report(const actor<sink>& out) const { out.tell<&sink::report>(count); }
};

struct fork {
  actor<sink> out;
  int messages = 0;

  void work(double angle) {
    require(std::sin(angle) * std::sin(angle) > 0);
    if (++messages == savina_fork_messages)
      out.tell<&sink::report>(messages);
  }
};

struct producer {
  actor<sink> out;

  void count() const {
    const auto counter = spawn<tally>();
    for (int i = 0; i < savina_counts; ++i)
      counter.tell<&tally::increment>();
    counter.tell<&tally::report>(out);
  }

  void fork_and_join() const {
    std::vector<actor<fork>> forks(savina_forks);
    for (auto& each : forks)
      each = spawn<fork>(out);
    for (int i = 0; i < savina_fork_messages; ++i)
      for (const auto& each : forks)
        each.tell<&fork::work>(37.2);
  }
};

struct chameneo;
struct mall {
  int meetings = 0;
  actor<chameneo> waiting{};
  void meet(int colour, const actor<chameneo>& who);
};
struct chameneo {
  actor<mall> place;
  actor<sink> out;
  int colour = 0;
  long meetings = 0;

  void go() const { place.tell<&mall::meet>(colour, self<chameneo>()); }
  void meet(int theirs, const actor<chameneo>& other) {
    change(savina_complement(colour, theirs));
    other.tell<&chameneo::change>(colour);
  }
  void change(int next) {
    colour = next;
    ++meetings;
    go();
  }
  void leave() const { out.tell<&sink::report>(meetings); }
};
void mall::meet(int colour, const actor<chameneo>& who) {
  if (meetings == savina_meetings)
    return who.tell<&chameneo::leave>();
  if (!waiting)
    return void(waiting = who);
  ++meetings;
  std::exchange(waiting, {}).tell<&chameneo::meet>(colour, who);
}

bool chameneos() {
  return gather(savina_chameneos, [](const auto& out) {
           const auto place = spawn<mall>();
           for (int i = 0; i < savina_chameneos; ++i)
             spawn<chameneo>(place, out, i % 3).template tell<&chameneo::go>();
         }) == 2L * savina_meetings;
}

struct neighbour {
  actor<sink> out;
  unsigned seed = 0;
  int pings = 0;
  std::vector<actor<neighbour>> all{};

  void meet(const std::vector<actor<neighbour>>& others) { all = others; }
  void ping(const actor<neighbour>& from) const { from.tell<&neighbour::pong>(); }
  void pong() {
    if (pings++ == savina_big_pings)
      return out.tell<&sink::report>(pings - 1);
    all[static_cast<std::size_t>(savina_draw(&seed, savina_big_actors))].tell<&neighbour::ping>(
        self<neighbour>());
  }
};

bool big() {
  std::vector<actor<neighbour>> all(savina_big_actors);
  const auto pings = gather(savina_big_actors, [&](const auto& out) {
    for (unsigned seed = 0; auto& each : all)
      each = spawn<neighbour>(out, seed++);
    for (const auto& each : all)
      each.call<&neighbour::meet>(all).get();
    for (const auto& each : all)
      each.tell<&neighbour::pong>();
  });
  for (const auto& each : all)
    each.stop();
  return pings == long{savina_big_actors} * savina_big_pings;
}

struct philosopher;
struct arbiter {
  std::array<bool, savina_philosophers> taken{};

  void hungry(int seat, const actor<philosopher>& who);
  void set(int seat, bool now) { left_of(seat) = left_of(seat + 1) = now; }
  bool& left_of(int seat) { return taken.at(static_cast<std::size_t>(seat) % taken.size()); }
};
struct philosopher {
  actor<arbiter> table;
  actor<sink> out;
  int seat = 0;
  int meals = 0;

  void ask() const { table.tell<&arbiter::hungry>(seat, self<philosopher>()); }
  void eat() {
    table.tell<&arbiter::set>(seat, false);
    ++meals < savina_meals ? ask() : out.tell<&sink::report>(meals);
  }
};
void arbiter::hungry(int seat, const actor<philosopher>& who) {
  if (left_of(seat) || left_of(seat + 1))
    return who.tell<&philosopher::ask>();
  set(seat, true);
  who.tell<&philosopher::eat>();
}

bool philosophers() {
  return gather(savina_philosophers, [](const auto& out) {
           const auto table = spawn<arbiter>();
           for (int seat = 0; seat < savina_philosophers; ++seat)
             spawn<philosopher>(table, out, seat).template tell<&philosopher::ask>();
         }) == long{savina_philosophers} * savina_meals;
}

struct account {
  long balance = 0;

  void deposit(long amount) { balance += amount; }
  /// It takes no other call until the money has arrived.
  void transfer(long amount, const actor<account>& to, const actor<sink>& out) {
    balance -= amount;
    to.call<&account::deposit>(amount).get();
    out.tell<&sink::report>(1);
  }
};

struct teller {
  actor<sink> out;

  /// Money goes only to later accounts, so that none waits in a cycle.
  void work() const {
    std::vector<actor<account>> accounts(savina_accounts);
    for (auto& each : accounts)
      each = spawn<account>();
    unsigned seed = 1;
    for (int i = 0; i < savina_transfers; ++i) {
      const int from = savina_draw(&seed, savina_accounts * 8 / 10);
      const int to = from + 1 + savina_draw(&seed, savina_accounts - from - 1);
      accounts[static_cast<std::size_t>(from)].tell<&account::transfer>(
          i, accounts[static_cast<std::size_t>(to)], out);
    }
  }
};

struct filter {
  actor<sink> out;
  std::vector<int> primes{};
  actor<filter> next{};

  void test(int number) {
    if (std::ranges::any_of(primes, [=](int each) { return number % each == 0; }))
      return;
    if (primes.size() < savina_primes_in_a_filter)
      return primes.push_back(number);
    if (!next)
      next = spawn<filter>(out);
    next.tell<&filter::test>(number);
  }

  void finish(long found) const {
    found += std::ssize(primes);
    next ? next.tell<&filter::finish>(found) : out.tell<&sink::report>(found);
  }
};

struct number_source {
  actor<sink> out;

  void work() const {
    const auto first = spawn<filter>(out, std::vector{2});
    for (int number = 3; number < savina_sieve_limit; number += 2)
      first.tell<&filter::test>(number);
    first.tell<&filter::finish>(0);
  }
};

/// For a program that one actor starts.
template <class Starter, auto Start> bool gives(int reports, long sum) {
  return gather(reports, [](const auto& out) { spawn<Starter>(out).template tell<Start>(); }) ==
         sum;
}

void measure_program(const char* name, const std::function<bool()>& program) {
  measure(1, {{name, with_driver_cost(name, 1, [&] { require(program()); })}}, savina_samples);
}

} // namespace
} // namespace savina

void savina_suite() {
  using namespace savina;
  measure_program("ping_pong", [] { return ping_pong({}, {}); });
  measure_program("counting", [] { return gives<producer, &producer::count>(1, savina_counts); });
  measure_program("fork_join", [] {
    return gives<producer, &producer::fork_and_join>(savina_forks,
                                                     long{savina_forks} * savina_fork_messages);
  });
  measure_program("chameneos", chameneos);
  measure_program("big", big);
  measure_program("philosophers", philosophers);
  measure_program("banking",
                  [] { return gives<teller, &teller::work>(savina_transfers, savina_transfers); });
  measure_program("sieve",
                  [] { return gives<number_source, &number_source::work>(1, savina_primes); });
}

void ping_pong_remote() {
  savina::measure_program("ping_pong_remote",
                          [] { return savina::ping_pong({.node = "n1"}, {.node = "n2"}); });
}

} // namespace bench

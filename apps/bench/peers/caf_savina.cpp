// The same as bench::savina_suite, on plain CAF with its default scheduler.
#include <algorithm>
#include <cmath>
#include <thread>

#include <caf/all.hpp>

#include "../measure.hpp"
#include "savina.h"

namespace {

using caf::actor;
using caf::behavior;
using caf::event_based_actor;

using go = caf::atom_constant<caf::atom("go")>;
using done = caf::atom_constant<caf::atom("done")>;

/// An actor with that state, whose behaviour `make` gives.
template <class State, class Make> actor spawn(caf::actor_system& system, State first, Make make) {
  return system.spawn([=](event_based_actor* self) -> behavior {
    return make(self, std::make_shared<State>(first));
  });
}

void ping_pong(caf::actor_system& system, const actor& out) {
  const auto ponger = system.spawn([](event_based_actor* self) -> behavior {
    return {[=](const actor& from) { self->send(from, go::value); }};
  });
  const auto pinger = spawn(system, 0L, [=](auto* self, auto pings) -> behavior {
    return {[=](go) {
      (*pings)++ < savina_pings ? self->send(ponger, actor(self)) : self->send(out, *pings - 1);
    }};
  });
  caf::anon_send(pinger, go::value);
}

void counting(caf::actor_system& system, const actor& out) {
  const auto counter = spawn(system, 0L, [=](auto* self, auto count) -> behavior {
    return {[=](go) { ++*count; }, [=](done) { self->send(out, *count); }};
  });
  for (int i = 0; i < savina_counts; ++i)
    caf::anon_send(counter, go::value);
  caf::anon_send(counter, done::value);
}

void fork_join(caf::actor_system& system, const actor& out) {
  std::vector<actor> forks(savina_forks);
  for (auto& each : forks)
    each = spawn(system, 0L, [=](auto* self, auto messages) -> behavior {
      return {[=](double angle) {
        bench::require(std::sin(angle) * std::sin(angle) > 0);
        if (++*messages == savina_fork_messages)
          self->send(out, *messages);
      }};
    });
  for (int i = 0; i < savina_fork_messages; ++i)
    for (const auto& each : forks)
      caf::anon_send(each, 37.2);
}

void chameneos(caf::actor_system& system, const actor& out) {
  const auto mall = spawn(system, std::pair(0, actor()), [](auto* self, auto own) -> behavior {
    return {[=](int colour, const actor& who) {
      auto& [meetings, waiting] = *own;
      if (meetings == savina_meetings)
        return self->send(who, done::value);
      if (!waiting)
        return void(waiting = who);
      ++meetings;
      self->send(std::exchange(waiting, nullptr), colour, who);
    }};
  });
  for (int i = 0; i < savina_chameneos; ++i) {
    const auto made = spawn(system, std::pair(i % 3, 0L), [=](auto* self, auto own) -> behavior {
      const auto change = [=](int colour) {
        *own = {colour, own->second + 1};
        self->send(mall, colour, actor(self));
      };
      return {change,
              [=](int theirs, const actor& other) {
                change(savina_complement(own->first, theirs));
                self->send(other, own->first);
              },
              [=](done) { self->send(out, own->second); }};
    });
    caf::anon_send(mall, i % 3, made);
  }
}

void big(caf::actor_system& system, const actor& out) {
  static std::vector<actor> all(savina_big_actors);
  for (unsigned seed = 0; auto& each : all)
    each = spawn(system, std::pair(seed++, 0L), [=](auto* self, auto own) -> behavior {
      return {[=](const actor& from) { self->send(from, go::value); },
              [=](go) {
                if (own->second++ == savina_big_pings)
                  return self->send(out, own->second - 1);
                self->send(all[savina_draw(&own->first, savina_big_actors)], actor(self));
              }};
    });
  for (const auto& each : all)
    caf::anon_send(each, go::value);
}

void philosophers(caf::actor_system& system, const actor& out) {
  using forks = std::array<bool, savina_philosophers>;
  const auto table = spawn(system, forks{}, [](auto* self, auto taken) -> behavior {
    const auto set = [=](int seat, bool now) {
      taken->at(seat) = taken->at((seat + 1) % savina_philosophers) = now;
    };
    return {[=](int seat) { set(seat, false); },
            [=](int seat, const actor& who) {
              if (taken->at(seat) || taken->at((seat + 1) % savina_philosophers))
                return self->send(who, go::value);
              set(seat, true);
              self->send(who, done::value);
            }};
  });
  for (int seat = 0; seat < savina_philosophers; ++seat) {
    const auto made = spawn(system, 0L, [=](auto* self, auto meals) -> behavior {
      const auto ask = [=](go) { self->send(table, seat, actor(self)); };
      return {ask, [=](done) {
                self->send(table, seat);
                ++*meals < savina_meals ? ask({}) : self->send(out, *meals);
              }};
    });
    caf::anon_send(made, go::value);
  }
}

void banking(caf::actor_system& system, const actor& out) {
  std::vector<actor> accounts(savina_accounts);
  for (auto& each : accounts)
    each = spawn(system, 0L, [=](auto* self, auto balance) -> behavior {
      return {[=](long amount) { return *balance += amount; },
              [=](long amount, const actor& to) {
                *balance -= amount;
                self->request(to, caf::infinite, amount).await([=](long) { self->send(out, 1L); });
              }};
    });
  unsigned seed = 1;
  for (long i = 0; i < savina_transfers; ++i) {
    const int from = savina_draw(&seed, savina_accounts * 8 / 10);
    const int to = from + 1 + savina_draw(&seed, savina_accounts - from - 1);
    caf::anon_send(accounts[from], i, accounts[to]);
  }
}

actor spawn_filter(caf::actor_system& system, const actor& out, const std::vector<int>& first) {
  return spawn(system, std::pair(first, actor()), [=](auto* self, auto own) -> behavior {
    return {[=](int number) {
              auto& [primes, next] = *own;
              if (std::ranges::any_of(primes, [=](int each) { return number % each == 0; }))
                return;
              if (primes.size() < savina_primes_in_a_filter)
                return primes.push_back(number);
              if (!next)
                next = spawn_filter(self->system(), out, {});
              self->send(next, number);
            },
            [=](long found) {
              self->send(own->second ? own->second : out, found + std::ssize(own->first));
            }};
  });
}

void sieve(caf::actor_system& system, const actor& out) {
  const auto first = spawn_filter(system, out, {2});
  for (int number = 3; number < savina_sieve_limit; number += 2)
    caf::anon_send(first, number);
  caf::anon_send(first, 0L);
}

} // namespace

int main() {
  caf::actor_system_config settings;
  // By default it has four at least, which on fewer cores take time from each other.
  settings.set("scheduler.max-threads", std::thread::hardware_concurrency());
  caf::actor_system system(settings);
  const caf::scoped_actor sink(system);
  const auto measure = [&](const char* name, auto start, int reports, long expected) {
    const auto program = [&] {
      start(system, actor(sink));
      long sum = 0;
      int heard = 0;
      sink->receive_for(heard, reports)([&](long amount) { sum += amount; });
      bench::require(sum == expected);
    };
    bench::measure(1, {{name, program}}, savina_samples);
  };
  measure("ping_pong", ping_pong, 1, savina_pings);
  measure("counting", counting, 1, savina_counts);
  measure("fork_join", fork_join, savina_forks, long{savina_forks} * savina_fork_messages);
  measure("chameneos", chameneos, savina_chameneos, 2L * savina_meetings);
  measure("big", big, savina_big_actors, long{savina_big_actors} * savina_big_pings);
  measure("philosophers", philosophers, savina_philosophers,
          long{savina_philosophers} * savina_meals);
  measure("banking", banking, savina_transfers, savina_transfers);
  measure("sieve", sieve, 1, savina_primes);
  std::fflush(stdout);
  std::_Exit(0); // The system would wait for the actors that are left.
}

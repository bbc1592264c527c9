/// Functions and actors that several suites run.
#pragma once

#include <numeric>
#include <stdexcept>
#include <vector>

#include <troupe/troupe.hpp>

#include "support/test_cluster.hpp"

namespace work {

using test::tally;

inline long square(long x) { return x * x; }
inline long add(long a, long b) { return a + b; }
inline int pid() { return ::getpid(); }
inline std::string node() { return troupe::this_task::node(); }
inline long fail(const std::string& text) { throw std::out_of_range(text); }

inline long fib(int n) {
  if (n < 2)
    return n;
  const auto a = troupe::submit<fib>(n - 1);
  const auto b = troupe::submit<fib>(n - 2);
  return a.get() + b.get();
}

/// Says that it has started, then keeps its CPU until the gate opens.
inline long hold(const tally& started, const tally& gate) {
  started.add();
  gate.wait_for();
  return 7;
}

inline std::vector<long> numbers(std::size_t count) {
  std::vector<long> made(count);
  std::iota(made.begin(), made.end(), 1);
  return made;
}

inline long sum(std::span<const long> all) { return std::accumulate(all.begin(), all.end(), 0L); }
constexpr long sum_to(long count) { return count * (count + 1) / 2; }

struct counter {
  long total = 0;
  long add(long n) { return total += n; }
  long value() const { return total; }
  int pid() const { return work::pid(); }
  std::string node() const { return work::node(); }
  long hold(const tally& started, const tally& gate) const { return work::hold(started, gate); }
  void crash() const { std::abort(); }
  long quit() const {
    troupe::exit_actor();
    return total;
  }
};

/// Kills the process that hosts an actor, and waits until it is dead.
template <class Actor> void kill_host(const troupe::actor<Actor>& target) {
  const int host = target.template call<&Actor::pid>().get(test::patience);
  BOOST_REQUIRE_EQUAL(::kill(host, SIGKILL), 0);
  BOOST_REQUIRE(test::eventually([&] { return !test::is_alive(host); }));
}

/// Kills nodes, and waits until the job has noticed.
inline void lose(test::cluster& nodes, const std::vector<std::string>& names) {
  const auto left = troupe::nodes().size() - names.size();
  for (const auto& name : names)
    nodes.kill(name);
  BOOST_REQUIRE(test::eventually([&] { return troupe::nodes().size() == left; }));
}

/// Waits without fetching, which would give the driver a copy.
template <class T> troupe::ref<T> settled(const troupe::ref<T>& any) {
  BOOST_REQUIRE(troupe::wait({any}, 1, test::patience).pending.empty());
  return any;
}

} // namespace work

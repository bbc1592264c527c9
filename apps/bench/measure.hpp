/// Timing, for Troupe and for peers in C++17. Each case prints a line a sample: "sample", its name,
/// its rate.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <initializer_list>
#include <stdexcept>
#include <vector>

namespace bench {

constexpr int usual_samples = 7;

struct contender {
  const char* name;
  std::function<void()> body;
  /// How many times it does the work.
  int copies = 1;
};

inline double seconds_of(const std::function<void()>& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// With TAKE_TURNS set, says "ready" and waits for a line, so that two programs can alternate.
inline void await_turn() {
  if (std::getenv("TAKE_TURNS") == nullptr)
    return;
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();
}

inline void record(const char* name, double amount, const std::function<void()>& body) {
  std::printf("sample %s %f\n", name, amount / seconds_of(body));
}

/// Runs each once to warm it, then all in turn, so that a noisy spell hits them alike.
inline void measure(double amount, std::initializer_list<contender> contenders,
                    int samples = usual_samples) {
  for (const auto& each : contenders)
    each.body();
  for (int sample = 0; sample < samples; ++sample) {
    await_turn();
    for (const auto& each : contenders)
      record(each.name, amount * each.copies, each.body);
  }
  await_turn();
}

/// Times each of `count` round trips. Gives their rate, and as NAME_p50 and NAME_p99 the rates that
/// match those percentiles.
inline void record_trips(const char* name, std::size_t count, const std::function<void()>& trip) {
  std::vector<double> times(count);
  record(name, static_cast<double>(count), [&] {
    for (auto& each : times)
      each = seconds_of(trip);
  });
  std::sort(times.begin(), times.end());
  for (const std::size_t percent : {50U, 99U})
    std::printf("sample %s_p%zu %f\n", name, percent, 1 / times[count * percent / 100]);
}

/// As `measure`, where each body is one round trip.
inline void measure_trips(std::size_t count, std::initializer_list<contender> contenders,
                          int samples = usual_samples) {
  for (const auto& each : contenders)
    for (std::size_t trip = 0; trip < count; ++trip)
      each.body();
  for (int sample = 0; sample < samples; ++sample)
    for (const auto& each : contenders)
      record_trips(each.name, count, each.body);
}

inline void require(bool holds) {
  if (!holds)
    throw std::runtime_error("a case gave a wrong result");
}

} // namespace bench

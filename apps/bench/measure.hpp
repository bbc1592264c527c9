/// Troupe's side of the benchmark. Each case prints a line a sample: "sample", its name, its rate.
#pragma once

#include <chrono>
#include <cstdio>
#include <functional>
#include <initializer_list>
#include <stdexcept>

namespace bench {

constexpr int usual_samples = 7;

struct contender {
  const char* name;
  std::function<void()> body;
};

inline void record(const char* name, double amount, const std::function<void()>& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("sample %s %f\n", name, amount / took.count());
}

/// Runs each once to warm it, then all in turn, so that a noisy spell hits them alike.
inline void measure(double amount, std::initializer_list<contender> contenders,
                    int samples = usual_samples) {
  for (const auto& each : contenders)
    each.body();
  for (int sample = 0; sample < samples; ++sample)
    for (const auto& each : contenders)
      record(each.name, amount, each.body);
}

inline void require(bool holds) {
  if (!holds)
    throw std::runtime_error("a case gave a wrong result");
}

void tasks_together();
void tasks_serial();
void chain();
void calls_together();
void calls_serial();
void actors();
void revival();
void first_result();
void small_put();
void large_put();
/// Needs a cluster with nodes "a" and "b".
void transfer();
void barrier();
/// Reads the text files in the folder that CORPUS names.
void corpus_lines();
void ep_class_a();
void uts_trees();

} // namespace bench

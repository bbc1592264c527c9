// The benchmark's cases on Ray's C++ API. Built twice, as Ray requires: as the driver, and as the
// shared library that its workers load. Prints one line a sample: the case, then its rate.
#include <chrono>
#include <csignal>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include <ray/api.h>
#include <sched.h>
#include <unistd.h>

#include "../measure.hpp"
#include "stencil.h"

using namespace bench;

constexpr int samples = 5;

void measure(const char* name, double amount, std::function<void()> body, int times = samples) {
  bench::measure(amount, {{name, std::move(body)}}, times);
}

long cell(long microseconds, long left, long own, long right) {
  return stencil_cell(microseconds, left, own, right);
}

long next(long x) { return x + 1; }

struct counter {
  long total = 0;
  long add(long n) { return total += n; }
  int pid() { return ::getpid(); }
};

counter* make_counter() { return new counter; }

RAY_REMOTE(cell, next, make_counter, &counter::add, &counter::pid);

void stencil(long microseconds) {
  cpu_set_t cores;
  require(::sched_getaffinity(0, sizeof cores, &cores) == 0);
  const long width = CPU_COUNT(&cores);
  const long steps = stencil_steps(microseconds, 2000);
  std::vector<long> scratch(2 * width);
  const long expected = stencil_expected(scratch.data(), width, steps);
  // Assigned, as ObjectRef's move constructor lets go of its object for a moment.
  std::vector<ray::ObjectRef<long>> first(width);
  for (long i = 0; i < width; ++i)
    first[i] = ray::Task(next).Remote(i - 1);
  const auto run = [&] {
    auto cells = first;
    auto later = cells;
    for (long step = 0; step < steps; ++step, cells.swap(later))
      for (long i = 0; i < width; ++i)
        later[i] = ray::Task(cell).Remote(microseconds, cells[(i + width - 1) % width], cells[i],
                                          cells[(i + 1) % width]);
    require(*ray::Get(cells).front() == expected);
  };
  measure(("stencil_" + std::to_string(microseconds)).c_str(), steps * microseconds * 1e-6, run, 3);
}

constexpr long many = 5000;
constexpr long few = 1000;

void tasks_together() {
  measure("tasks_together", many, [] {
    std::vector<ray::ObjectRef<long>> refs;
    for (long i = 0; i < many; ++i)
      refs.push_back(ray::Task(next).Remote(i));
    require(*ray::Get(refs).back() == many);
  });
}

void tasks_serial() {
  measure_trips(few, {{"tasks_serial", [] { require(*ray::Task(next).Remote(1L).Get() == 2); }}},
                samples);
}

void chain() {
  measure("chain", few, [] {
    auto last = ray::Task(next).Remote(0L);
    for (long i = 1; i < few; ++i)
      last = ray::Task(next).Remote(last);
    require(*last.Get() == few);
  });
}

void stencils() {
  for (long microseconds = 512; microseconds <= 16'384; microseconds *= 2)
    stencil(microseconds);
}

void calls_together() {
  auto sum = ray::Actor(make_counter).Remote();
  long total = 0;
  measure("calls_together", many, [&] {
    std::vector<ray::ObjectRef<long>> refs;
    for (long i = 0; i < many; ++i)
      refs.push_back(sum.Task(&counter::add).Remote(1L));
    require(*ray::Get(refs).back() == (total += many));
  });
}

void calls_serial() {
  auto sum = ray::Actor(make_counter).Remote();
  long total = 0;
  measure_trips(
      few,
      {{"calls_serial", [&] { require(*sum.Task(&counter::add).Remote(1L).Get() == ++total); }}},
      samples);
}

void small_put() {
  measure("small_put", many, [] {
    ray::ObjectRef<long> last;
    for (long i = 1; i <= many; ++i)
      last = ray::Put(i);
    require(*last.Get() == many);
  });
}

void actors() {
  constexpr int count = 10;
  measure("actors", count, [] {
    std::vector<ray::ActorHandle<counter>> made;
    std::vector<ray::ObjectRef<long>> refs;
    for (int i = 0; i < count; ++i) {
      made.push_back(ray::Actor(make_counter).Remote());
      refs.push_back(made.back().Task(&counter::add).Remote(1L));
    }
    for (const auto& result : ray::Get(refs))
      require(*result == 1);
    for (auto& actor : made)
      actor.Kill(true);
  });
}

/// Its state is lost, and this API does not retry a call, so it is asked until it answers.
void revival() {
  auto phoenix = ray::Actor(make_counter).SetMaxRestarts(-1).Remote();
  for (int sample = 0; sample < samples; ++sample) {
    const int pid = *phoenix.Task(&counter::pid).Remote().Get();
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    record("revival", 1, [&] {
      require(::kill(pid, SIGKILL) == 0);
      for (int answer = pid; answer == pid;) {
        try {
          answer = *phoenix.Task(&counter::pid).Remote().Get();
        } catch (const std::exception&) {
          std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
      }
    });
  }
}

/// Runs the case that CASE names, as Ray takes the command line for itself.
int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> cases{{"tasks_together", tasks_together},
                                                {"tasks_serial", tasks_serial},
                                                {"chain", chain},
                                                {"stencil", stencils},
                                                {"calls_together", calls_together},
                                                {"calls_serial", calls_serial},
                                                {"small_put", small_put},
                                                {"actors", actors},
                                                {"revival", revival}};
  ray::RayConfig config;
  ray::Init(config, argc, argv);
  cases.at(std::getenv("CASE"))();
  ray::Shutdown();
}

// The benchmark's cases on Ray's C++ API. Built twice, as Ray requires: as the driver, and as the
// shared library that its workers load. Prints one line a sample: the case, then its rate.
#include <chrono>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <ray/api.h>
#include <unistd.h>

namespace {

void require(bool holds) {
  if (!holds)
    throw std::runtime_error("a case gave a wrong result");
}

template <class Body> void record(const char* name, double amount, Body body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("sample %s %f\n", name, amount / took.count());
}

constexpr int samples = 5;

template <class Body> void measure(const char* name, double amount, Body body) {
  body(); // Warms the workers.
  for (int sample = 0; sample < samples; ++sample)
    record(name, amount, body);
}

} // namespace

long next(long x) { return x + 1; }

struct counter {
  long total = 0;
  long add(long n) { return total += n; }
  int pid() { return ::getpid(); }
};

counter* make_counter() { return new counter; }

RAY_REMOTE(next, make_counter, &counter::add, &counter::pid);

int main(int argc, char** argv) {
  ray::RayConfig config;
  ray::Init(config, argc, argv);
  constexpr long many = 5000;
  constexpr long few = 1000;

  measure("tasks_together", many, [] {
    std::vector<ray::ObjectRef<long>> refs;
    for (long i = 0; i < many; ++i)
      refs.push_back(ray::Task(next).Remote(i));
    require(*ray::Get(refs).back() == many);
  });
  measure("tasks_serial", few, [] {
    for (long i = 0; i < few; ++i)
      require(*ray::Task(next).Remote(i).Get() == i + 1);
  });
  measure("chain", few, [] {
    auto last = ray::Task(next).Remote(0L);
    for (long i = 1; i < few; ++i)
      last = ray::Task(next).Remote(last);
    require(*last.Get() == few);
  });

  auto sum = ray::Actor(make_counter).Remote();
  long total = 0;
  measure("calls_together", many, [&] {
    std::vector<ray::ObjectRef<long>> refs;
    for (long i = 0; i < many; ++i)
      refs.push_back(sum.Task(&counter::add).Remote(1L));
    require(*ray::Get(refs).back() == (total += many));
  });
  measure("calls_serial", few, [&] {
    for (long i = 0; i < few; ++i)
      require(*sum.Task(&counter::add).Remote(1L).Get() == ++total);
  });
  measure("small_put", many, [] {
    ray::ObjectRef<long> last;
    for (long i = 1; i <= many; ++i)
      last = ray::Put(i);
    require(*last.Get() == many);
  });

  constexpr int actors = 10;
  measure("actors", actors, [] {
    std::vector<ray::ActorHandle<counter>> made;
    std::vector<ray::ObjectRef<long>> refs;
    for (int i = 0; i < actors; ++i) {
      made.push_back(ray::Actor(make_counter).Remote());
      refs.push_back(made.back().Task(&counter::add).Remote(1L));
    }
    for (const auto& result : ray::Get(refs))
      require(*result == 1);
    for (auto& actor : made)
      actor.Kill(true);
  });
  // Its state is lost, and this API does not retry a call, so it is asked until it answers.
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
  ray::Shutdown();
}

// What a task, a call and an actor cost when they do next to nothing.
#include <csignal>
#include <thread>

#include <unistd.h>

#include <troupe/troupe.hpp>

#include "measure.hpp"

namespace bench {
namespace {

constexpr long many = 200'000;
constexpr long few = 5000;

long next(long x) { return x + 1; }

struct counter {
  long total = 0;
  long add(long n) { return total += n; }
  int pid() const { return ::getpid(); }
};

} // namespace

void tasks_together() {
  measure(many, {{"tasks_together", [] {
                    std::vector<troupe::ref<long>> refs;
                    for (long i = 0; i < many; ++i)
                      refs.push_back(troupe::submit<next>(i));
                    require(troupe::get(refs).back() == many);
                  }}});
}

void tasks_serial() {
  measure(few, {{"tasks_serial", [] {
                   for (long i = 0; i < few; ++i)
                     require(troupe::submit<next>(i).get() == i + 1);
                 }}});
}

void chain() {
  measure(many, {{"chain", [] {
                    auto last = troupe::submit<next>(0);
                    for (long i = 1; i < many; ++i)
                      last = troupe::submit<next>(last);
                    require(last.get() == many);
                  }}});
}

void calls_together() {
  const auto sum = troupe::spawn<counter>();
  long total = 0;
  measure(many, {{"calls_together", [&] {
                    std::vector<troupe::ref<long>> refs;
                    for (long i = 0; i < many; ++i)
                      refs.push_back(sum.call<&counter::add>(1));
                    require(troupe::get(refs).back() == (total += many));
                  }}});
}

void calls_serial() {
  const auto sum = troupe::spawn<counter>();
  long total = 0;
  measure(few, {{"calls_serial", [&] {
                   for (long i = 0; i < few; ++i)
                     require(sum.call<&counter::add>(1).get() == ++total);
                 }}});
}

void actors() {
  constexpr long count = 20'000;
  measure(count,
          {{"actors", [] {
              std::vector<troupe::actor<counter>> made;
              std::vector<troupe::ref<long>> refs;
              for (long i = 0; i < count; ++i)
                refs.push_back(made.emplace_back(troupe::spawn<counter>()).call<&counter::add>(1));
              for (const long total : troupe::get(refs))
                require(total == 1);
            }}});
}

/// From the kill of an idle actor's process to the result of its next call.
void revival() {
  const auto sum = troupe::spawn<counter>();
  long total = 0;
  for (int sample = 0; sample < usual_samples; ++sample) {
    for (long i = 0; i < 1000; ++i)
      sum.call<&counter::add>(1);
    total += 1000;
    const int pid = sum.call<&counter::pid>().get();
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    record("revival", 1, [&] {
      require(::kill(pid, SIGKILL) == 0);
      require(sum.call<&counter::add>(1).get() == ++total);
    });
    require(sum.call<&counter::pid>().get() != pid);
  }
}

/// Timed from outside, from the start of the process.
void first_result() {
  require(troupe::submit<next>(0).get() == 1);
  std::puts("first result");
  std::fflush(stdout);
}

} // namespace bench

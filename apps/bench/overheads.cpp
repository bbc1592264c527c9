// What a task, a call and an actor cost when they do next to nothing.
#include <csignal>
#include <thread>

#include <sys/socket.h>
#include <unistd.h>

#include <troupe/troupe.hpp>

#include "cases.hpp"
#include "core/descriptor.hpp"
#include "trifles.hpp"
#include "usage.hpp"

namespace bench {
namespace {

constexpr long many = 200'000;
constexpr std::size_t few = 5000;

/// A thread that answers each number with the next, over a Unix socket with blocking reads.
class echo {
public:
  echo() {
    std::array<int, 2> ends{};
    require(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
    near_ = troupe::descriptor(ends[0]);
    thread_ = std::jthread([far = troupe::descriptor(ends[1])] {
      for (long x = 0; ::read(far.get(), &x, sizeof x) > 0;)
        require(::write(far.get(), &++x, sizeof x) > 0);
    });
  }

  long next(long x) const {
    require(::write(near_.get(), &x, sizeof x) > 0 && ::read(near_.get(), &x, sizeof x) > 0);
    return x;
  }

private:
  std::jthread thread_;
  troupe::descriptor near_;
};

void run_tasks(long count) { require(troupe::get(submit_many(count)).back() == count); }

void measure_tasks(const char* name) {
  measure(many, {{name, [] { run_tasks(many); }}});
}

void measure_calls(const char* name, const troupe::actor<counter>& sum) {
  long total = 0;
  measure(many, {{name, [&] {
                    refs totals;
                    for (long i = 0; i < many; ++i)
                      totals.push_back(sum.call<&counter::add>(1));
                    require(troupe::get(totals).back() == (total += many));
                  }}});
}

} // namespace

void tasks_together() { measure_tasks("tasks_together"); }
void tasks_remote() { measure_tasks("tasks_remote"); }

/// Tasks for each second of the driver's own CPU time.
void tracker_cost() {
  static constexpr long children = 1000;
  const auto nested = [] {
    std::vector<troupe::ref<void>> parents(many / children);
    for (auto& each : parents)
      each = troupe::submit<run_tasks>(children);
    troupe::get(parents);
  };
  for (const auto& each : {contender{"tracker_cost_flat", [] { run_tasks(many); }},
                           contender{"tracker_cost_nested", nested}}) {
    each.body();
    for (int sample = 0; sample < usual_samples; ++sample) {
      const double before = own_cpu_seconds();
      each.body();
      std::printf("sample %s %f\n", each.name, many / (own_cpu_seconds() - before));
    }
  }
}

void tasks_serial() {
  measure_trips(few, {{"tasks_serial", [] { require(troupe::submit<next>(1).get() == 2); }}});
}

void chain() {
  measure(many, {{"chain", [] {
                    auto last = troupe::submit<next>(0);
                    for (long i = 1; i < many; ++i)
                      last = troupe::submit<next>(last);
                    require(last.get() == many);
                  }}});
}

void calls_together() { measure_calls("calls_together", troupe::spawn<counter>()); }
void calls_remote() { measure_calls("calls_remote", troupe::spawn<counter>({.node = "n2"})); }

void calls_serial() {
  const auto sum = troupe::spawn<counter>();
  const echo socket;
  long total = 0;
  measure_trips(few,
                {{"calls_serial", [&] { require(sum.call<&counter::add>(1).get() == ++total); }},
                 {"socket_trip", [&] { require(socket.next(1) == 2); }}});
}

void actors() {
  constexpr long count = 20'000;
  measure(count, {{"actors", [] {
                     std::vector<troupe::actor<counter>> made;
                     refs totals;
                     for (long i = 0; i < count; ++i)
                       totals.push_back(
                           made.emplace_back(troupe::spawn<counter>()).call<&counter::add>(1));
                     for (const long total : troupe::get(totals))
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

// The same work at any size. Each prints its "seconds", and the "bytes" that it is judged by.
#include <thread>

#include <troupe/troupe.hpp>

#include "cases.hpp"
#include "trifles.hpp"
#include "usage.hpp"

namespace bench {
namespace {

long sum_of(const refs& parts) {
  long total = 0;
  for (const long each : troupe::get(parts))
    total += each;
  return total;
}

/// Keeps its CPU until it is cancelled.
void occupy() {
  troupe::log_event("occupied", "");
  while (!troupe::this_task::cancel_requested())
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

/// `body` gives the bytes.
void weigh(const std::function<double()>& body) {
  double bytes = 0;
  const double seconds = seconds_of([&] { bytes = body(); });
  std::printf("sample seconds %f\nsample bytes %f\n", seconds, bytes);
}

/// Starts the workers, whose own memory is no part of any case.
double memory_when_warm() {
  troupe::get(submit_many(1000));
  troupe::get({troupe::spawn<counter>().call<&counter::add>(1),
               troupe::spawn<counter>().call<&counter::add>(1)});
  return memory_in_use().resident_bytes;
}

void weigh_peak(const std::function<void()>& body) {
  memory_when_warm();
  weigh([&] { return body(), memory_in_use().peak_bytes; });
}

} // namespace

void queued_tasks(long count) {
  const double before = memory_when_warm();
  std::vector<troupe::ref<void>> occupants(static_cast<std::size_t>(troupe::nodes().front().cpus));
  for (auto& each : occupants)
    each = troupe::submit<occupy>({.retries = 0});
  while (troupe::events("occupied").size() < occupants.size())
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  weigh([&] {
    const auto queued = submit_many(count);
    troupe::nodes(); // Its answer comes after the tracker has all that was sent.
    const double used = memory_in_use().resident_bytes - before;
    require(troupe::wait(queued, 1, std::chrono::seconds(0)).ready.empty());
    for (const auto& each : occupants)
      troupe::cancel(each);
    require(sum_of(queued) == count * (count + 1) / 2);
    return used / static_cast<double>(count);
  });
}

void live_actors(long count) {
  const double before = memory_when_warm();
  std::vector<troupe::actor<counter>> made;
  weigh([&] {
    // In rounds, so that few results are alive beside the actors.
    constexpr long round = 10'000;
    while (std::ssize(made) < count) {
      refs firsts;
      while (std::ssize(made) < count && std::ssize(firsts) < round)
        firsts.push_back(made.emplace_back(troupe::spawn<counter>()).call<&counter::add>(1));
      require(sum_of(firsts) == std::ssize(firsts));
    }
    troupe::nodes();
    return (memory_in_use().resident_bytes - before) / static_cast<double>(count);
  });
}

void dropped_refs(long count) {
  weigh_peak([&] {
    const auto sum = troupe::spawn<counter>();
    for (long i = 0; i < count / 2; ++i)
      sum.call<&counter::add>(troupe::submit<next>(0));
    require(sum.call<&counter::add>(0).get() == count / 2);
  });
}

void many_tasks(long count) {
  weigh_peak([&] { require(sum_of(submit_many(count)) == count * (count + 1) / 2); });
}

void many_calls(long count) {
  weigh_peak([&] {
    const auto sum = troupe::spawn<counter>();
    refs totals(static_cast<std::size_t>(count));
    for (auto& each : totals)
      each = sum.call<&counter::add>(1);
    require(troupe::get(totals).back() == count);
  });
}

void task_trips(long count) {
  weigh_peak([&] {
    for (long i = 0; i < count; ++i)
      require(troupe::submit<next>(i).get() == i + 1);
  });
}

void call_trips(long count) {
  weigh_peak([&] {
    const auto sum = troupe::spawn<counter>();
    for (long i = 0; i < count; ++i)
      require(sum.call<&counter::add>(1).get() == i + 1);
  });
}

void many_arguments(long count) {
  weigh_peak([&] {
    refs parts;
    for (long i = 0; i < count; ++i)
      parts.push_back(troupe::put(1L));
    require(troupe::submit<sum_of>(parts).get() == count);
  });
}

void long_wait(long count) {
  weigh_peak([&] {
    const auto all = submit_many(count);
    require(troupe::wait(all, all.size()).pending.empty());
  });
}

void new_pages(long count) {
  constexpr std::size_t page = 4096;
  weigh([&] {
    const std::vector<char> bytes(static_cast<std::size_t>(count) * page, 1);
    require(*static_cast<const volatile char*>(bytes.data()) == 1);
    return static_cast<double>(bytes.size());
  });
}

} // namespace bench

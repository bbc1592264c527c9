// The same work at any size. Each prints its "seconds", and the "bytes" that it is judged by.
#include <filesystem>
#include <thread>

#include <sys/stat.h>

#include <troupe/testing.hpp>
#include <troupe/troupe.hpp>

#include "cases.hpp"
#include "skynet.hpp"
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

/// Makes those, in rounds, so that few results are alive beside them.
void call_entities(long first, long end) {
  constexpr long round = 2'500;
  for (long next = first; next < end;) {
    refs results;
    while (next < end && std::ssize(results) < round)
      results.push_back(troupe::entity<counter>(std::to_string(next++)).call<&counter::add>(1));
    require(sum_of(results) == std::ssize(results));
  }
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

void call_all(const std::vector<troupe::actor<counter>>& all, long turn) {
  refs totals;
  for (const auto& each : all)
    totals.push_back(each.call<&counter::add>(1));
  require(sum_of(totals) == turn * std::ssize(all));
}

/// Of this process's files that have no names, which is where journals go.
double bytes_spilled() {
  double bytes = 0;
  for (const auto& each : std::filesystem::directory_iterator("/proc/self/fd"))
    if (struct stat file{};
        ::stat(each.path().c_str(), &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink == 0)
      bytes += static_cast<double>(file.st_blocks) * 512;
  return bytes;
}

void drain_one_by_one(long count) {
  for (auto left = submit_many(count); !left.empty();)
    left = troupe::wait(left, 1).pending;
  occupy();
}

void announce() { troupe::log_event("waiting", ""); }

troupe::async<long> wait_at(const refs& gate, bool is_last) {
  if (is_last)
    announce();
  co_return co_await gate.front();
}

troupe::stream<long> count_up(long last) {
  for (long next = 1; next <= last; ++next)
    co_yield next;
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

void active_entities(long count) {
  call_entities(-1, 0);
  const double before = memory_when_warm();
  weigh([&] {
    call_entities(0, count);
    return (memory_in_use().resident_bytes - before) / static_cast<double>(count);
  });
}

void stored_entities(long count) {
  weigh_peak([&] { call_entities(0, count); });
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

void supervised_children(long count) {
  weigh_peak([&] {
    const auto boss = troupe::supervise();
    std::vector<troupe::actor<counter>> all(static_cast<std::size_t>(count));
    for (auto& each : all)
      each = boss.spawn<counter>();
    call_all(all, 1);
    troupe::testing::kill_workers();
    call_all(all, 2);
    boss.stop().get();
  });
}

void nested_supervisors(long count) {
  weigh_peak([&] {
    std::vector levels{troupe::supervise()};
    while (std::ssize(levels) < count)
      levels.push_back(levels.back().supervise());
    call_all({levels.back().spawn<counter>()}, 1);
    levels.front().stop().get();
  });
}

void wait_loop(long count) {
  memory_when_warm();
  weigh([&] {
    const auto loop = troupe::submit<drain_one_by_one>(count);
    while (troupe::events("occupied").empty())
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    const double used = bytes_spilled();
    troupe::cancel(loop);
    return used;
  });
}

void named_actors(long count) {
  weigh_peak([&] {
    std::vector<troupe::actor<counter>> all;
    while (std::ssize(all) < count)
      all.push_back(troupe::spawn<counter>({.name = std::to_string(all.size())}));
    call_all(all, 1);
  });
}

void skynet_leaves(long count) {
  weigh_peak([&] { require(skynet::run(count) == count * (count - 1) / 2); });
}

void many_events(long count) {
  weigh_peak([&] {
    const std::string value(100, 'x');
    for (long i = 0; i < count; ++i)
      troupe::log_event(i + 1 < count ? "many" : "last", value);
    require(troupe::events("last").size() == 1);
  });
}

void waiting_coroutines(long count) {
  const double before = memory_when_warm();
  weigh([&] {
    const troupe::promise<long> gate;
    refs all;
    // In rounds, whose last has begun only when nearly all before it have.
    for (constexpr long round = 10'000; std::ssize(all) < count;) {
      const auto left = std::min(round, count - std::ssize(all));
      for (long i = 1; i <= left; ++i)
        all.push_back(troupe::submit<wait_at>(refs{gate.ref()}, i == left));
      while (std::ssize(troupe::events("waiting")) * round < std::ssize(all))
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    // By now each has been reported as a long wait, which takes memory too.
    troupe::after(std::chrono::milliseconds(1500)).get();
    const double used = memory_in_use().resident_bytes - before;
    gate.set_value(1);
    require(sum_of(all) == count);
    return used / static_cast<double>(count);
  });
}

void pending_timers(long count) {
  const double before = memory_when_warm();
  const auto sum = troupe::spawn<counter>();
  weigh([&] {
    for (long i = 0; i < count; ++i)
      sum.call_after<&counter::add>(std::chrono::hours(1), 1);
    require(sum.call<&counter::add>(0).get() == 0);
    return (memory_in_use().resident_bytes - before) / static_cast<double>(count);
  });
}

void streamed_numbers(long count) {
  weigh_peak([&] {
    long total = 0;
    for (const long each : troupe::submit<count_up>(count)) {
      total += each;
      if (each % 2000 == 0)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    require(total == count * (count + 1) / 2);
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

// Drivers that tests watch from outside. The first argument names the one to run.
#include <cstdio>
#include <iostream>
#include <map>
#include <mutex>
#include <thread>

#include <unistd.h>

#include <troupe/troupe.hpp>

namespace {

using troupe::submit;

[[noreturn]] void hang() {
  for (;;)
    ::pause();
}

/// Prints its own pid and that of a child that it forks.
void fork_and_hang() {
  const int child = ::fork();
  if (child != 0)
    std::printf("pids %d %d\n", ::getpid(), child);
  hang();
}

struct forker {
  void run() const { fork_and_hang(); }
};

void busy() {
  const auto kept = troupe::put(std::vector<char>(1 << 20));
  troupe::spawn<forker>().call<&forker::run>();
  submit<fork_and_hang>().get();
}

void print() {
  for (int i = 0; i < 50; ++i) {
    submit<[](int n) { std::cout << "task " << n << '\n'; }>(i).get();
    std::cout << "driver " << i << '\n';
  }
  submit<[] {
    std::printf("no newline");
    std::cerr << "to stderr\n";
  }>()
      .get();
}

void flood() {
  submit<[] {
    for (int i = 0; i < 200'000; ++i)
      std::printf("%099d\n", i);
  }>()
      .get();
}

void report() {
  const auto unread = submit<[] { throw std::runtime_error("never read\nforged line"); }>();
  troupe::wait(std::vector{unread}, 1);
  try {
    submit<[] { throw std::runtime_error("was read"); }>().get();
  } catch (const troupe::task_failed&) {
    submit<[] {
      troupe::log(troupe::level::warn, "from a task {}");
      troupe::log(troupe::level::debug, "too quiet");
    }>()
        .get();
  }
  submit<[] { troupe::this_task::retire_worker(); }>().get();
}

struct locked {
  std::mutex mutex;
  locked() = default;
  void crash() const { std::abort(); }
};

void forget() {
  troupe::spawn<locked>();
  troupe::spawn<locked>();
  const auto fresh = troupe::spawn<locked>({.recover = troupe::recover::fresh});
  fresh.call<&locked::crash>().get();
}

void stuck() {
  submit<hang>({.name = "hog"});
  submit<[](int x) { return x; }>({.name = "second"}, submit<[] { return 1; }>({.name = "first"}))
      .get();
}

/// Keeps every CPU of the cluster busy with nested tasks, for years.
void spin(int depth) {
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  if (depth > 0)
    troupe::get(std::vector{submit<spin>(depth - 1), submit<spin>(depth - 1)});
}

void hog() {
  std::vector<troupe::ref<void>> all(100);
  for (auto& each : all)
    each = submit<spin>(40);
  troupe::get(all);
}

int print_some_rows(int left, int right) {
  if (const int row = std::max(left, right); row % 50 >= 48)
    std::printf("%d\n", row);
  return left + 1;
}

/// Each task needs both of the row before, and most print nothing.
void print_rows() {
  std::array cells{troupe::put(0), troupe::put(0)};
  for (int row = 0; row < 2000; ++row)
    cells = {troupe::submit<print_some_rows>(cells[0], cells[1]),
             troupe::submit<print_some_rows>(cells[1], cells[0])};
  troupe::get(cells);
}

} // namespace

int main(int, char** argv) try {
  const std::map<std::string, void (*)()> drivers{
      {"busy", busy},   {"print", print}, {"flood", flood},   {"report", report},
      {"stuck", stuck}, {"hog", hog},     {"forget", forget}, {"rows", print_rows}};
  const troupe::runtime runtime;
  drivers.at(argv[1])();
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}

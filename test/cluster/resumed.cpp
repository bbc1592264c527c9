// Programs that die, and are run again under one name. The arguments are one's name, and a folder
// for its tallies. What each prints must start with what it has printed in its last run.
#include <csignal>
#include <iostream>
#include <map>
#include <numeric>
#include <random>

#include <fcntl.h>
#include <unistd.h>

#include <troupe/data.hpp>
#include <troupe/gang.hpp>
#include <troupe/troupe.hpp>

#include "support/folder.hpp"

namespace {

using namespace std::chrono_literals;
using test::tally;
using troupe::ref;
using troupe::submit;

std::string folder;

tally named(const std::string& name) { return {folder + '/' + name}; }

void die_once(int place) {
  if (const auto deaths = named("death" + std::to_string(place)); deaths.count() == 0) {
    deaths.add();
    std::raise(SIGKILL);
  }
}

unsigned draw(const tally& runs) {
  runs.add();
  const auto drawn = std::random_device()();
  std::this_thread::sleep_for(drawn % 5 * 1ms);
  return drawn;
}

std::string draw_text(const tally& runs, std::size_t bytes, int ms) {
  std::this_thread::sleep_for(ms * 1ms);
  return std::to_string(draw(runs)) + std::string(bytes, '.');
}

std::size_t digest(const std::string& text) { return std::hash<std::string>()(text); }

int halt(const tally& arrivals, const tally& gate) {
  arrivals.add();
  gate.wait_for();
  return 1;
}

void tasks() {
  for (int wave = 0; wave < 3; ++wave) {
    std::vector<ref<unsigned>> all(20);
    std::ranges::generate(all, [] { return submit<draw>(named("runs")); });
    std::cout << all[0].ready() << troupe::wait(all, 1).ready[0].get() << '\n';
    for (const auto& done : troupe::as_completed(all))
      std::cout << done.index << ' ' << (done.index % 2 == 0 ? done.get() : 0) << '\n';
    std::cout << troupe::once([] { return draw(named("runs")); }) << '\n';
    die_once(wave);
    std::cout << all[1].get() << '\n';
  }
}

/// Its first submit is one that a later run skips.
void inside_once() {
  std::cout << troupe::once([] { return submit<draw>(named("runs")); }).get() << '\n';
  for (int step = 0; step < 2; ++step)
    std::cout << submit<draw>(named("runs")).get() << '\n';
  die_once(0);
}

void with_bar() {
  const std::vector all{submit<draw_text>(named("runs"), 0U, 350)};
  troupe::show_progress(all);
  std::cout << submit<draw>(named("runs")).get() << '\n';
  die_once(0);
}

void values() {
  const auto own = troupe::put(std::string(1 << 20, 'p'));
  for (const std::size_t bytes : {1000U, 200'000U}) {
    const auto made = submit<draw_text>(named("runs"), bytes, 200);
    std::cout << submit<digest>(made).get() << ' ' << submit<digest>(own).get() << '\n';
    die_once(static_cast<int>(bytes));
    std::cout << digest(made.get()) << '\n';
  }
  const auto failed =
      submit<[](const tally& runs) { throw std::runtime_error(std::to_string(draw(runs))); }>(
          named("runs"));
  try {
    failed.get();
  } catch (const troupe::task_failed& problem) {
    std::cout << problem.text() << '\n';
  }
  // A task's child has made it, too quickly for it to be stored.
  const auto [quick] =
      submit<[] { return std::tuple(submit<[] { return std::string(100'000, 'q'); }>()); }>().get();
  std::cout << submit<digest>(quick).get() << '\n';
  die_once(0);
  std::cout << digest(quick.get()) << '\n';
}

unsigned parent(const tally& runs, const tally& arrivals, const tally& gate) {
  const auto first = submit<draw>(runs).get();
  halt(arrivals, gate);
  return first + submit<draw>(runs).get();
}

void nested() {
  const auto whole = submit<parent>(named("runs"), named("arrivals"), named("gate"));
  named("arrivals").wait_for();
  submit<digest>("").get();
  die_once(0);
  named("gate").add();
  whole.get();
}

struct notebook {
  std::vector<int> entries{};
  troupe::promise<int> hundredth{};

  std::size_t enter(int entry) {
    entries.push_back(entry);
    if (entries.size() == 100)
      hundredth.set_value(entry);
    return entries.size();
  }
  std::vector<int> read() const { return entries; }
  troupe::promise<int> await_hundredth() const { return hundredth; }
};

void fill(const troupe::actor<notebook>& book) {
  const auto hundredth = book.call<&notebook::await_hundredth>();
  for (int entry = 0; entry < 100; ++entry) {
    if (entry % 10 == 0)
      std::cout << book.call<&notebook::enter>(entry).get() << '\n';
    else
      book.tell<&notebook::enter>(entry);
    if (entry % 30 == 25)
      die_once(entry);
  }
  std::vector<int> expected(100);
  std::iota(expected.begin(), expected.end(), 0);
  std::cout << "whole " << (book.call<&notebook::read>().get() == expected) << ' '
            << hundredth.get() << '\n';
}

void actor() { fill(troupe::supervise({}).spawn<notebook>()); }
void entity() { fill(troupe::entity<notebook>("only")); }

troupe::stream<int> count_to(int end) {
  for (int next = 0; next < end; ++next)
    co_yield next;
}

void stream() {
  const auto book = troupe::spawn<notebook>();
  const auto timed = book.call_after<&notebook::enter>(300ms, 0);
  int sum = 0;
  for (const int each : submit<count_to>(100)) {
    std::cout << (sum += each) << '\n';
    if (each == 40)
      die_once(0);
  }
  std::cout << "entries " << timed.get() << '\n';
}

int iterate(troupe::gang& ranks, const tally& steps, const tally& arrivals, const tally& gate) {
  auto [step, sum] = ranks.restore<std::pair<int, int>>().value_or(std::pair(0, 0));
  while (step < 40) {
    sum += ranks.all_reduce(1, std::plus());
    if (ranks.rank() == 0)
      steps.add();
    if (++step % 10 == 0)
      ranks.save(std::pair(step, sum));
    if (step == 25 && ranks.rank() == 0)
      halt(arrivals, gate);
  }
  return sum;
}

void gang() {
  std::cout << troupe::run_gang<iterate>({.ranks = 2, .oversubscribe = true}, named("runs"),
                                         named("arrivals"), named("gate"))[0]
            << '\n';
}

void data() {
  std::int64_t count = 0;
  std::int64_t sum = 0;
  for (const auto each : troupe::data::read(troupe::data::range(1000))) {
    sum += each;
    if (++count == 400)
      die_once(0);
  }
  std::cout << count << ' ' << sum << '\n';
}

void fragile() {
  const auto once_only = submit<halt>({.retries = 0}, named("arrivals"), named("gate"));
  named("arrivals").wait_for();
  die_once(0);
  try {
    once_only.get();
  } catch (const troupe::worker_crashed& problem) {
    std::cout << problem.what() << '\n';
  }
}

/// Its second step depends on a tally.
void fickle() {
  submit<draw>(named("runs")).get();
  submit<digest>(std::to_string(named("mood").count())).get();
  die_once(0);
}

/// Each makes far more than a resume needs.
void wasteful() {
  for (int round = 0; round < 20; ++round) {
    const auto cheap = submit<[](int fill) { return std::vector<int>(1 << 20, fill); }>(round);
    std::cout << submit<[](const std::vector<int>& all) { return all.back(); }>(cheap).get();
  }
  const auto book = troupe::spawn<notebook>();
  submit<[] {
    for (int child = 0; child < 2000; ++child)
      submit<digest>(std::string(5000, 'x') + std::to_string(child)).get();
  }>()
      .get();
  std::cout << book.call<&notebook::enter>(0).get() << '\n';
  die_once(0);
}

void hoard() {
  const auto large = troupe::put(std::string(16 << 20, 'h'));
  submit<draw>(named("runs")).get();
  die_once(0);
}

void threaded() {
  std::jthread([] {
    try {
      submit<digest>("");
    } catch (const troupe::error& problem) {
      std::cout << problem.what() << '\n';
    }
  });
}

/// It waits at the gate between two tasks, and exits with the count of "status".
void gated() {
  std::cout << "first " << submit<draw>(named("runs")).get() << '\n';
  std::cerr << "waits\n";
  std::ofstream(named("pid").path) << ::getpid();
  halt(named("arrivals"), named("gate"));
  std::cout << "second " << submit<draw>(named("runs")).get() << '\n';
  if (named("throws").count() > 0)
    throw std::runtime_error("it has thrown");
}

} // namespace

int main(int, char** words) try {
  const std::map<std::string, void (*)()> all{
      {"tasks", tasks},       {"inside_once", inside_once}, {"with_bar", with_bar},
      {"values", values},     {"nested", nested},           {"actor", actor},
      {"entity", entity},     {"stream", stream},           {"gang", gang},
      {"data", data},         {"fragile", fragile},         {"fickle", fickle},
      {"wasteful", wasteful}, {"threaded", threaded},       {"gated", gated},
      {"hoard", hoard}};
  folder = words[2];
  std::cout << std::unitbuf;
  std::signal(SIGXFSZ, SIG_IGN);
  if (named("starts late").count() > 0) {
    ::dup2(::creat(named("said").path.c_str(), 0600), STDERR_FILENO);
    halt(named("arrivals"), named("start"));
  }
  std::optional<troupe::runtime> runtime(std::in_place);
  troupe::share<folder>();
  troupe::on_worker_start<[](std::size_t) {}>(named("setting").count());
  all.at(words[1])();
  runtime.reset();
  if (named("dies last").count() > 0)
    die_once(-1);
  return static_cast<int>(named("status").count());
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}

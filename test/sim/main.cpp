// Runs seeds, each in a process of its own, so that a crash is one more finding and a seed does the
// same alone as among others.
#include <atomic>
#include <csignal>
#include <ctime>
#include <regex>
#include <thread>

#include <CLI/CLI.hpp>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/process.hpp"
#include "core/text.hpp"
#include "sim/fleet.hpp"
#include "sim/scenario.hpp"

namespace {

struct request {
  std::uint64_t first = 1;
  std::uint64_t seeds = 0;
  double seconds = 0;
  unsigned jobs = std::max(1U, std::thread::hardware_concurrency());
  std::uint64_t most_failures = 10;
  std::optional<std::regex> until;
  std::uint64_t most_excused = 8;
  int members = 0;
  bool trace = false;
};

/// In memory that all the processes share.
struct totals {
  std::atomic<std::uint64_t> claimed, passed, failed, excused, faults, messages, milliseconds,
      fingerprint;
  std::atomic<bool> has_matched;
};

/// The standard clocks are simulated in this program.
double real_seconds() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

template <class Body> pid_t in_child(Body body) {
  std::fflush(stdout);
  const pid_t child = ::fork();
  if (child < 0)
    throw std::runtime_error("cannot fork");
  if (child > 0)
    return child;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  body();
  std::fflush(stdout);
  ::_exit(0);
}

/// Faulting in a heap by small pages would take a third of each run.
void use_large_pages() {
  constexpr int room = 256 << 20;
  ::mallopt(M_TOP_PAD, room);
  ::mallopt(M_TRIM_THRESHOLD, room);
  ::mallopt(M_MMAP_MAX, 0);
  auto* const start = static_cast<char*>(::sbrk(0));
  void* volatile grown = std::malloc(1 << 20);
  std::free(grown);
  ::madvise(start, static_cast<std::size_t>(static_cast<char*>(::sbrk(0)) - start), MADV_HUGEPAGE);
}

void run_seed(std::uint64_t seed, const request& wanted, totals& sum) {
  std::array<int, 2> errors{};
  if (::pipe(errors.data()) != 0)
    throw std::runtime_error("cannot make a pipe");
  const pid_t child = in_child([&] {
    ::dup2(errors[1], STDERR_FILENO);
    ::alarm(wanted.trace ? 0 : 120);
    use_large_pages();
    const auto got = sim::simulate(seed, wanted.trace, wanted.members);
    ++sum.passed;
    sum.excused += got.excused ? 1 : 0;
    sum.faults += got.faults;
    sum.messages += got.messages;
    sum.milliseconds += static_cast<std::uint64_t>(got.simulated / std::chrono::milliseconds(1));
    sum.fingerprint += got.fingerprint;
  });
  ::close(errors[1]);
  std::string said;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = ::read(errors[0], piece.data(), piece.size())) > 0;)
    said.append(piece.data(), static_cast<std::size_t>(size));
  ::close(errors[0]);
  int status = 0;
  if (::waitpid(child, &status, 0) == child && status == 0)
    return;
  ++sum.failed;
  if (WIFSIGNALED(status))
    said += "it was ended by " + troupe::signal_name(WTERMSIG(status)) + '\n';
  fmt::print("seed {}: {}", seed, said);
  if (wanted.until && std::regex_search(said, *wanted.until))
    sum.has_matched = true;
}

int run(const request& wanted) {
  auto& sum = *new (::mmap(nullptr, sizeof(totals), PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0)) totals{};
  const double start = real_seconds();
  for (unsigned job = 0; job < wanted.jobs; ++job) {
    in_child([&] {
      while (sum.failed < wanted.most_failures && !sum.has_matched &&
             (wanted.seconds == 0 || real_seconds() - start < wanted.seconds)) {
        const auto next = sum.claimed++;
        if (wanted.seeds != 0 && next >= wanted.seeds)
          return;
        run_seed(wanted.first + next, wanted, sum);
      }
    });
  }
  bool whole = true;
  for (int status = 0; ::wait(&status) > 0;)
    whole = whole && status == 0;
  const auto seeds = sum.passed + sum.failed;
  fmt::print("{} seeds from {}, {:.0f} a second: {} violations\n", seeds, wanted.first,
             static_cast<double>(seeds) / (real_seconds() - start), sum.failed.load());
  fmt::print("{} faults, {} messages, {} simulated seconds, {} seeds with an allowed error, "
             "fingerprint {:016x}\n",
             sum.faults.load(), sum.messages.load(), sum.milliseconds / 1000, sum.excused.load(),
             sum.fingerprint.load());
  if (sum.failed > 0 && !wanted.trace)
    fmt::print("To see one step by step: simulate --seed N --trace\n");
  // Fewer seeds than this say too little about a share.
  constexpr std::uint64_t fair_sample = 1000;
  const bool too_lenient = seeds >= fair_sample && sum.excused * 100 > wanted.most_excused * seeds;
  if (too_lenient)
    fmt::print("over {}% of the seeds had an allowed error\n", wanted.most_excused);
  return whole && sum.failed == 0 && sum.passed > 0 && !too_lenient ? 0 : 1;
}

} // namespace

int main(int argc, char** argv) {
  request wanted;
  CLI::App app("Runs random programs on simulated clusters under random faults, and checks "
               "Troupe's guarantees.");
  app.add_option("--seed", wanted.first, "The first seed")
      ->capture_default_str()
      ->check(CLI::NonNegativeNumber);
  app.add_option("--seeds", wanted.seeds,
                 "How many to run (default: one, or as many as --seconds allows)")
      ->check(CLI::PositiveNumber);
  app.add_option("--seconds", wanted.seconds, "Start no seed after this long")
      ->check(CLI::PositiveNumber);
  app.add_option("--jobs", wanted.jobs, "How many to run at once (default: one for each core)")
      ->check(CLI::Range(1, 1024));
  app.add_option("--failures", wanted.most_failures, "Stop after this many violations")
      ->capture_default_str()
      ->check(CLI::PositiveNumber);
  app.add_option_function<std::string>(
      "--until", [&](const std::string& text) { wanted.until.emplace(text); },
      "Stop at a violation that matches this regular expression");
  app.add_option("--most-excused", wanted.most_excused,
                 "Fail if a greater percentage of a thousand seeds or more has an allowed error")
      ->capture_default_str()
      ->check(CLI::Range(0, 100));
  app.add_option("--members", wanted.members,
                 "Give every seed a group of this many members, and an allocation of as many slots")
      ->check(CLI::Range(1, 10'000));
  app.add_flag("--trace", wanted.trace, "Print every fault, record and log line");
  int fleet = 0;
  int task_microseconds = 10'000;
  auto* const measures =
      app.add_option("--fleet", fleet, "In place of seeds, measure one job on this many nodes")
          ->check(CLI::Range(1, 2000));
  app.add_option("--task-us", task_microseconds, "How long each of its tasks computes")
      ->capture_default_str()
      ->check(CLI::PositiveNumber)
      ->needs(measures);
  bool broadcasts = false;
  app.add_flag("--broadcast", broadcasts, "In place of tasks, copy one object to all those nodes")
      ->needs(measures);
  bool calls_entities = false;
  app.add_flag("--entities", calls_entities, "In place of tasks, call entities on all those nodes")
      ->needs(measures);
  CLI11_PARSE(app, argc, argv);
  if (fleet > 0) {
    const pid_t child = in_child([&] {
      broadcasts       ? sim::simulate_broadcast(fleet)
      : calls_entities ? sim::simulate_entities(fleet)
                       : sim::simulate_fleet(fleet, std::chrono::microseconds(task_microseconds));
    });
    return troupe::await_process(child) == 0 ? 0 : 1;
  }
  if (wanted.seeds == 0 && wanted.seconds == 0)
    wanted.seeds = 1;
  if (wanted.trace)
    wanted.jobs = 1;
  return run(wanted);
}

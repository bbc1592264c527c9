// Programs that use their process as any other does. The first argument names one, and each prints
// what process_test.cpp looks at.
#include <csignal>
#include <fstream>
#include <iostream>
#include <mutex>
#include <ranges>
#include <thread>

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <openssl/err.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <troupe/data.hpp>
#include <troupe/testing.hpp>
#include <troupe/troupe.hpp>

// A program's own copies of libraries have the names of Troupe's, and other contents.
namespace httplib {
struct Server {
  Server();
};
Server::Server() { std::abort(); }
} // namespace httplib
namespace spdlog::details {
struct log_msg;
} // namespace spdlog::details
namespace spdlog {
struct logger {
  void log_it_(const details::log_msg&, bool, bool);
};
void logger::log_it_(const details::log_msg&, bool, bool) { std::abort(); }
} // namespace spdlog

namespace flags {
int rate = 1;
std::vector<int> table;
double forgotten = 0;
int stale = 0;
} // namespace flags

namespace {

using namespace std::chrono_literals;
using namespace troupe;
namespace fs = std::filesystem;

std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "unset";
}

struct files_of_globals {
  std::ofstream stream;
  std::ofstream table;
  int number = -1;

  files_of_globals() {
    if (const char* stem = std::getenv("RESULTS")) {
      stream.open(stem + std::string(".stream"));
      stream << "header" << std::endl;
      table.open(stem + std::string(".table"));
      number = ::open((stem + std::string(".raw")).c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    }
  }
} results;

long write_result() {
  results.stream << "task\n";
  return ::pwrite(results.number, "pa", 2, 0);
}

void global_files() {
  results.stream << "main" << std::endl;
  std::cout << ::write(results.number, "main\n", 5);
  const runtime job({.cpus = 1});
  submit<write_result>().get();
  submit<[] { results.stream.flush(); }>().get();
  results.stream << "end" << std::endl;
  results.table << "?? rows";
  results.table.seekp(0) << "12";
}

/// Starts with a clean folder for the job and another for this process, and removes both.
struct folders_of_globals {
  fs::path shared;
  std::string own;
  fs::path part;

  folders_of_globals() {
    if (const char* parent = std::getenv("SCRATCH")) {
      shared = fs::path(parent) / "shared";
      fs::remove_all(shared);
      if (fs::exists(shared) || !fs::create_directories(shared / "inner"))
        std::abort();
      fs::copy_file("/etc/passwd", shared / "inner/copy");
      std::remove((shared / "log").c_str());
      std::ofstream(shared / "log", std::ios::app) << "begun ";
      own = fs::path(parent) / "own-XXXXXX";
      std::ofstream(fs::path(::mkdtemp(own.data())) / "cache") << "own";
    }
  }
  ~folders_of_globals() {
    if (own.empty())
      return;
    if (!part.empty())
      fs::rename(part, shared / "part");
    for (const auto& each : {shared, fs::path(own)})
      fs::remove_all(each);
  }
} scratch;

void print_scratch() {
  for (const char* name : {"log", "input"})
    std::cout << std::ifstream(scratch.shared / name).rdbuf() << std::flush;
}

void global_folders() {
  std::ofstream(scratch.shared / "input") << "input\n";
  {
    const runtime job;
    submit<print_scratch>({.isolated = true}).get();
    submit<print_scratch>().get();
    submit<[] { std::ofstream(scratch.part = scratch.shared / "part.tmp") << "part"; }>().get();
  }
  print_scratch();
  std::cout << std::ifstream(scratch.shared / "part").rdbuf();
}

std::string where() { return fs::current_path(); }
std::string enter(const std::string& folder) {
  fs::current_path(folder);
  return submit<where>().get() + ' ' + where();
}
struct wanderer {
  explicit wanderer(const std::string& folder) { fs::current_path(folder); }
  std::string place() const { return where(); }
};

struct lodger {
  std::vector<long> large = std::vector<long>(100'000);

  void move_to(const std::string& folder) const { fs::current_path(folder); }
  std::string visit() const {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    std::this_thread::sleep_for(50ms);
    const auto home = where();
    fs::current_path("/etc");
    auto seen = where();
    fs::current_path(home);
    return seen;
  }
  /// Empty if it changes meanwhile.
  std::string place() const {
    const auto before = where();
    std::this_thread::sleep_for(10ms);
    submit<where>().get();
    std::this_thread::sleep_for(10ms);
    return where() == before ? before : "";
  }
};

/// As Docker's default profile does.
void forbid_unshare() {
  std::array<sock_filter, 4> rules{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                    {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_unshare},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
  const sock_fprog filter{rules.size(), rules.data()};
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    throw std::runtime_error("no filter");
}

void lodgers() {
  if (variable("CONFINED") != "unset")
    forbid_unshare();
  fs::current_path("/usr");
  const runtime job({.cpus = 1});
  std::vector<actor<lodger>> all;
  for (const std::string folder : {"", "bin", "", "lib", "share"}) {
    all.push_back(spawn<lodger>({.isolated = folder == "share"}));
    if (!folder.empty())
      all.back().call<&lodger::move_to>(folder).get();
  }
  for (const auto& each : get({all[0].call<&lodger::visit>(), all[2].call<&lodger::visit>()}))
    std::cout << each << ' ';
  for (int round = 0; round < 2; ++round) {
    std::vector<ref<std::string>> places;
    places.reserve(all.size());
    for (const auto& each : all)
      places.push_back(each.call<&lodger::place>());
    for (const auto& each : places)
      std::cout << each.get() << ' ';
    testing::kill_workers();
  }
}

void directories() {
  fs::current_path("/usr");
  ::setenv("SOLVER_MODE", "exact", 1);
  const runtime job({.cpus = 1});
  fs::current_path("/usr/lib");
  ::setenv("SOLVER_MODE", "late", 1);
  std::cout << submit<enter>("/usr/bin").get() << ' ' << submit<where>().get() << '\n';
  const auto away = spawn<wanderer>("/usr/share");
  std::cout << away.call<&wanderer::place>().get() << ' ' << submit<where>().get() << '\n';
  testing::kill_workers();
  std::cout << submit<where>().get();
  for (const char* name : {"SOLVER_MODE", "OF_NODE", "KEPT", "HOSTNAME", "LD_LIBRARY_PATH"})
    std::cout << ' ' << submit<variable>(name).get();
}

int starts = 0;
void count_start(int step) { starts += step; }
void refuse_start() { throw std::runtime_error("no licence"); }
std::string globals_seen() {
  return std::to_string(flags::rate) + ' ' + std::to_string(flags::table.size()) + ' ' +
         std::to_string(starts) + '\n';
}
std::int64_t times_rate(std::int64_t number) { return number * flags::rate; }

void shared_globals() {
  flags::rate = 5;
  flags::forgotten = 1;
  share<flags::rate, flags::stale>();
  flags::stale = 1;
  const runtime job;
  flags::table.resize(1'000'000);
  share<&flags::table>();
  on_worker_start<count_start>(3);
  std::cout << submit<globals_seen>().get();
  testing::kill_workers();
  std::cout << submit<globals_seen>().get();
  for (const auto each : data::read(data::range(1, 2).map<times_rate>(), {.job = "rated"}))
    std::cout << each << '\n';
  share<flags::forgotten>();
}

/// The driver sets this variable, and so only its workers are held up.
[[maybe_unused]] const int held_up = [] {
  if (const char* path = std::getenv("HELD_UP")) {
    std::ofstream(path, std::ios::app) << ::getpid() << std::endl;
    ::pause();
  }
  return 0;
}();

void endless_start() {
  ::setenv("HELD_UP", variable("STEM").c_str(), 1);
  const runtime job({.cpus = 1});
  submit<where>().get();
}

void failing_start() {
  const runtime job;
  on_worker_start<refuse_start>();
  submit<where>().get();
}

struct journal {
  std::ofstream file;
  explicit journal(const std::string& path) : file(path) {}
  void note(const std::string& line) { file << line << '\n'; }
};
struct reporter {
  actor<journal> sink;
  std::string name;
  ~reporter() {
    std::this_thread::sleep_for(50ms);
    sink.call<&journal::note>(name);
  }
  void wake() const {}
};
void trace(const std::string& stem) {
  static std::ofstream of_process(stem + ".static", std::ios::app);
  thread_local std::ofstream of_thread(stem + ".thread", std::ios::app);
  of_process << "line\n";
  of_thread << "line\n";
}

void buffered_at_end() {
  const auto stem = variable("STEM");
  const runtime job;
  const auto sink = spawn<journal>({.name = "sink"}, stem + ".actors");
  spawn<reporter>({.name = "named"}, sink, "named").call<&reporter::wake>().get();
  const auto plain = spawn<reporter>(sink, "plain");
  plain.call<&reporter::wake>().get();
  submit<trace>(stem).get();
  submit<trace>({.isolated = true}, stem).get();
}

struct courier {
  actor<journal> sink;
  void carry(const std::string& line) const {
    std::this_thread::sleep_for(20ms);
    sink.call<&journal::note>(line);
  }
  void circle(const actor<courier>& self) const { self.call<&courier::circle>(self); }
  void serve() const { std::this_thread::sleep_for(1h); }
};

void calls_at_end() {
  const runtime job;
  const auto sink = spawn<journal>(variable("STEM"));
  const auto carrier = spawn<courier>(sink);
  for (int line = 0; line < 20; ++line)
    carrier.call<&courier::carry>("line");
  carrier.call<&courier::carry>(submit<variable>("NONE"));
  const auto restless = spawn<courier>(sink);
  restless.call<&courier::circle>(restless);
  if (variable("SERVE") != "unset")
    spawn<courier>({.isolated = true}, sink).call<&courier::serve>();
}

void many_writers() {
  const auto stem = variable("STEM");
  const runtime job;
  std::vector<actor<journal>> sinks;
  for (int number = 0; number < 20; ++number) {
    sinks.push_back(
        spawn<journal>({.name = "sink " + std::to_string(number)}, stem + std::to_string(number)));
    spawn<reporter>({.name = std::to_string(number)}, sinks.back(), "line")
        .call<&reporter::wake>()
        .get();
  }
}

struct stubborn {
  ~stubborn() { std::this_thread::sleep_for(1h); }
  void wake() const {}
};
void hang_at_exit() { static const stubborn for_ever; }

void endless_destructors() {
  const runtime job;
  spawn<stubborn>({.name = "stubborn"}).call<&stubborn::wake>().get();
  submit<hang_at_exit>().get();
}

void print_unsynced(const std::string& text) {
  std::ios::sync_with_stdio(false);
  std::cout << text;
}

void unsynced_prints() {
  const runtime job;
  print_unsynced("before\n");
  submit<print_unsynced>("task\n").get();
  std::cout << "after\n";
}

void print_wide(int task) {
  for (int line = 0; line < 20; ++line)
    std::puts(std::string(100'000, static_cast<char>('a' + task)).c_str());
}

void long_lines() {
  const runtime job({.cpus = 2});
  map<print_wide>(std::views::iota(0, 8));
}

void count_up() {
  for (long number = 0; std::cout << number << std::endl;)
    ++number;
}

void endless_prints() {
  std::signal(SIGPIPE, variable("IGNORE") == "unset" ? SIG_DFL : SIG_IGN);
  const runtime job;
  submit<count_up>().get();
}

int status_of_child(const std::string& manner, const std::vector<ref<int>>& held) {
  if (const pid_t child = ::fork(); child != 0) {
    int status = 0;
    ::waitpid(child, &status, 0);
    return 10 + WEXITSTATUS(status) + held[0].get();
  }
  if (manner == "throws")
    throw std::runtime_error("exec failed");
  if (manner == "submits")
    submit<where>();
  return 99;
}

/// Its child returns, and must not go on to the next item.
void fork_and_print(int) {
  std::puts("item");
  if (const pid_t child = ::fork(); child != 0)
    ::waitpid(child, nullptr, 0);
}

void forks_in_map() {
  const runtime job({.cpus = 1});
  map<fork_and_print>(std::views::iota(0, 20));
}

void forks() {
  const runtime job({.cpus = 1});
  for (const char* manner : {"throws", "submits", "returns"})
    std::cout << submit<status_of_child>(manner, std::vector{put(0)}).get() << ' ';
  std::cout << map<variable>(std::vector<std::string>(200, "NONE")).size();
}

int uses_of_process() {
  static int uses = 0;
  return ++uses;
}

void isolation() {
  const runtime job({.cpus = 1});
  for (const bool isolated : {false, true, true, false})
    std::cout << submit<uses_of_process>({.isolated = isolated}).get();
  const auto uses =
      map<[](int) { return uses_of_process(); }>({.isolated = true}, std::array<int, 12>());
  std::cout << ' ' << std::ranges::max(uses);
}

// ThreadSanitizer does not see how OpenMP's library orders its threads.
[[gnu::no_sanitize("thread")]] std::string threads_seen() {
  int team = 0;
#pragma omp parallel reduction(+ : team)
  team += 1;
  cpu_set_t allowed;
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  return std::to_string(team) + ' ' + std::to_string(this_task::cpus()) + ' ' +
         std::to_string(CPU_COUNT(&allowed)) + '\n';
}

void threads() {
  {
    const runtime whole;
    std::cout << nodes().at(0).cpus << '\n';
  }
  const runtime job({.cpus = 3});
  for (const int cpus : {1, 3, 1})
    std::cout << submit<threads_seen>({.cpus = cpus}).get();
}

std::atomic<int> signals_had = 0;

/// Too large to be saved after every call.
struct solver {
  std::vector<double> field = std::vector<double>(100'000, 0.1);
  double residue = 0;

  [[gnu::no_sanitize("thread")]] double relax() {
    double sum = 0;
    double* const cells = field.data();
    const auto count = field.size();
#pragma omp parallel for reduction(+ : sum) schedule(dynamic, 100)
    for (std::size_t i = 0; i < count; ++i)
      sum += cells[i] *= 1 + 1e-3 * static_cast<double>(i % 7);
    return residue += sum;
  }
  double last() const { return residue; }
  int signal_itself() {
    std::signal(SIGSYS, [](int) { ++signals_had; });
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, &before);
    residue += ::getpid();
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    std::raise(SIGSYS);
    return signals_had;
  }
  void scribble() { residue += ::getpid(); }
};

void reductions() {
  const runtime job({.cpus = 2});
  const auto team = spawn<solver>({.cpus = 2});
  for (int round = 0; round < 3; ++round) {
    team.call<&solver::relax>();
    const double seen = team.call<&solver::relax>().get();
    testing::kill(team);
    std::cout << (team.call<&solver::last>().get() == seen);
  }
}

void own_signals() {
  const runtime job;
  const auto one = spawn<solver>();
  for (int round = 0; round < 3; ++round)
    std::cout << one.call<&solver::signal_itself>().get();
}

void slow_saves() {
  const runtime job;
  const auto one = spawn<solver>();
  while (!fs::exists(variable("STOP")))
    one.call<&solver::scribble>().get();
}

void own_libraries() {
  ERR_raise_data(ERR_LIB_USER, 42, "mine");
  const runtime job({.dashboard = variable("ADDRESS")});
  log(level::warn, "logged");
  for (int round = 0; round < 50; ++round)
    submit<where>().get();
  const char* text = nullptr;
  std::cout << ERR_GET_REASON(ERR_get_error_all(nullptr, nullptr, nullptr, &text, nullptr));
  std::cout << ' ' << text << ' ' << ERR_peek_error();
}

} // namespace

int main(int count, char** words) try {
  const std::map<std::string, void (*)()> programs{{"global_files", global_files},
                                                   {"global_folders", global_folders},
                                                   {"directories", directories},
                                                   {"lodgers", lodgers},
                                                   {"calls_at_end", calls_at_end},
                                                   {"shared_globals", shared_globals},
                                                   {"failing_start", failing_start},
                                                   {"endless_start", endless_start},
                                                   {"buffered_at_end", buffered_at_end},
                                                   {"many_writers", many_writers},
                                                   {"endless_destructors", endless_destructors},
                                                   {"unsynced_prints", unsynced_prints},
                                                   {"long_lines", long_lines},
                                                   {"endless_prints", endless_prints},
                                                   {"forks", forks},
                                                   {"forks_in_map", forks_in_map},
                                                   {"isolation", isolation},
                                                   {"threads", threads},
                                                   {"reductions", reductions},
                                                   {"own_signals", own_signals},
                                                   {"slow_saves", slow_saves},
                                                   {"own_libraries", own_libraries}};
  programs.at(count == 2 ? words[1] : "")();
} catch (const std::exception& problem) {
  std::cout << problem.what() << '\n';
  return 1;
}

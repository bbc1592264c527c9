// `up` and `down`, for the nodes on this host.
#include <csignal>
#include <fstream>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config/secret.hpp"
#include "core/arguments.hpp"
#include "core/text.hpp"
#include "node/daemon.hpp"
#include "survey.hpp"
#include "verbs.hpp"

namespace troupe::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto longest_join = 20s;
constexpr auto poll_pause = 10ms;

/// A node process that `up` has started. It is stopped again unless it is kept.
class started_node {
public:
  started_node(const config::cluster& cluster, const config::node& node)
      : name_(node.name), log_(directory_of(cluster, node) / "node.log") {
    std::error_code ignored;
    fs::create_directories(log_.parent_path(), ignored);
    const auto log = checked(::open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600),
                             "cannot open " + printable(log_.string()));
    log_start_ = ::lseek(log.get(), 0, SEEK_END);
    posix_spawn_file_actions_t files;
    ::posix_spawn_file_actions_init(&files);
    ::posix_spawn_file_actions_adddup2(&files, log.get(), STDOUT_FILENO);
    ::posix_spawn_file_actions_adddup2(&files, log.get(), STDERR_FILENO);
    ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    ::posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    sigset_t all;
    sigfillset(&all);
    ::posix_spawnattr_setsigdefault(&attributes, &all);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    std::vector<std::string> words{
        fs::read_symlink("/proc/self/exe"), "node", "--name", node.name, "--config", cluster.file};
    const auto arguments = pointers_to(words);
    const int problem =
        ::posix_spawn(&pid_, arguments[0], &files, &attributes, arguments.data(), environ);
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&files);
    if (problem != 0)
      throw error(fmt::format("cannot start node {}: {}", name_, errno_text(problem)));
  }

  started_node(const started_node&) = delete;
  started_node& operator=(const started_node&) = delete;

  ~started_node() {
    if (pid_ == 0)
      return;
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

  void keep() { pid_ = 0; }

  /// Throws with the node's last words if it has exited.
  void require_alive() {
    if (::waitpid(pid_, nullptr, WNOHANG) != pid_)
      return;
    pid_ = 0;
    std::ifstream log(log_);
    log.seekg(log_start_);
    std::string last = "see " + log_.string();
    for (std::string line; std::getline(log, line);)
      last = line.starts_with("troupe: ") ? line.substr(line.find(' ') + 1) : line;
    throw error(fmt::format("node {} did not start: {}", name_, last));
  }

private:
  std::string name_;
  fs::path log_;
  off_t log_start_ = 0;
  pid_t pid_ = 0;
};

/// Makes two `up`s of one cluster take turns.
descriptor take_turn(const config::cluster& cluster) {
  auto folder = checked(::open(cluster.state_dir.c_str(), O_RDONLY | O_CLOEXEC),
                        "cannot open " + printable(cluster.state_dir.string()));
  ::flock(folder.get(), LOCK_EX);
  return folder;
}

/// Waits for a node's process to end. False if it outlasts `patience`.
bool ends_within(const config::cluster& cluster, const config::node& each, int pid,
                 std::chrono::seconds patience) {
  const auto deadline = steady_clock::now() + patience;
  while (node::running_pid(cluster, each) == pid) {
    if (steady_clock::now() > deadline)
      return false;
    std::this_thread::sleep_for(poll_pause);
  }
  return true;
}

/// Gives how many were running.
std::size_t stop_nodes(const config::cluster& cluster, const std::vector<config::node>& nodes) {
  std::vector<std::pair<const config::node*, int>> running;
  for (const auto& each : nodes) {
    if (const auto pid = node::running_pid(cluster, each)) {
      if (::kill(*pid, SIGTERM) != 0 && errno != ESRCH)
        throw_errno(fmt::format("cannot stop node {} (process {})", each.name, *pid));
      ::kill(*pid, SIGCONT);
      running.emplace_back(&each, *pid);
    }
  }
  for (const auto& [each, pid] : running) {
    if (ends_within(cluster, *each, pid, 6s))
      continue;
    ::kill(pid, SIGKILL);
    if (!ends_within(cluster, *each, pid, 6s))
      throw error(
          fmt::format("node {} (process {}) does not end, even on SIGKILL", each->name, pid));
  }
  return running.size();
}

} // namespace

void up(const config::cluster& cluster) {
  make_secret(cluster);
  const net::dialler dialler(load_secret(cluster));
  const auto turn = take_turn(cluster);
  std::vector<const config::node*> missing;
  for (const auto& each : cluster.nodes) {
    const auto pid = node::running_pid(cluster, each);
    if (!pid && net::is_local(each.listen) && net::is_local(each.address)) {
      net::listen_on(each.listen); // Fails now, and plainly, if the port is in use.
      missing.push_back(&each);
    } else if (const auto report = ask_node(dialler, each); !report.status) {
      throw error(
          pid ? fmt::format("node {} is running as process {}, but does not answer at {}: {}; "
                            "`troupe down` stops it",
                            each.name, *pid, to_string(each.address), report.problem)
              : fmt::format("node {} ({}) is not on this host and does not answer: {}; run "
                            "`troupe node --name {}` there",
                            each.name, to_string(each.address), report.problem, each.name));
    }
  }
  std::deque<started_node> started;
  for (const auto* each : missing)
    started.emplace_back(cluster, *each);

  const auto deadline = steady_clock::now() + longest_join;
  for (const auto& each : cluster.nodes) {
    for (;; std::this_thread::sleep_for(poll_pause)) {
      for (auto& process : started)
        process.require_alive();
      const auto report = ask_node(dialler, each);
      if (report.status && report.status->joined)
        break;
      if (steady_clock::now() > deadline)
        throw error(fmt::format("node {} ({}) has not joined in {} s: {}", each.name,
                                to_string(each.address), longest_join.count(),
                                report.status ? "it cannot reach the head" : report.problem));
    }
  }
  for (auto& process : started)
    process.keep();
  fmt::print("cluster {} is up with {} ({} started)\n", cluster.name,
             counted(std::ssize(cluster.nodes), "node"), started.size());
}

void down(const config::cluster& cluster) {
  auto stopped = stop_nodes(cluster, cluster.nodes);
  // What still answers was started from another version of the config, or on another host.
  std::error_code ignored;
  const net::dialler dialler(fs::exists(secret_path(cluster), ignored) ? load_secret(cluster)
                                                                       : "none");
  const auto reports = survey(dialler, cluster);
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const auto& [status, problem, answered_as] = reports[i];
    const auto where = to_string(cluster.nodes[i].address);
    auto renamed = cluster.nodes[i];
    renamed.name = answered_as;
    if (!answered_as.empty() && stop_nodes(cluster, {renamed}) > 0)
      ++stopped;
    else if (status || !answered_as.empty())
      throw error(fmt::format("the node at {} still runs, as it was not started on this host from "
                              "this state_dir; stop it there",
                              where));
    else if (problem == net::secret_refused)
      fmt::print(stderr, "troupe: left alone the node at {}, which has another secret\n", where);
  }
  fmt::print("cluster {} is down ({} stopped)\n", cluster.name, stopped);
}

} // namespace troupe::cli

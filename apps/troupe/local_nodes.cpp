#include "local_nodes.hpp"

#include <csignal>
#include <fstream>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <troupe/errors.hpp>

#include "core/process.hpp"
#include "core/text.hpp"
#include "core/time.hpp"
#include "node/lock.hpp"

namespace troupe::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// Waits for a node's process to end. False if it outlasts `patience`.
bool ends_within(const config::cluster& cluster, const config::node& each, int pid,
                 std::chrono::seconds patience) {
  const auto deadline = steady_clock::now() + patience;
  while (node::running_pid(cluster, each) == pid) {
    if (steady_clock::now() > deadline)
      return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

} // namespace

started_node::started_node(const config::cluster& cluster, const config::node& node)
    : name_(node.name), log_(directory_of(cluster, node) / "node.log") {
  std::error_code ignored;
  fs::create_directories(log_.parent_path(), ignored);
  const auto log = checked(::open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600),
                           "cannot open " + printable(log_.string()));
  log_start_ = ::lseek(log.get(), 0, SEEK_END);
  const auto program = fs::read_symlink("/proc/self/exe");
  process_plan plan{program,
                    {program, "node", "--name", node.name, "--config", cluster.file},
                    {{log.get(), STDOUT_FILENO}, {log.get(), STDERR_FILENO}}};
  if (cluster.secret.empty())
    plan.words.insert(plan.words.end(), {"--secret-file", cluster.secret_file});
  plan.has = process_plan::apart::session;
  pid_ = start_process(std::move(plan), "cannot start node " + name_);
}

started_node::~started_node() {
  if (pid_ == 0)
    return;
  ::kill(pid_, SIGKILL);
  await_process(pid_);
}

void started_node::require_alive() {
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

std::vector<config::node> running_nodes(const config::cluster& cluster) {
  std::vector<config::node> found;
  std::error_code missing;
  for (const auto& each : fs::directory_iterator(cluster.state_dir / "nodes", missing))
    if (const config::node one{.name = each.path().filename()}; node::running_pid(cluster, one))
      found.push_back(one);
  return found;
}

std::optional<std::string> why_foreign(const config::cluster& cluster, const config::node& node) {
  const auto other = node::started_from(cluster, node);
  if (std::error_code ignored; !node::running_pid(cluster, node) || !fs::exists(other, ignored) ||
                               fs::equivalent(other, cluster.file, ignored))
    return std::nullopt;
  return fmt::format("node {} of {} runs from {}; each cluster needs a state_dir of its own",
                     node.name, printable(other.string()), printable(cluster.state_dir.string()));
}

std::size_t stop_nodes(const config::cluster& cluster, const std::vector<config::node>& nodes) {
  std::vector<std::pair<const config::node*, int>> running;
  for (const auto& each : nodes) {
    if (const auto pid = node::running_pid(cluster, each)) {
      // SIGTERM alone may start a drain, and SIGINT alone may be ignored.
      if ((::kill(*pid, SIGINT) != 0 || ::kill(*pid, SIGTERM) != 0) && errno != ESRCH)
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

} // namespace troupe::cli

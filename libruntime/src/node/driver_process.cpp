#include "node/driver_process.hpp"

#include <csignal>

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

namespace troupe::node {

driver_process::driver_process(process_plan plan, const program_files& program) {
  const std::string trouble = "could not be started";
  std::array<descriptor, 2> theirs;
  for (std::size_t i = 0; i < pipes_.size(); ++i) {
    std::tie(pipes_.at(i), theirs.at(i)) = make_pipe(trouble);
    plan.inherited.emplace_back(theirs.at(i).get(), static_cast<int>(i) + STDOUT_FILENO);
  }
  const auto libraries = aim_at(plan, program);
  pid_ = start_process(std::move(plan), trouble);
}

driver_process::~driver_process() {
  if (pid_ == 0)
    return;
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);
  await_process(pid_);
}

bool driver_process::has_ended() const {
  siginfo_t info{};
  return ::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

std::size_t driver_process::read_output(int wait_ms) {
  std::array<pollfd, 2> ready{{{pipes_[0].get(), POLLIN, 0}, {pipes_[1].get(), POLLIN, 0}}};
  ::poll(ready.data(), ready.size(), wait_ms);
  std::size_t total = 0;
  for (std::size_t i = 0; i < ready.size(); ++i) {
    if (ready.at(i).revents == 0)
      continue;
    std::array<char, 64 * limits::kib> chunk{};
    const auto count = static_cast<std::size_t>(
        std::max<ssize_t>(::read(ready.at(i).fd, chunk.data(), chunk.size()), 0));
    if (count == 0)
      pipes_.at(i) = {};
    unsent_.at(i).append(chunk.data(), count);
    total += count;
  }
  return total;
}

void driver_process::watch(instant deadline, const std::string& node, driver_report& report) {
  const std::array before{unsent_[0].size(), unsent_[1].size()};
  bool is_over = false;
  for (std::size_t total = 0; !is_over && total < limits::mib && steady_clock::now() < deadline;) {
    const bool had_ended = has_ended();
    // What it has started ends with it, and so stops printing.
    if (had_ended)
      ::kill(-pid_, SIGKILL);
    const auto count = read_output(had_ended ? 0 : 10);
    total += count;
    is_over = had_ended && count == 0;
  }
  for (std::size_t i = 0; i < unsent_.size(); ++i) {
    auto& text = unsent_.at(i);
    // A line that is still growing waits for its end.
    const bool waits = !is_over && text.size() > before.at(i) && text.size() < limits::mib;
    if (const auto length = waits ? text.rfind('\n') + 1 : text.size(); length > 0) {
      report.output.push_back(
          {wall_clock_ns(), node, static_cast<int>(i) + STDOUT_FILENO, text.substr(0, length)});
      text.erase(0, length);
    }
  }
  if (!is_over)
    return;
  const int status = await_process(std::exchange(pid_, 0));
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
    report.loss = describe_exit(status);
  else
    report.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

} // namespace troupe::node

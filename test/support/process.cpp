#include "support/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "core/arguments.hpp"
#include "support/checks.hpp"

namespace test {

process::process(std::vector<std::string> words, const variables& extra) {
  if (words[0].find('/') == std::string::npos)
    words[0] = PROGRAMS "/" + words[0];
  std::vector<std::string> settings;
  for (const auto& [name, text] : extra)
    settings.emplace_back(name).append("=").append(text);
  for (char** each = environ; *each != nullptr; ++each)
    if (const std::string line = *each;
        !line.starts_with("TROUPE_") && !extra.contains(line.substr(0, line.find('='))))
      settings.push_back(line);
  const auto arguments = troupe::pointers_to(words);
  const auto environment = troupe::pointers_to(settings);
  const auto out_path = files_ / "out";
  const auto err_path = files_ / "err";
  pid_ = ::fork();
  if (pid_ < 0)
    throw std::runtime_error("cannot fork");
  if (pid_ > 0)
    return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(::open(out_path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDOUT_FILENO);
  ::dup2(::open(err_path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDERR_FILENO);
  ::execve(arguments[0], arguments.data(), environment.data());
  ::_exit(127);
}

process::~process() {
  if (reaped_)
    return;
  signal(SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void process::signal(int number) const {
  if (reaped_)
    return;
  ::kill(pid_, number);
  // Its other threads run on until the one that gets the signal has had a turn.
  if (siginfo_t info{}; number == SIGSTOP)
    ::waitid(P_PID, static_cast<id_t>(pid_), &info, WSTOPPED | WEXITED | WNOWAIT);
}

finished process::wait() {
  int status = 0;
  ::waitpid(pid_, &status, 0);
  reaped_ = true;
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), out(), err()};
}

bool is_alive(int pid) {
  const auto line = read_file("/proc/" + std::to_string(pid) + "/stat");
  const auto name_end = line.rfind(") ");
  return name_end != std::string::npos && line[name_end + 2] != 'Z';
}

bool all_end(const std::vector<int>& pids) {
  return eventually([&] { return std::none_of(pids.begin(), pids.end(), is_alive); });
}

std::vector<int> children_of(int pid) {
  std::vector<int> found;
  for (const auto& each : std::filesystem::directory_iterator("/proc")) {
    const auto line = read_file(each.path() / "stat");
    const auto name_end = line.rfind(") ");
    if (name_end != std::string::npos && std::stoi(line.substr(name_end + 4)) == pid)
      found.push_back(std::stoi(line));
  }
  return found;
}

void cap_files(int pid, std::uint64_t bytes) {
  const rlimit limit{bytes, RLIM_INFINITY};
  BOOST_REQUIRE_EQUAL(::prlimit(pid, RLIMIT_FSIZE, &limit, nullptr), 0);
}

} // namespace test

#include "node/restart.hpp"

#include <fstream>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "core/arguments.hpp"
#include "core/text.hpp"
#include "core/thread_pool.hpp"

namespace troupe::node {

void restart_process(const variable_map& variables) {
  std::vector<std::string> words;
  std::ifstream command("/proc/self/cmdline");
  for (std::string word; std::getline(command, word, '\0');)
    words.push_back(word);
  auto settings = assignments_of(variables);
  ::execve("/proc/self/exe", pointers_to(words).data(), pointers_to(settings).data());
  ::_exit(1);
}

void reap_earlier_children() {
  if (siginfo_t any{}; ::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) != 0)
    return;
  std::vector<int> children;
  std::error_code ignored;
  for (const auto& each : std::filesystem::directory_iterator("/proc", ignored)) {
    const auto pid = parse_count(each.path().filename().native(), INT_MAX);
    if (pid && ::waitpid(*pid, nullptr, WNOHANG) == 0)
      children.push_back(*pid);
  }
  const signals_blocked quiet;
  std::thread([children] { std::ranges::for_each(children, await_process); }).detach();
}

} // namespace troupe::node

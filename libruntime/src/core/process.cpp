#include "core/process.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/arguments.hpp"
#include "core/descriptor.hpp"
#include "core/shortage.hpp"
#include "core/text.hpp"

namespace troupe {

variable_map own_environment() {
  variable_map all;
  for (char** each = environ; each != nullptr && *each != nullptr; ++each)
    if (const char* sign = std::strchr(*each, '='))
      all.emplace(std::string_view(*each, sign), sign + 1);
  return all;
}

int start_process(process_plan plan, const std::string& trouble) {
  const int past_last =
      std::max(plan.inherited.empty() ? 0 : plan.inherited.back().second, STDERR_FILENO) + 1;
  // Moved out of the way first, as one's source may be another's target.
  std::vector<descriptor> moved;
  moved.reserve(plan.inherited.size());
  for (const auto& [ours, theirs] : plan.inherited)
    moved.push_back(checked(::fcntl(ours, F_DUPFD_CLOEXEC, past_last), trouble));
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (std::size_t i = 0; i < moved.size(); ++i)
    ::posix_spawn_file_actions_adddup2(&files, moved[i].get(), plan.inherited[i].second);
  if (!plan.folder.empty())
    ::posix_spawn_file_actions_addchdir_np(&files, plan.folder.c_str());
  ::posix_spawn_file_actions_addclosefrom_np(&files, past_last);

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  const int own = plan.has == process_plan::apart::group     ? POSIX_SPAWN_SETPGROUP
                  : plan.has == process_plan::apart::session ? POSIX_SPAWN_SETSID
                                                             : 0;
  ::posix_spawnattr_setflags(
      &attributes, static_cast<short>(own | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));

  auto variables = assignments_of(plan.variables);
  pid_t pid = 0;
  const int problem = ::posix_spawnp(&pid, plan.executable.c_str(), &files, &attributes,
                                     pointers_to(plan.words).data(), pointers_to(variables).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (problem != 0)
    throw_refusal(trouble + " from " + printable(plan.executable.string()), problem);
  return pid;
}

void make_room_for_descriptors(int recent) {
  constexpr rlim_t margin = 64;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
      static_cast<rlim_t>(recent) + margin > limit.rlim_cur) {
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
}

int await_process(int pid) {
  int status = 0;
  while (::waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

std::string describe_exit(int status) {
  return WIFSIGNALED(status) ? "was killed by " + signal_name(WTERMSIG(status))
                             : "exited with status " + std::to_string(WEXITSTATUS(status));
}

} // namespace troupe

#include "core/shortage.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include <fmt/core.h>
#include <sys/resource.h>

#include "core/text.hpp"

namespace troupe {
namespace {

constinit thread_local bool threads_are_vital = false;

/// Such as "ulimit -n is 1024".
std::string ulimit(char flag, decltype(RLIMIT_AS) resource, rlim_t unit = 1) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(resource, &limit);
  return fmt::format("ulimit -{} is {}", flag,
                     limit.rlim_cur == RLIM_INFINITY ? "unlimited"
                                                     : std::to_string(limit.rlim_cur / unit));
}

std::string limit_behind(int code) {
  switch (code) {
  case EMFILE:
    return ulimit('n', RLIMIT_NOFILE);
  case ENFILE:
    return "see the sysctl fs.file-max";
  case EAGAIN:
    return ulimit('u', RLIMIT_NPROC) + ", " + ulimit('v', RLIMIT_AS, 1024) +
           ", and a cgroup may have a pids.max";
  case ENOMEM:
    return ulimit('v', RLIMIT_AS, 1024);
  default:
    return {};
  }
}

} // namespace

std::string describe_refusal(int code) {
  const auto limit = limit_behind(code);
  return errno_text(code) + (limit.empty() ? "" : " (" + limit + ')');
}

void throw_refusal(const std::string& what, int code) {
  const auto text = what + ": " + describe_refusal(code);
  if (code == ENOSPC || code == EDQUOT || !limit_behind(code).empty())
    throw shortage(text);
  throw error(text);
}

void require_threads(int count) try {
  std::mutex gate;
  std::vector<std::jthread> all;
  const std::lock_guard closed(gate);
  while (std::ssize(all) < count)
    all.emplace_back([&] { const std::lock_guard passed(gate); });
} catch (const std::system_error& problem) {
  throw_refusal("cannot start a thread", problem.code().value());
}

vital_threads::vital_threads(int count) {
  require_threads(count);
  threads_are_vital = true;
}

vital_threads::~vital_threads() { threads_are_vital = false; }

void vital_threads::note_refusal(int code) {
  if (threads_are_vital)
    fatal_shortage("cannot start a thread", code);
}

void fatal_shortage(const char* what, int code) noexcept {
  std::fprintf(stderr, "troupe: %s: %s\n", what, describe_refusal(code).c_str());
  std::abort();
}

} // namespace troupe

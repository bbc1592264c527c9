#include "worker/directory.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace troupe::worker {
namespace {

/// Zero unless this process confines them. A child that it forks does not.
std::atomic<pid_t> confining = 0;
int job_directory = -1;
std::atomic<bool> any_moved = false;

int open_present_directory() { return ::open(".", O_PATH | O_CLOEXEC); }

void part_from_other_threads() {
  [[maybe_unused]] thread_local const int parted = ::unshare(CLONE_FS);
}

template <class Target> int change_directory(long system_call, Target target) {
  const bool confined = confining != 0 && confining == ::getpid();
  if (confined) {
    any_moved = true;
    part_from_other_threads();
  }
  if (::syscall(system_call, target) != 0)
    return -1;
  if (confined && current_context != nullptr)
    current_context->directory = descriptor(open_present_directory());
  return 0;
}

} // namespace

void confine_directories() {
  job_directory = open_present_directory();
  confining = ::getpid();
}

void enter_directory_of(const context* running) {
  if (running == nullptr || confining.load(std::memory_order_relaxed) == 0)
    return;
  // At once, so that the threads which this one starts, as OpenMP's, go where it goes.
  part_from_other_threads();
  if (any_moved.load(std::memory_order_relaxed))
    ::syscall(SYS_fchdir, running->directory ? running->directory.get() : job_directory);
}

} // namespace troupe::worker

// Weak, so that a program may have its own.
extern "C" {

[[gnu::weak]] int chdir(const char* path) noexcept {
  return troupe::worker::change_directory(SYS_chdir, path);
}

[[gnu::weak]] int fchdir(int directory) noexcept {
  return troupe::worker::change_directory(SYS_fchdir, directory);
}
}

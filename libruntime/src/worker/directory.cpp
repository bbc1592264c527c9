#include "worker/directory.hpp"

#include <filesystem>

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "worker/directory_turns.hpp"

namespace troupe::worker {
namespace {

/// Zero until a worker takes work. A child of `vfork` sees its parent's.
std::atomic<int> worker_process = 0;
bool is_confined = false;
int job_directory = -1;
std::atomic<bool> any_moved = false;

int open_present_directory() { return ::open(".", O_PATH | O_CLOEXEC); }

bool is_in_job_directory() {
  struct stat here {};
  struct stat job {};
  return ::stat(".", &here) == 0 && ::fstat(job_directory, &job) == 0 &&
         here.st_dev == job.st_dev && here.st_ino == job.st_ino;
}

void go_to_directory_of(const context* running) {
  if (any_moved.load(std::memory_order_relaxed))
    ::syscall(SYS_fchdir,
              running != nullptr && running->directory ? running->directory.get() : job_directory);
}

/// Null where each thread can have a directory of its own.
directory_turns* turns = nullptr;

void part_from_other_threads() {
  [[maybe_unused]] thread_local const int parted = ::unshare(CLONE_FS);
}

template <class Target> int change_directory(long system_call, Target target) {
  const bool is_working = worker_process != 0 && worker_process == ::getpid();
  auto* const running = is_working ? current_context : nullptr;
  if (is_working && is_confined) {
    any_moved = true;
    if (turns == nullptr)
      part_from_other_threads();
    else if (running != nullptr)
      turns->take(running);
  }
  if (::syscall(system_call, target) != 0)
    return -1;
  if (running != nullptr) {
    const bool is_away = !is_in_job_directory();
    std::error_code removed;
    running->directory = descriptor(is_away ? open_present_directory() : -1);
    running->directory_path = is_away ? std::filesystem::current_path(removed) : "";
    running->has_moved = true;
  }
  return 0;
}

} // namespace

void note_job_directory(bool confines) {
  job_directory = open_present_directory();
  is_confined = confines;
  if (confines && ::unshare(CLONE_FS) != 0)
    turns = new directory_turns(go_to_directory_of);
  worker_process = ::getpid();
}

void enter_directory_of(const context* running) {
  if (worker_process.load(std::memory_order_acquire) == 0 || !is_confined)
    return;
  if (turns != nullptr)
    return running == nullptr ? turns->give_up()
                              : turns->take(running->directory ? running : nullptr);
  if (running == nullptr)
    return;
  // At once, so that the threads which this one starts, as OpenMP's, go where it goes.
  part_from_other_threads();
  go_to_directory_of(running);
}

bool takes_turns_with_directory() { return turns != nullptr; }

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

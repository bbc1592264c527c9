#include "worker/initialisers.hpp"

#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <vector>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/descriptor.hpp"
#include "protocol/driver_setup.hpp"
#include "protocol/worker_setup.hpp"
#include "worker/interpose.hpp"

namespace troupe::worker {
namespace {

struct spared_file {
  descriptor scratch;
  /// Opened only to be found again.
  descriptor real;
  /// It is a `FILE`, which has no way to say where each process is to write.
  bool is_stream;
  /// The program's own descriptor for the scratch file.
  int number = -1;
};

// These may be used before any initialiser of this file could have run.
constinit std::atomic<bool> ended = false;
constinit std::mutex mutex;
constinit std::vector<spared_file>* spared_files = nullptr;

int next_openat(int folder, const char* path, int flags, mode_t mode) {
  return next_function<next_openat, int (*)(int, const char*, int, ...)>("openat")(folder, path,
                                                                                   flags, mode);
}

int number_of(int file) { return file; }
int number_of(std::FILE* file) { return file != nullptr ? ::fileno(file) : -1; }

/// Gives `open(path)`, or that of a scratch file if the path's own must be spared.
template <class Open> auto spare(bool truncates, int folder, const char* path, Open open) {
  struct stat about {};
  if (!truncates || ended || path == nullptr ||
      (std::getenv(protocol::worker_variable) == nullptr &&
       std::getenv(protocol::driver_variable) == nullptr) ||
      ::fstatat(folder, path, &about, 0) != 0 || !S_ISREG(about.st_mode))
    return open(path);
  spared_file made{descriptor(::memfd_create("troupe-scratch", MFD_CLOEXEC)),
                   descriptor(next_openat(folder, path, O_WRONLY | O_CLOEXEC, 0)),
                   std::is_pointer_v<decltype(open(path))>};
  // What cannot be written cannot be truncated, and the program is to hear why.
  if (!made.real)
    return open(path);
  const auto opened = open(path_of_descriptor(made.scratch.get()).c_str());
  made.number = number_of(opened);
  const std::lock_guard lock(mutex);
  if (spared_files == nullptr)
    spared_files = new std::vector<spared_file>;
  spared_files->push_back(std::move(made));
  return opened;
}

bool is_same_file(int one, int other) {
  struct stat first {};
  struct stat second {};
  return ::fstat(one, &first) == 0 && ::fstat(other, &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/// Points the program's descriptor at the real file: at the same offset if it is open for reading
/// too, and otherwise at the end.
void put_in_place(const spared_file& spared) {
  const int flags = ::fcntl(spared.number, F_GETFL);
  const bool only_writes = (flags & O_ACCMODE) == O_WRONLY;
  const descriptor real(next_openat(AT_FDCWD, path_of_descriptor(spared.real.get()).c_str(),
                                    (flags & (O_ACCMODE | O_APPEND | O_SYNC)) | O_CLOEXEC |
                                        (only_writes && spared.is_stream ? O_APPEND : 0),
                                    0));
  only_writes ? ::lseek(real.get(), 0, SEEK_END)
              : ::lseek(real.get(), ::lseek(spared.number, 0, SEEK_CUR), SEEK_SET);
  ::dup3(real.get(), spared.number, ::fcntl(spared.number, F_GETFD) != 0 ? O_CLOEXEC : 0);
}

mode_t mode_in(int flags, std::va_list rest) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

bool mode_truncates(const char* mode) {
  return mode[0] == 'w' && std::strchr(mode, 'x') == nullptr;
}

int open_sparing(int folder, const char* path, int flags, mode_t mode) {
  return spare((flags & (O_TRUNC | O_EXCL)) == O_TRUNC, folder, path, [&](const char* chosen) {
    return next_openat(folder, chosen, chosen == path ? flags : flags & ~O_NOFOLLOW, mode);
  });
}

} // namespace

void end_initialisers() {
  const std::lock_guard lock(mutex);
  ended = true;
  if (spared_files == nullptr)
    return;
  std::fflush(nullptr);
  for (const auto& each : *spared_files)
    if (is_same_file(each.number, each.scratch.get()))
      put_in_place(each);
  delete std::exchange(spared_files, nullptr);
}

// They have the C library's names only for the linker, as its headers may define those inline. They
// are weak, so that a program may have its own.
extern "C" {

[[gnu::weak]] int troupe_open(const char* path, int flags, ...) asm("open");
[[gnu::weak]] int troupe_openat(int folder, const char* path, int flags, ...) asm("openat");
[[gnu::weak]] int troupe_creat(const char* path, mode_t mode) asm("creat");
[[gnu::weak]] std::FILE* troupe_fopen(const char* path, const char* mode) asm("fopen");
[[gnu::weak]] std::FILE* troupe_freopen(const char* path, const char* mode,
                                        std::FILE* stream) asm("freopen");

int troupe_open(const char* path, int flags, ...) {
  std::va_list rest;
  va_start(rest, flags);
  const auto mode = mode_in(flags, rest);
  va_end(rest);
  return open_sparing(AT_FDCWD, path, flags, mode);
}

int troupe_openat(int folder, const char* path, int flags, ...) {
  std::va_list rest;
  va_start(rest, flags);
  const auto mode = mode_in(flags, rest);
  va_end(rest);
  return open_sparing(folder, path, flags, mode);
}

int troupe_creat(const char* path, mode_t mode) {
  return open_sparing(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode);
}

std::FILE* troupe_fopen(const char* path, const char* mode) {
  auto* const function = next_function<troupe_fopen>("fopen");
  return spare(mode_truncates(mode), AT_FDCWD, path,
               [&](const char* chosen) { return function(chosen, mode); });
}

std::FILE* troupe_freopen(const char* path, const char* mode, std::FILE* stream) {
  auto* const function = next_function<troupe_freopen>("freopen");
  return spare(mode_truncates(mode), AT_FDCWD, path,
               [&](const char* chosen) { return function(chosen, mode, stream); });
}

// On a 64-bit system these are the same functions.
[[gnu::weak, gnu::alias("open")]] decltype(troupe_open) troupe_open64 asm("open64");
[[gnu::weak, gnu::alias("openat")]] decltype(troupe_openat) troupe_openat64 asm("openat64");
[[gnu::weak, gnu::alias("creat")]] decltype(troupe_creat) troupe_creat64 asm("creat64");
[[gnu::weak, gnu::alias("fopen")]] decltype(troupe_fopen) troupe_fopen64 asm("fopen64");
[[gnu::weak, gnu::alias("freopen")]] decltype(troupe_freopen) troupe_freopen64 asm("freopen64");
}

} // namespace troupe::worker

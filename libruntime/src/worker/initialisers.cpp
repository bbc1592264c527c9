#include "worker/initialisers.hpp"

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
#include "worker/appending.hpp"
#include "worker/global_phase.hpp"
#include "worker/interpose.hpp"
#include "worker/removals.hpp"

namespace troupe::worker {
namespace {

/// What an opening does to a file that is missing, or to one that exists.
enum class opening : std::uint8_t { finds, creates, truncates };

struct spared_file {
  descriptor scratch;
  /// Opened only to be found again.
  descriptor real;
  /// The program's own descriptor for the scratch file.
  int number = -1;
};

// These may be used before any initialiser of this file could have run.
constinit std::mutex mutex;
constinit std::vector<spared_file>* spared_files = nullptr;

int next_openat(int folder, const char* path, int flags, mode_t mode) {
  return next_function<next_openat, int (*)(int, const char*, int, ...)>("openat")(folder, path,
                                                                                   flags, mode);
}

int number_of(int file) { return file; }
int number_of(std::FILE* file) { return file != nullptr ? ::fileno(file) : -1; }

/// Gives `open(path)`, or that of a scratch file if the path's own must be spared.
template <class Open> auto spare(opening how, int folder, const char* path, Open open) {
  if (how == opening::finds || path == nullptr || !runs_code_of_globals())
    return open(path);
  struct stat about {};
  const bool is_new = ::fstatat(folder, path, &about, 0) != 0;
  const bool seemed_removed = !is_new && undo_removal(about);
  if (is_new || !repeats_initialisers() || !S_ISREG(about.st_mode) ||
      (how == opening::creates && !seemed_removed) || is_own(folder, path, about)) {
    const auto opened = open(path);
    note_opened(number_of(opened), path, is_new);
    return opened;
  }
  spared_file made{descriptor(::memfd_create("troupe-scratch", MFD_CLOEXEC)),
                   descriptor(next_openat(folder, path, O_WRONLY | O_CLOEXEC, 0))};
  // What cannot be written cannot be truncated, and the program is to hear why.
  if (!made.real)
    return open(path);
  note_opened(made.real.get(), path, false);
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
                                    (flags & (O_ACCMODE | O_APPEND | O_SYNC)) | O_CLOEXEC, 0));
  only_writes ? ::lseek(real.get(), 0, SEEK_END)
              : ::lseek(real.get(), ::lseek(spared.number, 0, SEEK_CUR), SEEK_SET);
  ::dup3(real.get(), spared.number, ::fcntl(spared.number, F_GETFD) != 0 ? O_CLOEXEC : 0);
}

mode_t mode_in(int flags, std::va_list rest) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

int open_sparing(int folder, const char* path, int flags, mode_t mode) {
  const auto how = (flags & (O_TRUNC | O_EXCL)) == O_TRUNC ? opening::truncates
                   : (flags & O_CREAT) != 0                ? opening::creates
                                                           : opening::finds;
  const int opened = spare(how, folder, path, [&](const char* chosen) {
    return next_openat(folder, chosen, chosen == path ? flags : flags & ~(O_NOFOLLOW | O_EXCL),
                       mode);
  });
  forget_appending(opened);
  return opened;
}

template <class Open> std::FILE* open_stream(const char* path, const char* mode, Open open) {
  const auto how = mode[0] == 'r'                                        ? opening::finds
                   : mode[0] == 'w' && std::strchr(mode, 'x') == nullptr ? opening::truncates
                                                                         : opening::creates;
  auto* const opened = spare(how, AT_FDCWD, path, [&](const char* chosen) {
    if (chosen == path)
      return open(path, mode);
    std::string shared(mode);
    std::erase(shared, 'x');
    return open(chosen, shared.c_str());
  });
  forget_appending(number_of(opened));
  if (phase_of_globals == global_phase::constructing && how == opening::truncates &&
      std::strchr(mode, '+') == nullptr)
    append_until_seek(number_of(opened));
  return opened;
}

} // namespace

void end_initialisers() {
  // It runs after the destructors of the statics that tasks make, and before those of the globals.
  if (repeats_initialisers())
    std::atexit([] { phase_of_globals = global_phase::destroying; });
  const std::lock_guard lock(mutex);
  phase_of_globals = global_phase::running;
  end_own_start();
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
  return open_stream(path, mode, function);
}

std::FILE* troupe_freopen(const char* path, const char* mode, std::FILE* stream) {
  auto* const function = next_function<troupe_freopen>("freopen");
  return open_stream(path, mode, [&](const char* chosen, const char* how) {
    return function(chosen, how, stream);
  });
}

// On a 64-bit system these are the same functions.
[[gnu::weak, gnu::alias("open")]] decltype(troupe_open) troupe_open64 asm("open64");
[[gnu::weak, gnu::alias("openat")]] decltype(troupe_openat) troupe_openat64 asm("openat64");
[[gnu::weak, gnu::alias("creat")]] decltype(troupe_creat) troupe_creat64 asm("creat64");
[[gnu::weak, gnu::alias("fopen")]] decltype(troupe_fopen) troupe_fopen64 asm("fopen64");
[[gnu::weak, gnu::alias("freopen")]] decltype(troupe_freopen) troupe_freopen64 asm("freopen64");
}

} // namespace troupe::worker

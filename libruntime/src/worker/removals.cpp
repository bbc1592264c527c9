#include "worker/removals.hpp"

#include <cerrno>
#include <filesystem>
#include <mutex>
#include <set>
#include <utility>

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/descriptor.hpp"
#include "worker/global_phase.hpp"
#include "worker/interpose.hpp"

namespace troupe::worker {
namespace {

/// It may be used before any initialiser of this file has run, and after any destructor.
class file_set {
public:
  void add(const struct stat& file) {
    const std::lock_guard lock(mutex_);
    if (all_ == nullptr)
      all_ = new std::set<std::pair<dev_t, ino_t>>;
    all_->emplace(file.st_dev, file.st_ino);
  }
  bool has(const struct stat& file) {
    const std::lock_guard lock(mutex_);
    return all_ != nullptr && all_->contains({file.st_dev, file.st_ino});
  }
  /// False if it was not there.
  bool drop(const struct stat& file) {
    const std::lock_guard lock(mutex_);
    return all_ != nullptr && all_->erase({file.st_dev, file.st_ino}) > 0;
  }
  void clear() {
    const std::lock_guard lock(mutex_);
    delete std::exchange(all_, nullptr);
  }

private:
  std::mutex mutex_;
  std::set<std::pair<dev_t, ino_t>>* all_ = nullptr;
};

/// What the constructors, or else the destructors, have made. Once a worker has started, others may
/// be using it, unless it is `unique`.
constinit file_set made;
constinit file_set unique;
/// What the constructors have opened for writing, and so belongs to the globals of every process.
constinit file_set common;
constinit file_set removed;

bool lies_in_own_folder(int folder, const char* path) {
  constexpr int flags = O_PATH | O_CLOEXEC;
  descriptor at(::openat(folder, (std::filesystem::path(path).parent_path() / ".").c_str(), flags));
  struct stat below {};
  for (struct stat about{}; ::fstat(at.get(), &about) == 0; below = about) {
    if (made.has(about) || unique.has(about))
      return true;
    if (about.st_dev == below.st_dev && about.st_ino == below.st_ino)
      break;
    at = descriptor(::openat(at.get(), "..", flags));
  }
  return false;
}

enum class change : std::uint8_t { removes, renames, truncates };

/// Links and sockets are not spared, as they could not be made again in the same place.
bool spares(change how, int folder, const char* path) {
  struct stat about {};
  if (!runs_code_of_globals() || ::fstatat(folder, path, &about, AT_SYMLINK_NOFOLLOW) != 0 ||
      !(S_ISREG(about.st_mode) || S_ISDIR(about.st_mode)))
    return false;
  // A destructor may give its final name to a file that this worker's tasks have written.
  if (how == change::renames && phase_of_globals == global_phase::destroying &&
      S_ISREG(about.st_mode) && !common.has(about))
    return false;
  if (is_own(folder, path, about)) {
    // Its number may go to another file.
    if (how == change::removes)
      for (auto* each : {&made, &unique})
        each->drop(about);
    return false;
  }
  if (how != change::truncates)
    removed.add(about);
  return true;
}

bool names_this_process(std::string_view path) {
  return path.find(std::to_string(::getpid())) != std::string_view::npos;
}

int make_folder(int folder, const char* path, mode_t mode) {
  const auto result = static_cast<int>(::syscall(SYS_mkdirat, folder, path, mode));
  const int problem = errno;
  if (struct stat about{}; runs_code_of_globals() && ::fstatat(folder, path, &about, 0) == 0) {
    if (result == 0)
      (names_this_process(path) ? unique : made).add(about);
    else if (problem == EEXIST && undo_removal(about))
      return 0;
  }
  errno = problem;
  return result;
}

int made_temporary(int file) {
  if (struct stat about{}; runs_code_of_globals() && file >= 0 && ::fstat(file, &about) == 0)
    unique.add(about);
  return file;
}

int look_up(int folder, const char* path, struct stat* about, int flags) {
  const int result = ::fstatat(folder, path, about, flags);
  if (result != 0 || !runs_code_of_globals() || !removed.has(*about))
    return result;
  errno = ENOENT;
  return -1;
}

} // namespace

void note_opened(int file, const char* path, bool is_new) {
  struct stat about {};
  if (file < 0 || ::fstat(file, &about) != 0)
    return;
  const bool is_unique = names_this_process(path);
  if (is_new)
    (is_unique ? unique : made).add(about);
  if (!is_unique && phase_of_globals == global_phase::constructing)
    common.add(about);
}

bool is_own(int folder, const char* path, const struct stat& file) {
  return made.has(file) || unique.has(file) || lies_in_own_folder(folder, path);
}

bool undo_removal(const struct stat& file) { return removed.drop(file); }

void end_own_start() {
  made.clear();
  removed.clear();
}

// They have the C library's names only for the linker, and are weak, as in initialisers.cpp.
extern "C" {

[[gnu::weak]] int troupe_remove(const char* path) asm("remove");
[[gnu::weak]] int troupe_unlink(const char* path) asm("unlink");
[[gnu::weak]] int troupe_rmdir(const char* path) asm("rmdir");
[[gnu::weak]] int troupe_unlinkat(int folder, const char* path, int flags) asm("unlinkat");
[[gnu::weak]] int troupe_truncate(const char* path, off_t size) asm("truncate");
[[gnu::weak]] int troupe_rename(const char* from, const char* to) asm("rename");
[[gnu::weak]] int troupe_renameat(int folder, const char* from, int other,
                                  const char* to) asm("renameat");
[[gnu::weak]] int troupe_mkdir(const char* path, mode_t mode) asm("mkdir");
[[gnu::weak]] int troupe_mkdirat(int folder, const char* path, mode_t mode) asm("mkdirat");
[[gnu::weak]] int troupe_stat(const char* path, struct stat* about) asm("stat");
[[gnu::weak]] int troupe_lstat(const char* path, struct stat* about) asm("lstat");
[[gnu::weak]] dirent* troupe_readdir(DIR* folder) asm("readdir");
[[gnu::weak]] char* troupe_mkdtemp(char* pattern) asm("mkdtemp");
[[gnu::weak]] int troupe_mkostemps(char* pattern, int suffix, int flags) asm("mkostemps");
[[gnu::weak]] int troupe_mkostemp(char* pattern, int flags) asm("mkostemp");
[[gnu::weak]] int troupe_mkstemps(char* pattern, int suffix) asm("mkstemps");
[[gnu::weak]] int troupe_mkstemp(char* pattern) asm("mkstemp");

int troupe_remove(const char* path) {
  return spares(change::removes, AT_FDCWD, path) ? 0 : next_function<troupe_remove>("remove")(path);
}
int troupe_unlink(const char* path) { return troupe_unlinkat(AT_FDCWD, path, 0); }
int troupe_rmdir(const char* path) { return troupe_unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }
int troupe_unlinkat(int folder, const char* path, int flags) {
  return spares(change::removes, folder, path)
             ? 0
             : next_function<troupe_unlinkat>("unlinkat")(folder, path, flags);
}

int troupe_truncate(const char* path, off_t size) {
  return spares(change::truncates, AT_FDCWD, path)
             ? 0
             : next_function<troupe_truncate>("truncate")(path, size);
}

int troupe_rename(const char* from, const char* to) {
  return troupe_renameat(AT_FDCWD, from, AT_FDCWD, to);
}
int troupe_renameat(int folder, const char* from, int other, const char* to) {
  return spares(change::renames, folder, from)
             ? 0
             : next_function<troupe_renameat>("renameat")(folder, from, other, to);
}

// A sanitizer calls it as it starts, before the C library has, and before it can check anything.
__attribute__((no_sanitize("address", "thread", "undefined"))) int troupe_mkdir(const char* path,
                                                                                mode_t mode) {
  return environ == nullptr ? static_cast<int>(::syscall(SYS_mkdirat, AT_FDCWD, path, mode))
                            : make_folder(AT_FDCWD, path, mode);
}
int troupe_mkdirat(int folder, const char* path, mode_t mode) {
  return make_folder(folder, path, mode);
}
char* troupe_mkdtemp(char* pattern) {
  char* const path = next_function<troupe_mkdtemp>("mkdtemp")(pattern);
  if (path != nullptr)
    made_temporary(descriptor(::open(path, O_PATH | O_CLOEXEC)).get());
  return path;
}

// `std::filesystem::remove_all` reads a folder again and again, until it is empty.
dirent* troupe_readdir(DIR* folder) {
  for (;;) {
    auto* const entry = next_function<troupe_readdir>("readdir")(folder);
    if (entry == nullptr || !runs_code_of_globals())
      return entry;
    const int before = errno;
    struct stat about {};
    const bool shows = look_up(::dirfd(folder), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) == 0 ||
                       errno != ENOENT;
    errno = before;
    if (shows)
      return entry;
  }
}

int troupe_stat(const char* path, struct stat* about) { return look_up(AT_FDCWD, path, about, 0); }
int troupe_lstat(const char* path, struct stat* about) {
  return look_up(AT_FDCWD, path, about, AT_SYMLINK_NOFOLLOW);
}

int troupe_mkostemps(char* pattern, int suffix, int flags) {
  return made_temporary(next_function<troupe_mkostemps>("mkostemps")(pattern, suffix, flags));
}
int troupe_mkostemp(char* pattern, int flags) { return troupe_mkostemps(pattern, 0, flags); }
int troupe_mkstemps(char* pattern, int suffix) { return troupe_mkostemps(pattern, suffix, 0); }
int troupe_mkstemp(char* pattern) { return troupe_mkostemps(pattern, 0, 0); }

[[gnu::weak, gnu::alias("readdir")]] decltype(troupe_readdir) troupe_readdir64 asm("readdir64");
[[gnu::weak, gnu::alias("stat")]] decltype(troupe_stat) troupe_stat64 asm("stat64");
[[gnu::weak, gnu::alias("lstat")]] decltype(troupe_lstat) troupe_lstat64 asm("lstat64");
[[gnu::weak, gnu::alias("truncate")]] decltype(troupe_truncate) troupe_truncate64 asm("truncate64");
[[gnu::weak,
  gnu::alias("mkostemps")]] decltype(troupe_mkostemps) troupe_mkostemps64 asm("mkostemps64");
[[gnu::weak, gnu::alias("mkostemp")]] decltype(troupe_mkostemp) troupe_mkostemp64 asm("mkostemp64");
[[gnu::weak, gnu::alias("mkstemps")]] decltype(troupe_mkstemps) troupe_mkstemps64 asm("mkstemps64");
[[gnu::weak, gnu::alias("mkstemp")]] decltype(troupe_mkstemp) troupe_mkstemp64 asm("mkstemp64");
}

} // namespace troupe::worker

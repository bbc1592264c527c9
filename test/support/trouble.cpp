// Preloaded, it stands in for a host's dull troubles. Each lasts while a file exists that is named
// $TROUBLE/KIND-N, where N is the inode of the process's network namespace. Besides, a
// process can start only $MOST_THREADS threads in its life.
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

namespace {

using namespace std::chrono_literals;

const auto loaded_at = std::chrono::steady_clock::now();

bool has(const char* kind) {
  const char* folder = std::getenv("TROUBLE");
  struct stat host {};
  std::array<char, 4096> flag{};
  const int before = errno;
  const bool found = folder != nullptr && ::stat("/proc/self/ns/net", &host) == 0 &&
                     std::snprintf(flag.data(), flag.size(), "%s/%s-%ju", folder, kind,
                                   static_cast<std::uintmax_t>(host.st_ino)) > 0 &&
                     ::access(flag.data(), F_OK) == 0;
  errno = before;
  // A node that cannot start at all is only a dead one.
  return found && (program_invocation_short_name != std::string_view("troupe") ||
                   std::chrono::steady_clock::now() - loaded_at > 2s);
}

template <class Result, class... Args> Result next(const char* name, Args... args) {
  return reinterpret_cast<Result (*)(Args...)>(::dlsym(RTLD_NEXT, name))(args...);
}

template <class... Args> int unless_short(const char* kind, const char* name, Args... args) {
  if (!has(kind))
    return next<int>(name, args...);
  errno = EMFILE;
  return -1;
}

template <class Result, class... Args> Result slowly(const char* name, Args... args) {
  while (has("disk"))
    std::this_thread::sleep_for(10ms);
  return next<Result>(name, args...);
}

int sync_by(const char* name, int file) {
  if (!has("syncs"))
    return slowly<int>(name, file);
  errno = EIO;
  return -1;
}

} // namespace

// They have the C library's names only for the linker.
extern "C" {

int start_thread(pthread_t* made, const pthread_attr_t* options, void* (*start)(void*),
                 void* given) asm("pthread_create");
int make_pipe(int* ends, int flags) asm("pipe2");
int make_timer(int clock, int flags) asm("timerfd_create");
int make_socket(int domain, int type, int protocol) asm("socket");
int accept_caller(int from, sockaddr* address, socklen_t* size, int flags) asm("accept4");
int sync_file(int file) asm("fsync");
int sync_data(int file) asm("fdatasync");
ssize_t write_at(int file, const void* bytes, std::size_t size, off_t at) asm("pwrite");
std::size_t write_stream(const void* bytes, std::size_t size, std::size_t count,
                         std::FILE* to) asm("fwrite");

int start_thread(pthread_t* made, const pthread_attr_t* options, void* (*start)(void*),
                 void* given) {
  static std::atomic<long> asked = 0;
  const char* most = std::getenv("MOST_THREADS");
  return has("threads") || (most != nullptr && ++asked > std::strtol(most, nullptr, 10))
             ? EAGAIN
             : next<int>("pthread_create", made, options, start, given);
}
int make_pipe(int* ends, int flags) { return unless_short("descriptors", "pipe2", ends, flags); }
int make_timer(int clock, int flags) {
  return unless_short("descriptors", "timerfd_create", clock, flags);
}
int make_socket(int domain, int type, int protocol) {
  return unless_short("sockets", "socket", domain, type, protocol);
}
int accept_caller(int from, sockaddr* address, socklen_t* size, int flags) {
  return unless_short("sockets", "accept4", from, address, size, flags);
}
int sync_file(int file) { return sync_by("fsync", file); }
int sync_data(int file) { return sync_by("fdatasync", file); }
ssize_t write_at(int file, const void* bytes, std::size_t size, off_t at) {
  return slowly<ssize_t>("pwrite", file, bytes, size, at);
}
std::size_t write_stream(const void* bytes, std::size_t size, std::size_t count, std::FILE* to) {
  return to == stderr ? slowly<std::size_t>("fwrite", bytes, size, count, to)
                      : next<std::size_t>("fwrite", bytes, size, count, to);
}
}

// A library to preload. Every process that has it adds its allocations and what it sends to the
// file that COUNTS_FILE names, which so counts even the workers that end by a signal.
#include <atomic>
#include <cstdint>
#include <cstdlib>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

namespace {

/// As counts.py reads it.
struct totals {
  std::atomic<std::uint64_t> allocations, bytes_allocated, bytes_sent;
};

totals* map_totals() {
  const char* path = std::getenv("COUNTS_FILE");
  const int file = path != nullptr ? ::open(path, O_RDWR | O_CLOEXEC) : -1;
  void* mapped = ::mmap(nullptr, sizeof(totals), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  ::close(file);
  return mapped != MAP_FAILED ? static_cast<totals*>(mapped) : nullptr;
}

/// Null until this library is initialised.
totals* const shared = map_totals();

} // namespace

extern "C" void* __libc_malloc(std::size_t size); // NOLINT(bugprone-reserved-identifier)

extern "C" void* malloc(std::size_t size) noexcept {
  if (shared != nullptr) {
    ++shared->allocations;
    shared->bytes_allocated += size;
  }
  return __libc_malloc(size);
}

extern "C" ssize_t send(int socket, const void* bytes, std::size_t size, int flags) {
  const auto sent = ::sendto(socket, bytes, size, flags, nullptr, 0);
  if (shared != nullptr && sent > 0)
    shared->bytes_sent += static_cast<std::uint64_t>(sent);
  return sent;
}

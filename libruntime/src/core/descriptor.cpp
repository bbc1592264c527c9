#include "core/descriptor.hpp"

#include <algorithm>
#include <array>
#include <cerrno>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/shortage.hpp"
#include "core/text.hpp"

namespace troupe {

descriptor::~descriptor() {
  if (number_ >= 0)
    ::close(number_);
}

mapping::mapping(int file, std::uint64_t offset, std::size_t size, bool writable) : size_(size) {
  if (size == 0)
    return;
  void* start = ::mmap(nullptr, size, PROT_READ | (writable ? PROT_WRITE : 0),
                       MAP_SHARED | MAP_NORESERVE, file, static_cast<off_t>(offset));
  if (start == MAP_FAILED)
    throw_errno("cannot map " + format_size(size));
  data_ = static_cast<char*>(start);
  // Writing out a whole store would hold up the report of a crash for minutes.
  ::madvise(data_, size_, MADV_DONTDUMP);
}

mapping::mapping(int file)
    : mapping(file, 0, static_cast<std::size_t>(::lseek(file, 0, SEEK_END)), false) {}

mapping::~mapping() {
  if (data_ != nullptr)
    ::munmap(data_, size_);
}

void throw_errno(const std::string& what) { throw_refusal(what, errno); }

descriptor checked(int number, const std::string& what) {
  if (number < 0)
    throw_errno(what);
  return descriptor(number);
}

std::pair<descriptor, descriptor> make_pipe(const std::string& what) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0)
    throw_errno(what);
  return {descriptor(ends[0]), descriptor(ends[1])};
}

descriptor anonymous_file(const char* label, std::uint64_t size) {
  auto file = checked(::memfd_create(label, MFD_CLOEXEC), "cannot create shared memory");
  errno = EFBIG;
  if (size > largest_file() || ::ftruncate(file.get(), static_cast<off_t>(size)) != 0)
    throw_errno("cannot create " + format_size(size) + " of shared memory");
  return file;
}

std::string path_of_descriptor(int file) {
  return "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(file);
}

void fill_standard_streams() {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream)
    if (::fcntl(stream, F_GETFD) < 0)
      ::open("/dev/null", O_RDWR);
}

std::uint64_t largest_file() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

std::uint64_t room_beside(int file) {
  struct statvfs disk {};
  struct stat own {};
  if (::fstatvfs(file, &disk) != 0 || ::fstat(file, &own) != 0)
    return 0;
  const auto most = largest_file();
  // A file system that has no size gives no count of blocks.
  return std::min(disk.f_blocks == 0 ? UINT64_MAX : disk.f_bavail * disk.f_frsize,
                  most - std::min(most, static_cast<std::uint64_t>(own.st_size)));
}

bool write_at(int file, std::string_view bytes, std::uint64_t offset) {
  errno = EFBIG;
  if (offset + bytes.size() > largest_file())
    return false;
  while (!bytes.empty()) {
    const auto written = ::pwrite(file, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR)
      continue;
    if (written < 0)
      return false;
    bytes.remove_prefix(static_cast<std::size_t>(written));
    offset += static_cast<std::uint64_t>(written);
  }
  return true;
}

std::string read_all(int file, std::size_t most, const std::string& what) {
  std::string text;
  for (ssize_t got = 1; got != 0 && text.size() < most;) {
    const auto size = text.size();
    text.resize(std::min(most, size + 4096));
    got = ::read(file, text.data() + size, text.size() - size);
    if (got < 0 && errno != EINTR)
      throw_errno(what);
    text.resize(size + static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  }
  return text;
}

bool sync_path(const std::filesystem::path& path) {
  const descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && ::fsync(file.get()) == 0;
}

} // namespace troupe

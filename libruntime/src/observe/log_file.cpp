#include "observe/log_file.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/descriptor.hpp"
#include "core/text.hpp"
#include "observe/log.hpp"

namespace troupe::observe {

void rotate(int output, const std::filesystem::path& file, std::uint64_t most) {
  struct stat own {};
  struct stat named {};
  if (::fstat(output, &own) != 0 || static_cast<std::uint64_t>(own.st_size) <= most ||
      ::stat(file.c_str(), &named) != 0 || named.st_dev != own.st_dev || named.st_ino != own.st_ino)
    return;
  const descriptor from(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  const descriptor to(
      ::open((file.string() + ".1").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  off_t at = own.st_size - static_cast<off_t>(most);
  // Twice, for what has been written meanwhile. If the disk is full, room matters more than a copy.
  ::sendfile(to.get(), from.get(), &at, most);
  ::sendfile(to.get(), from.get(), &at, most / 16);
  if (::ftruncate(output, 0) != 0)
    log(level::debug, "cannot empty {}: {}", file.string(), errno_text(errno));
}

} // namespace troupe::observe

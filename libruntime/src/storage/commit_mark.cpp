#include "storage/commit_mark.hpp"

#include <array>

#include <fcntl.h>
#include <unistd.h>

namespace troupe::storage {
namespace {

/// The number, and its complement.
using contents = std::array<std::int64_t, 2>;

} // namespace

std::int64_t commit_mark::read() const {
  contents found{};
  const descriptor file(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  return ::read(file.get(), &found, sizeof found) == sizeof found && found[0] == ~found[1]
             ? found[0]
             : 0;
}

void commit_mark::write(std::int64_t commits) {
  if (!file_)
    file_ = descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  const contents next{commits, ~commits};
  // A failure leaves it behind.
  write_at(file_.get(), {reinterpret_cast<const char*>(&next), sizeof next}, 0);
}

void commit_mark::remove() {
  file_ = {};
  ::unlink(path_.c_str());
}

} // namespace troupe::storage

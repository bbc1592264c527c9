#include "storage/disk_reserve.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/limits.hpp"

namespace troupe::storage {
namespace {

/// What a small commit may add to its file.
constexpr std::uint64_t for_pages = 64 * limits::kib;

} // namespace

disk_reserve::disk_reserve(const std::filesystem::path& file)
    : file_(::open(file.c_str(), O_RDWR | O_CLOEXEC)), log_(file.native() + "-wal") {}

void disk_reserve::top_up(std::uint64_t unused) {
  unused_ = unused;
  reserve(logged_ + bytes_each);
}

void disk_reserve::set_logged(std::uint64_t bytes) {
  logged_ = bytes;
  if (bytes + bytes_each > reserved_)
    reserve(bytes + bytes_each + bytes_each / 4);
}

void disk_reserve::reserve(std::uint64_t bytes) {
  const auto length = static_cast<off_t>(reserved_ = bytes);
  const descriptor log(::open(log_.c_str(), O_WRONLY | O_CLOEXEC));
  ::fallocate(log.get(), FALLOC_FL_KEEP_SIZE, 0, length);
  ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, ::lseek(file_.get(), 0, SEEK_END), length);
}

bool disk_reserve::fits(std::uint64_t bytes) const {
  const auto growth = logged_ + bytes + for_pages;
  const auto for_file = growth - std::min<std::uint64_t>(growth, unused_);
  return room_beside(file_.get()) >= for_file + bytes - std::min(bytes, bytes_each / 2);
}

bool disk_reserve::is_full() const { return room_beside(file_.get()) < for_pages; }

} // namespace troupe::storage

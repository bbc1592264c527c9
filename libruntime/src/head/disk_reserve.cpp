#include "head/disk_reserve.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/limits.hpp"

namespace troupe::head {
namespace {

/// What a small commit may add to its file.
constexpr std::uint64_t for_pages = 64 * limits::kib;

bool reserve(int file, off_t from) {
  return ::fallocate(file, FALLOC_FL_KEEP_SIZE, from, disk_reserve::bytes_each) == 0;
}

} // namespace

disk_reserve::disk_reserve(const std::filesystem::path& file)
    : file_(::open(file.c_str(), O_RDWR | O_CLOEXEC)), journal_(file.native() + "-journal") {}

void disk_reserve::top_up(std::uint64_t unused) {
  unused_ = unused;
  if (!has_journal_)
    has_journal_ = reserve(
        descriptor(::open(journal_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)).get(), 0);
  if (const auto size = ::lseek(file_.get(), 0, SEEK_END); size != covered_)
    covered_ = reserve(file_.get(), size) ? size : -1;
}

bool disk_reserve::fits(std::uint64_t bytes) const {
  const auto for_file = bytes + for_pages - std::min<std::uint64_t>(bytes + for_pages, unused_);
  return room_beside(file_.get()) >= for_file + bytes - std::min(bytes, bytes_each / 2);
}

bool disk_reserve::is_full() const { return room_beside(file_.get()) < for_pages; }

} // namespace troupe::head

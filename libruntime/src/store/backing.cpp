#include "store/backing.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <troupe/errors.hpp>

#include "core/text.hpp"

namespace troupe::store {
namespace {

descriptor unnamed_file_in(const std::filesystem::path& directory) {
  if (descriptor file(::open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)); file)
    return file;
  // Some file systems, such as NFS, have no unnamed files.
  auto path = (directory / "troupe-spill-XXXXXX").string();
  descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (file)
    ::unlink(path.c_str());
  return file;
}

std::size_t size_of(const descriptor& file) {
  return static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END));
}

} // namespace

std::shared_ptr<backing> backing::create(std::uint64_t memory_bytes,
                                         const std::filesystem::path& spill_directory) {
  auto note = printable(spill_directory.string());
  auto spill = unnamed_file_in(spill_directory);
  if (!spill)
    note += ": " + errno_text(errno);
  return std::make_shared<backing>(anonymous_file("troupe-store", memory_bytes), std::move(spill),
                                   std::move(note));
}

backing::backing(descriptor memory, descriptor spill, std::string spill_note)
    : memory_(std::move(memory)), spill_(std::move(spill)), spill_note_(std::move(spill_note)),
      arena_(memory_.get(), 0, size_of(memory_), true) {}

bool backing::commit(const block& range) const {
  if (is_on_disk(range.address))
    return true;
  const auto start = range.address / page_alignment * page_alignment;
  const auto size = padded(range.address - start + range.size, page_alignment);
  const auto first = static_cast<std::ptrdiff_t>(start / page_alignment);
  const auto last = first + static_cast<std::ptrdiff_t>(size / page_alignment);
  std::unique_lock lock(mutex_);
  committed_.resize(std::max(committed_.size(), static_cast<std::size_t>(last)));
  if (std::find(committed_.begin() + first, committed_.begin() + last, false) ==
      committed_.begin() + last)
    return true;
  lock.unlock();
  // Kernels before 5.14 do not know this advice.
  if (::madvise(arena_.data() + start, size, MADV_POPULATE_WRITE) != 0 &&
      (errno != EINVAL ||
       ::fallocate(memory_.get(), 0, static_cast<off_t>(start), static_cast<off_t>(size)) != 0))
    return false;
  lock.lock();
  std::fill(committed_.begin() + first, committed_.begin() + last, true);
  return true;
}

char* backing::memory_of(const block& range) const {
  return is_on_disk(range.address) ? nullptr : arena_.data() + range.address;
}

void backing::write(const block& range, std::uint64_t at, std::string_view bytes) const {
  if (char* start = memory_of(range))
    std::memcpy(start + at, bytes.data(), bytes.size());
  else if (!spill_ || !write_at(spill_.get(), bytes, offset_of(range.address) + at))
    throw error(
        fmt::format("an object of {} does not fit in the store of {}, and cannot spill to {}{}",
                    format_size(range.size), format_size(memory_bytes()), spill_note_,
                    spill_ ? ": " + errno_text(errno) : ""));
}

std::shared_ptr<const char> backing::read(const block& range) const {
  if (const char* start = memory_of(range))
    return {shared_from_this(), start};
  const auto mapped =
      std::make_shared<mapping>(spill_.get(), offset_of(range.address), range.size, false);
  return {mapped, mapped->data()};
}

void backing::erase(const block& range) const {
  if (const std::lock_guard lock(mutex_); !is_on_disk(range.address))
    std::fill(committed_.begin(), committed_.end(), false);
  ::fallocate(is_on_disk(range.address) ? spill_.get() : memory_.get(),
              FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              static_cast<off_t>(offset_of(range.address)), static_cast<off_t>(range.size));
}

} // namespace troupe::store

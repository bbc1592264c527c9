#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/codec.hpp"
#include "core/limits.hpp"

namespace troupe::lineage {

/// Gives back a page that was put away, or other bytes if it cannot.
using page_reader = std::function<std::string()>;
/// Puts a page away on disk, for as long as the reader lives. Gives no reader if it cannot.
using spill_store = std::function<page_reader(std::string_view page)>;

/// Entries that are written often and read only after a crash, so that full pages go to disk.
class paged_log {
public:
  static constexpr std::size_t page_bytes = 256 * limits::kib;

  struct damaged : std::runtime_error {
    damaged() : std::runtime_error("a page of it was damaged on the driver's disk") {}
  };

  /// Its number in a resumable job's record, or zero.
  std::uint64_t stream = 0;

  /// Adds one entry, which reads back as an aggregate of these fields.
  template <class... Fields> void append(const spill_store& disk, const Fields&... fields) {
    if (open_.size() >= page_bytes)
      seal(disk);
    codec::append(open_, fields...);
  }

  std::size_t pages() const { return full_.size() + 1; }
  std::uint64_t bytes() const { return full_bytes_ + open_.size(); }

  /// A page holds whole entries. The view is good until the log is next used. Throws `damaged`.
  std::string_view page(std::size_t index);
  /// All that follow that offset. Throws `damaged`.
  std::string bytes_from(std::uint64_t offset);
  /// Frees a full page, which must not be read again.
  void drop(std::size_t index) { full_.at(index).read = nullptr; }

private:
  struct full_page {
    page_reader read;
    std::uint64_t checksum;
    std::uint64_t offset;
  };

  void seal(const spill_store& disk);

  std::vector<full_page> full_;
  std::uint64_t full_bytes_ = 0;
  std::string open_;
  /// The full page that was read last, unless empty.
  std::string cached_;
  std::size_t cached_index_ = 0;
};

} // namespace troupe::lineage

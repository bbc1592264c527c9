#pragma once

#include <deque>

#include "core/ids.hpp"
#include "lineage/records/stream_table.hpp"

namespace troupe::lineage {

/// The elements of a stream or a channel, by position, in pages that go to disk.
class element_log {
public:
  struct slice {
    std::vector<std::string> elements;
    /// The refs and actors inside them.
    std::vector<object_id> contains;
  };

  /// Those from `first` to before `end` can be read.
  std::uint64_t first() const { return first_; }
  std::uint64_t end() const { return end_; }
  /// Of the pages that it keeps.
  std::uint64_t bytes() const { return log_.bytes() - pages_.front().bytes_before; }

  void append(const spill_store& disk, const std::string& element,
              const std::vector<object_id>& contains);
  /// At least one element, and about as many as a message carries. Throws `paged_log::damaged`.
  slice read(std::uint64_t from);
  /// Gives the refs and actors that were inside those.
  std::vector<object_id> drop_before(std::uint64_t position);
  /// What to drop before, so as to keep the fewest pages that have that many bytes.
  std::uint64_t start_of_last(std::uint64_t bytes) const;

  /// For a resumable job's record.
  stored_elements save(stream_table& streams);
  void restore(const spill_store& disk, const stored_elements& stored);

private:
  struct page_start {
    std::uint64_t position = 0;
    std::uint64_t bytes_before = 0;
    std::size_t index = 0;
  };

  paged_log log_;
  std::deque<page_start> pages_{page_start{}};
  std::deque<contained_ref> contained_;
  /// Where the elements begin in the page that was read last, as far as any reader has come.
  std::size_t indexed_page_ = 0;
  std::vector<std::size_t> offsets_{0};
  std::uint64_t first_ = 0;
  std::uint64_t end_ = 0;
};

} // namespace troupe::lineage

#pragma once

#include <deque>

#include "lineage/records/paged_log.hpp"
#include "lineage/records/stored_forms.hpp"

namespace troupe::lineage {

/// The streams of a job's record. It gathers what has been added to them for the next commit.
class stream_table {
public:
  struct extent {
    /// The offsets of its pieces.
    std::deque<std::uint64_t> starts{};
    std::uint64_t end = 0;
    /// It has been saved since `begin_census`.
    bool is_counted = true;
  };

  explicit stream_table(stream_number last = 0) : last_(last) {}

  storage::record_commit next;

  /// For one that an earlier run has written.
  void adopt(stream_number number, extent known);

  /// These two number the stream once it needs a piece. The first throws `paged_log::damaged`.
  stored_log save(paged_log& log, std::uint64_t begin = 0);
  stored_log save(stream_number& number, const std::vector<object_id>& ids);
  /// Starts a stream if `number` is zero.
  void append(stream_number& number, const detail::pinned_bytes& bytes);
  void append(stream_number& number, std::string bytes);
  void erase(stream_number number);

  /// Those that are neither saved nor counted between the first and the last are erased.
  void begin_census();
  void count(stream_number number) { streams_.at(number).is_counted = true; }
  void end_census();

  std::uint64_t bytes() const { return bytes_; }
  std::uint64_t length_of(stream_number number) const { return streams_.at(number).end; }
  stream_number last() const { return last_; }

private:
  extent& extent_of(stream_number& number);
  /// `read` gives the bytes from an offset on.
  stored_log save(stream_number& number, std::uint64_t begin,
                  const std::function<std::string(std::uint64_t)>& read);

  std::map<stream_number, extent> streams_;
  stream_number last_;
  std::uint64_t bytes_ = 0;
};

/// The other end of saving ids.
std::vector<object_id> ids_in(const stored_log& log);

/// Calls `take` with each entry of a log that has been read.
template <class Entry, class Take> void for_each_entry(const stored_log& log, Take take) {
  for (codec::decoder in(log.tail); !in.empty();)
    take(in.next<Entry>());
}

} // namespace troupe::lineage

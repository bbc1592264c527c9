#pragma once

#include <deque>
#include <map>

#include "lineage/records/stream_table.hpp"

namespace troupe::lineage {

/// What a job has given `log_event`, in pages that go to disk. Past a limit, the oldest go.
class event_store {
public:
  explicit event_store(std::uint64_t most_bytes = limits::events_bytes) : most_bytes_(most_bytes) {}

  /// False if that has pushed out older ones.
  bool add(const spill_store& disk, const protocol::event_logged& event);

  /// Some of that key's that follow its first `skip`, in order of arrival. None only at the end.
  /// Throws `paged_log::damaged`.
  std::vector<protocol::event_logged> read(const std::string& key, std::uint64_t skip);

  /// For a resumable job's record. Each entry is an event.
  std::vector<stored_log> save(stream_table& streams);

private:
  /// How many of one key's events a page has.
  struct run {
    std::uint32_t page;
    std::uint32_t count;
  };

  /// A part of the log, which is dropped as a whole.
  struct volume {
    paged_log log;
    std::map<std::string, std::vector<run>> runs;
  };

  static constexpr std::size_t most_volumes = 8;

  std::uint64_t most_bytes_;
  std::deque<volume> volumes_{1};
};

} // namespace troupe::lineage

#pragma once

#include <map>

#include "data/words.hpp"

namespace troupe::data {

/// A reader's account of its splits, by which each element counts once however often it is sent.
class ledger {
public:
  /// How many of the chunk's elements have come before. Empty if none of it is of any use.
  std::optional<std::uint64_t> admit(const chunk_header& arrived);
  /// The first `count` elements of a chunk that was admitted have been handed out.
  void mark_read(const chunk_header& admitted, std::uint64_t count);

  std::vector<split_progress> progress() const;
  /// The dispatcher has taken `reported`, and given `news`.
  void settle(const std::vector<split_progress>& reported, const client_news& news);

private:
  struct entry {
    std::uint64_t received;
    std::uint64_t read;
    bool all_received = false;
    bool all_read = false;
  };

  std::map<split_id, entry> splits_;
  // A finished split is forgotten, so these keep out what stale leases still bring of it.
  std::vector<std::uint64_t> leases_;
  std::uint64_t newest_lease_ = 0;
};

} // namespace troupe::data

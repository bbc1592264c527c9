#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <boost/container/devector.hpp>
#include <boost/iterator/indirect_iterator.hpp>

#include "lineage/records/journal.hpp"
#include "protocol/records.hpp"

namespace troupe::lineage {

/// A finished call, with all that its replay needs.
struct logged_call {
  task_id id{};
  function_id function{};
  std::vector<object_id> inputs{};
  /// The small ones among `inputs`, and null for the others.
  std::vector<protocol::value_ptr> values{};
  std::string arguments{};
  bool arguments_stored{};
  int attempt{};
  /// The call took the steps after `first_step`, up to and including `last_step`.
  std::uint64_t first_step{};
  std::uint64_t last_step{};
  /// The digest of its result.
  std::uint64_t digest{};
  std::vector<protocol::clock_reading> readings{};
};

/// A point from which an actor can start, and the calls from there to the next.
struct segment {
  /// Null for the constructor.
  protocol::value_ptr checkpoint{};
  /// The checkpoint's object, if it is stored.
  object_id stored_as{};
  std::uint64_t first_step = 0;
  paged_log calls{};
  std::shared_ptr<journal> steps{};
  /// The objects and actors that starting here, and replaying the calls, would use.
  std::vector<object_id> needs{};
  stream_number needs_stream = 0;
  /// What these calls made that only a replay could make again. Some may be gone or safe by now.
  std::vector<object_id> products{};
  /// The bytes that it keeps from being freed.
  std::uint64_t weight = 0;
  /// Its checkpoint could not be restored. Its calls still serve a replay from further back.
  bool unusable = false;
  /// A call that must not be replayed follows its `calls`, so they lead to no later state.
  bool incomplete = false;
  /// Its products are being copied to the driver, so that it can be cut.
  bool replicating = false;
};

/// An actor's recent past. Segments are numbered for good, from the constructor's at zero.
class call_log {
public:
  using number = std::uint64_t;

  bool empty() const { return segments_.empty(); }
  number oldest() const { return oldest_; }
  number past_newest() const { return oldest_ + segments_.size(); }
  segment& operator[](number which) { return *segments_[which - oldest_]; }
  segment& newest() { return *segments_.back(); }
  auto begin() { return boost::make_indirect_iterator(segments_.begin()); }
  auto end() { return boost::make_indirect_iterator(segments_.end()); }

  void add(segment&& next);
  /// Adds to the newest segment's weight.
  void charge(std::uint64_t bytes);
  std::uint64_t weight() const { return weight_; }

  /// The segment in which a step was taken, unless that has been cut.
  std::optional<number> of_step(std::uint64_t step) const;

  /// The nearest start for a replay that is to run through segment `last`.
  std::optional<number> start_for(number last) const;

  /// The nearest start from which the actor gets to its present state.
  std::optional<number> restart_point() const {
    return !empty() && segments_.back()->incomplete ? std::nullopt : start_for(past_newest() - 1);
  }

  /// The next point at which the log can be cut, and still have any checkpoint that it could
  /// fall back on.
  std::optional<number> next_cut() const;
  void cut(number before);

private:
  /// Not a deque, whose blocks would be most of what an idle actor costs.
  boost::container::devector<std::unique_ptr<segment>> segments_;
  number oldest_ = 0;
  std::uint64_t weight_ = 0;
};

} // namespace troupe::lineage

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lineage/records/stream_table.hpp"

namespace troupe::lineage {

/// What a task, or an actor between two checkpoints, must be told again if it is rerun.
///
/// A rerun gives its children the same ids, so a child that is still on record is simply found.
/// This holds what is left of the others, and the answers that could have been otherwise.
class journal {
public:
  struct entry {
    std::uint64_t step = 0;
    /// The digest of the child's function and arguments, of the value put, or of the question.
    std::uint64_t digest = 0;
    /// Null for a child that may run again.
    protocol::value_ptr result{};
    std::string answer{};
    /// For a child that may run again: the digest of its result, if others may have built on that.
    /// With a `result`, which then has no bytes, it runs again only if those are needed.
    std::uint64_t result_digest = 0;
  };

  /// The task or actor whose it is.
  object_id taker{};
  /// How many of its child tasks are unfinished.
  std::uint32_t open = 0;
  /// Running its task again without this journal could repeat an effect, or go another way.
  bool once = false;
  /// The last step that changed an actor or ran at most once, by itself or through its descendants.
  std::uint64_t last_effect = 0;
  /// Its children may give other results another time, which a replay must not be told.
  bool keeps_results = false;

  void note_effect(std::uint64_t step) {
    once = true;
    last_effect = std::max(last_effect, step);
  }

  void write(const spill_store& disk, const entry& added);
  /// Throws `paged_log::damaged`.
  std::optional<entry> recall(std::uint64_t step);

  /// Notes a child that is no longer in use, but can neither be written down nor run again.
  void retain(object_id child, std::uint64_t bytes);
  const std::vector<object_id>& retained() const { return retained_; }

  std::uint64_t bytes() const { return entries_.bytes() + retained_bytes_; }

  /// Lets go of everything, for good.
  void forget();
  bool forgotten() const { return forgotten_; }

  /// For a resumable job's record, which has neither `taker` nor `open`.
  stored_journal save(stream_table& streams);
  void restore(const spill_store& disk, const stored_journal& stored);

private:
  struct position {
    std::size_t page = 0;
    std::size_t offset = 0;
  };

  /// Entries are written as children are dropped, not in order of step, so a rerun needs an index.
  struct index {
    boost::unordered_flat_map<std::uint64_t, position> steps;
    position end;
  };

  void catch_up();

  paged_log entries_;
  std::unique_ptr<index> index_;
  std::vector<object_id> retained_;
  std::uint64_t retained_bytes_ = 0;
  stream_number retained_stream_ = 0;
  bool forgotten_ = false;
};

} // namespace troupe::lineage

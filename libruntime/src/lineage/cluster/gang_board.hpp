#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lineage/records/stored_forms.hpp"

namespace troupe::lineage {

/// What a gang keeps in its job's tracker: where its ranks are, which has failed, and what they
/// last saved. It hears only the newest generation.
class gang_board {
public:
  gang_board() = default;
  explicit gang_board(const stored_board& stored);
  stored_board to_store() const;

  /// The states that the board has come to need, and those that it needs no longer.
  struct turnover {
    std::vector<object_id> taken{};
    std::vector<object_id> dropped{};
  };

  /// `digest` is that of the note's state, if it has one.
  protocol::gang_news answer(protocol::gang_note note, turnover& states, std::uint64_t digest);
  std::vector<object_id> states() const;

private:
  void save(const protocol::gang_note& note, turnover& states, std::uint64_t digest);
  void note_wait(const protocol::gang_note& note);

  int generation_ = 0;
  std::map<int, std::string> addresses_;
  /// For each rank that has returned, as `gang_note::sent`.
  std::map<int, std::map<int, std::uint64_t>> finished_;
  /// Each rank's last long wait, which may have ended since.
  std::map<int, protocol::gang_note> waits_;
  std::optional<protocol::rank_failure> failure_;
  /// The last failure of an earlier generation.
  protocol::rank_failure last_failure_;
  /// A save counts once every rank has made it.
  std::map<int, object_id> saving_;
  std::map<int, object_id> saved_;
  /// Of what each rank has saved last, and whether any has changed since the last whole save.
  std::map<int, std::uint64_t> digests_;
  bool has_changed_ = false;
  std::uint64_t saves_ = 0;
};

} // namespace troupe::lineage

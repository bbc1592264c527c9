#pragma once

#include <optional>
#include <string>

#include "core/ids.hpp"
#include "core/time.hpp"

namespace troupe::scheduler {

/// Why one job's work is better done on other nodes for now: this one cannot start its workers, or
/// has had no room for an object. Reads no clock.
class impairment {
public:
  /// Empty if there is none.
  const std::string& cause() const { return start_ ? start_->cause : room_cause_; }

  /// `cause` continues a sentence about a task. Unless it `may_pass`, the fault is the program's.
  void start_failed(std::string cause, bool may_pass, instant now);
  void worker_started();
  bool has_had_a_worker() const { return has_had_a_worker_; }
  bool cannot_start() const { return start_.has_value(); }
  bool is_programs_fault() const { return start_ && !start_->may_pass; }
  /// Whether it is time to try another start.
  bool take_try(instant now);
  /// Whether work that lacks a worker is to fail. `handover` is how long the tracker needs to move
  /// it to another node.
  bool is_final(instant now, std::chrono::nanoseconds handover) const;

  /// False if that task or actor has met this here before, and so has nowhere better to go.
  bool lacks_room(object_id id, std::uint64_t size, std::string cause, instant now);
  /// `room` gives the size of the largest object that the node could store now.
  template <class Room> void check_room(instant now, Room room) {
    if (!room_cause_.empty() && now - room_since_ >= shortest_spell &&
        (now - room_since_ >= longest_spell || room() >= wanted_))
      room_cause_.clear();
  }

private:
  static constexpr std::chrono::seconds shortest_spell{1};
  /// The object may fit no node at all.
  static constexpr std::chrono::seconds longest_spell{30};

  struct failed_start {
    std::string cause;
    bool may_pass;
    instant since;
    instant next_try;
  };

  std::optional<failed_start> start_;
  bool has_had_a_worker_ = false;
  std::string room_cause_;
  instant room_since_{};
  std::uint64_t wanted_ = 0;
  id_set handed_back_;
};

} // namespace troupe::scheduler

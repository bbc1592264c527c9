#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sim/plan.hpp"

namespace sim {

/// What the faults so far allow a program to see, by the manual. Everything else must be hidden.
struct allowance {
  /// Workers killed from outside, which counts against what they were running.
  int kills = 0;
  /// A job may have lost a node.
  bool node_losses = false;
  /// Those that have ended, or had their links reset.
  std::set<std::string> lost_nodes;
  bool full_disk = false;
  /// For how long some node may have been out of reach.
  span outage{};
};

/// Watches one program from outside, where no crash can undo what it has seen.
class referee {
public:
  referee(plan program, const allowance& faults);

  const plan program;

  void started(number code);
  void finished(number code) { notes_[code].finished = true; }
  /// True only the first time for each part.
  bool first_stumble(number code) { return !std::exchange(notes_[code].stumbled, true); }
  bool first_throw(number code) { return !std::exchange(notes_[code].thrown, true); }

  /// Checks a call against those that have changed its actor's state so far.
  void check_turn(number call, const std::vector<number>& before);
  void check_value(number source, std::uint64_t value) const;

  /// Whether the faults allow an error that the reference does not have.
  bool allows(const std::string& message) const;
  /// The same, for one that code does not carry on from. If so, any work may be missing.
  bool excuse(const std::string& message);
  /// Hears the driver's log, which has the errors that no code has read.
  void overhear(const std::string& line);
  bool excused() const { return excused_; }

  /// What must still happen, or nothing.
  std::string unfinished() const;
  /// Once the program has ended.
  void conclude() const;

  std::string name(number which) const;

private:
  struct note {
    int starts = 0;
    bool finished = false;
    bool stumbled = false;
    bool thrown = false;
  };

  std::string listing(number which) const;

  const allowance& faults_;
  /// The most that one task, call or actor fails of its own accord, which kills add to.
  int task_failures_ = 0;
  int call_failures_ = 0;
  int actor_failures_ = 0;
  bool has_fragile_ = false;
  bool exit_repeated_ = false;
  bool excused_ = false;
  std::vector<note> notes_;
  /// What is wrong unless an excused error has changed the course of things.
  std::string suspicion_;
};

} // namespace sim

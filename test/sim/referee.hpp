#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/ids.hpp"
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
  /// A job has had to resume.
  bool driver_losses = false;
  bool full_disk = false;
  bool slow_disk = false;
  /// For how long nodes have been unable to start workers, in all.
  span shortage{};
  /// For how long some node may have been out of reach.
  span outage{};
  /// For how long, besides, durable actors may have been without an owner or a database.
  span durable_outage{};

  bool explains_lack_of_worker(const std::string& message) const;
  /// Whether any program may get that error.
  bool explains(const std::string& message) const;
  /// The same, for a call to a durable actor.
  bool explains_for_durable(const std::string& message) const;
  /// Whether work that nobody waits for may have met an error that is allowed.
  bool explains_giving_up() const;
};

/// What the runs of a resumable `main` have been told, in order.
class hindsight {
public:
  /// The last run has come to where it must not die.
  bool is_over = false;

  /// Fails if an earlier run was told otherwise at that place.
  void compare(std::size_t place, std::uint64_t fact);
  /// For what may differ as long as no step has followed it, which the product checks.
  void forget_from(std::size_t place) { facts_.resize(place); }

private:
  std::vector<std::uint64_t> facts_;
};

/// Watches one program from outside, where no crash can undo what it has seen.
class referee {
public:
  referee(plan program, const allowance& faults);

  const plan program;

  void started(number code);
  void finished(number code) { notes_[code].finished = true; }
  /// The driver has learned that this call has changed its actor.
  void seen(number call) { notes_[call].seen = true; }
  void had_effect(number call) const;
  /// True only the first time for each part.
  bool first_stumble(number code) { return !std::exchange(notes_[code].stumbled, true); }
  bool first_throw(number code) { return !std::exchange(notes_[code].thrown, true); }

  /// Checks a call against those that have changed its actor's state so far.
  void check_turn(number call, const std::vector<number>& before);
  void check_value(number source, std::uint64_t value) const;

  /// Whether the faults allow an error that the reference does not have.
  bool allows(const std::string& message) const;
  /// The same, for one that has ended that part's run. If so, the part is excused.
  bool excuse(number code, const std::string& message);
  /// The id that a part has been given, or with `nothing`, a step that makes no part.
  void made(number code, troupe::object_id id);
  /// Hears that the tracker has a record of that id, and the error that it has, if any.
  void tracked(troupe::object_id id, bool is_put, const std::string& error);
  /// The next tracker has only what was stored.
  void driver_lost();
  /// Hears the driver's log.
  void overhear(const std::string& line);
  bool faults_may_lose_objects() const { return faults_.full_disk || any_excused_; }
  bool any_excused() const { return any_excused_; }
  /// Whether an allowed error has befallen that part, or something that it could not do without.
  /// Only such a part may be left unfinished, or out of its actor's state.
  bool is_excused(number code) const;

  /// The parts that are to end that actor.
  std::vector<number> stoppers_of(number actor) const;
  /// What must still happen, or nothing.
  std::string unfinished() const;
  /// Once the program has ended.
  void conclude() const;
  /// The driver stops its actors, so a call that a failed one has left behind may now throw.
  void wind_up() { is_winding_up_ = true; }

  std::string name(number which) const;

private:
  struct note {
    troupe::object_id id;
    int starts = 0;
    bool failed = false;
    bool finished = false;
    bool seen = false;
    bool stumbled = false;
    bool thrown = false;
  };

  /// What is wrong unless one of those parts is excused.
  struct suspicion {
    std::string what;
    std::vector<number> unless;
  };

  bool note_if_allowed(const std::string& message);
  std::string listing(number which) const;

  const allowance& faults_;
  /// The most that one task, call or actor fails of its own accord, which kills add to.
  int task_failures_ = 0;
  int call_failures_ = 0;
  int actor_failures_ = 0;
  bool has_fragile_ = false;
  bool exit_repeated_ = false;
  bool any_excused_ = false;
  bool is_winding_up_ = false;
  std::vector<note> notes_;
  /// Each id that the tracker has had, with the errors that it has met.
  std::map<troupe::object_id, std::set<std::string>> tracked_;
  std::vector<suspicion> suspicions_;
};

} // namespace sim

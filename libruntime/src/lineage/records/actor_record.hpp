#pragma once

#include <deque>
#include <map>

#include "core/pool.hpp"
#include "lineage/records/call_log.hpp"
#include "lineage/records/task_record.hpp"

namespace troupe::lineage {

enum class actor_phase : std::uint8_t {
  /// It is being constructed or restored, and its calls wait.
  starting,
  replaying,
  serving,
  /// It has failed or been halted, and its supervisor decides what follows.
  down,
  /// It has stopped only to move, or to make lost objects again, and waits for its supervisor's
  /// order to start.
  suspended,
  gone,
};

enum class shutdown_mode : std::uint8_t {
  /// Its destructor may take as long as it likes.
  graceful,
  /// Its destructor has a few seconds.
  hurried,
  /// As `hurried`, and what its destructor submits is dropped.
  muted,
  /// Its method may finish, and it is saved. Then as `muted`.
  moving,
};

/// The part of its log that an incarnation goes through.
struct replay_plan {
  call_log::number from = 0;
  call_log::number until = 0;
  /// The position of the next call to send.
  call_log::number segment = from;
  std::size_t page = 0;
  std::size_t offset = 0;
  /// The incarnation takes no calls, and ends once it has made some lost objects again.
  bool replay_only = false;
};

/// For each caller whose next call lacks an input: that call, and those behind it.
using held_calls = std::map<object_id, std::deque<task_id>>;

/// Why the call that is under way is cut short, and its actor put back to before it.
struct rollback {
  protocol::value_ptr cause;
  /// Otherwise the call starts over if nobody can tell.
  bool fails_call = false;
};

/// An actor's life, which may span many incarnations.
class actor_record final : public pooled<actor_record> {
public:
  /// The constructor's spec. It has its arguments for as long as it may run again.
  protocol::task_spec origin;
  /// In the order that the job's actors were made.
  std::uint64_t number = 0;
  /// The node that keeps its GPUs and custom resources while it is down.
  std::optional<link_id> reserved_on;
  /// Once set, it takes no new call, and ends with this cause after those that it has.
  protocol::value_ptr drain_cause;
  /// Once set, it ends with this incarnation, with this cause.
  protocol::value_ptr pending_death;

  std::optional<lineage::rollback> rollback;
  /// A `direct_call` that it has crashed in, until that is submitted again.
  task_id unheard_crash{};
  /// Why its last save failed, unless a later one has succeeded.
  std::unique_ptr<std::string> save_problem;

  /// Unfinished calls in the order that they run, and how many of those were cancelled.
  boost::container::devector<task_id> admitted;
  std::size_t cancelled = 0;
  /// How many at the back of `admitted` have yet to go to its node, and the size of the others.
  std::size_t unsent = 0;
  std::uint64_t bytes_sent = 0;
  held_calls held;

  /// Empty unless it recovers its state.
  call_log log;
  replay_cursor cursor;
  /// The steps of its next call follow this one.
  std::uint64_t next_step = 0;
  replay_plan replay;

  /// The failures that its supervisor has heard of.
  int failures = 0;
  /// Crashes since it last ended a call, and since its replay-only incarnations began.
  int crashes = 0;
  int replay_only_crashes = 0;
  /// The second at which its restarts began to lack room, or zero.
  std::uint32_t hindered_since = 0;
  bool constructed = false;
  /// This incarnation has called `exit_actor()`, whatever becomes of its destructor.
  bool exiting = false;
  /// Its supervisor waits to hear that it is down.
  bool halting = false;
  /// Its next call was interrupted after putting objects that are now lost.
  bool owing = false;
  /// Its next call was interrupted after taking steps, so none follows until that has been judged.
  bool rerunning = false;
  /// As its worker was last told. A first incarnation may take them from the start.
  bool takes_direct_calls = true;
  /// It has ended a call since its supervisor last heard of it.
  bool progressed = false;
  /// Its next incarnation gets a process to itself, as it may be what kills them.
  bool suspect = false;
  bool warned_of_save = false;
  bool warned_of_slow_saves = false;
  /// It has crashed while it was being saved.
  bool unsaveable = false;
  bool known_to_root = false;

  actor_phase phase() const { return phase_; }
  /// Set while a node has its present incarnation.
  std::optional<node_index> node() const { return node_; }
  int restarts() const { return restarts_; }
  /// The error that its calls give, once it has ended for good.
  const protocol::value_ptr& death() const { return death_; }
  /// Its node has been told to end this incarnation.
  bool leaving() const { return shutdown_.has_value(); }
  bool moving() const { return shutdown_ == shutdown_mode::moving; }
  /// One that is moving does not count: it first finishes its method, which may wait for a rebuild.
  bool ends_soon() const { return leaving() && !moving(); }
  bool awaits_order() const {
    return phase_ == actor_phase::down || phase_ == actor_phase::suspended;
  }
  bool in_transit() const {
    return leaving() || (phase_ != actor_phase::serving && phase_ != actor_phase::gone);
  }

  // The transitions. A new record is `starting`.
  void start_again();
  void place_on(node_index node);
  /// Its node has handed back a constructor that had not started.
  void unplace();
  void begin_replay();
  void begin_serving();
  void begin_shutdown(shutdown_mode mode);
  void go_down();
  void suspend();
  /// One that has died may still have incarnations that only replay, and is `gone` between those.
  void die(protocol::value_ptr cause);
  void finish();

  const protocol::recovery_plan& plan() const { return settings_of(origin).plan; }
  const resources& needs() const { return settings_of(origin).needs; }
  protocol::failure death_by(std::string text) const {
    return failure_of(origin, protocol::failure_kind::actor_died, std::move(text));
  }
  /// Why it cannot come back, if its log has no `restart_point`.
  protocol::failure beyond_recovery(std::uint64_t journal_limit) const;
  /// Adds the actor's name to a cause that has no subject.
  protocol::failure named_in(protocol::failure cause) const;

private:
  bool is_running() const { return phase_ <= actor_phase::serving; }

  actor_phase phase_ = actor_phase::starting;
  std::optional<shutdown_mode> shutdown_;
  int restarts_ = 0;
  std::optional<node_index> node_;
  protocol::value_ptr death_;
};

} // namespace troupe::lineage

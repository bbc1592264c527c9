#pragma once

#include <deque>

#include "head/formats.hpp"
#include "head/session_table.hpp"
#include "head/storage.hpp"
#include "protocol/batch.hpp"
#include "protocol/driver_setup.hpp"
#include "protocol/status.hpp"

namespace troupe::head {

/// A process to start, as the driver of a detached actor.
struct driver_order {
  actor_id actor;
  /// It says this in `driver_ready`. Without an executable, that run is to be killed instead.
  std::uint64_t run;
  std::string program{};
  std::string executable{};
  /// The node that the actor prefers.
  std::string node{};
  std::optional<protocol::program_trial> trial{};
};

struct driver_exit {
  /// Continues a sentence about the process.
  std::string how;
  /// What it wrote to its lifeline.
  std::string words{};

  std::string text() const { return words.empty() ? how : "says: " + words; }
};

/// Changes to the stored state, and all that may be done only once they are stored.
struct commitment {
  std::vector<change> changes;
  std::map<link_id, protocol::outbox<protocol::to_tracker>> news;
  /// Each must lead to `driver_exited` in the end.
  std::vector<driver_order> drivers;
  /// Set when it may have shrunk: the executables that are still needed.
  std::optional<std::set<std::string>> executables;
  /// Those that have ended.
  std::map<actor_id, protocol::upgrade_outcome> upgrades;
};

/// The cluster's detached actors: their calls in order, their checkpoints, their drivers, and the
/// receipts that make a request count once. Does no I/O and reads no clock.
///
/// Its parts are registry_actors.cpp, registry_callers.cpp, registry_deadlocks.cpp and
/// registry_upgrades.cpp.
class registry {
public:
  /// Takes in what was stored, in the order of the keys. Throws `codec::malformed`.
  void load(std::string_view key, std::string_view value);
  /// Follows the last `load`.
  void start(instant now);

  void on(link_id from, protocol::subscribe&& record);
  /// Gives why a new request is refused, or nothing.
  using admission =
      std::function<std::string(const protocol::open_job&, const protocol::portable_call&)>;
  void on(link_id from, protocol::request&& record, const admission& admit);
  void on(link_id from, protocol::confirm&& record);
  void on(link_id from, protocol::head_echo&& record);
  void on(link_id from, protocol::driver_ready&& record);
  void on(link_id from, protocol::progress&& record);
  void on(link_id from, protocol::observed&& record);
  void on(link_id from, protocol::blocked_call&& record);
  void link_lost(link_id link);
  void driver_exited(actor_id id, std::uint64_t run, const driver_exit& how);
  /// False if it has ended already.
  bool carry_out(const protocol::remove_detached& wish);
  /// Leads to one of `commitment::upgrades`. An actor has one at a time.
  void carry_out(const protocol::upgrade_detached& wish);
  /// Has every actor saved and stopped, for as long as the head may take to stop.
  void pause_all();
  bool has_paused_all() const;

  void set_time(instant now) { now_ = now; }
  void tick();
  bool needs_ticks() const;

  commitment take();
  std::vector<protocol::detached_status> status() const;

private:
  void refuse(link_id from, const protocol::request& record, const std::string& why);
  struct upgrade {
    enum class stage : std::uint8_t {
      /// A process of the new program tries to load the last checkpoint, while the actor serves.
      trying,
      /// The old program saves it, and its calls are held back from now on.
      saving,
      /// The new program restores and saves it. Until then, nothing stored has changed.
      starting,
    };

    protocol::upgrade_detached wish;
    instant began;
    std::uint64_t trial_run;
    stage now = stage::trying;
    protocol::upgrade_outcome outcome{};
    /// How often the old program has been told to pause.
    int pauses = 0;
    /// Why it cannot save, if that is known.
    std::string why_unsaved{};
  };

  struct actor {
    stored_actor about;
    protocol::value_ptr checkpoint;
    /// Set once it has been constructed.
    std::optional<std::uint64_t> step;
    std::map<std::uint64_t, stored_call> calls;
    std::map<std::uint64_t, protocol::observed> told;
    std::uint64_t last_position = 0;
    std::uint64_t last_delivered = 0;
    /// The last call that any earlier driver was given.
    std::uint64_t delivered_before = 0;

    /// Zero while it has no driver.
    std::uint64_t run = 0;
    instant started{};
    std::optional<link_id> driver;
    /// Its driver has been told to end.
    bool stopping = false;
    /// How many of its drivers in a row have ended without finishing a call.
    int false_starts = 0;
    /// Its present driver has constructed or restored it.
    bool serving = false;
    /// What its driver has last said that it waits for, until it has other news.
    std::optional<protocol::blocked_call> blocked;
    /// Set while it is down for a failure, until its next call.
    std::optional<protocol::failure> problem;
    std::optional<upgrade> upgrading;
    /// When its present driver was told to pause.
    std::optional<instant> pausing;

    bool is_at(upgrade::stage stage) const { return upgrading && upgrading->now == stage; }
    /// What its next driver is to run.
    protocol::open_job program(actor_id id) const;
    /// How many finished calls its checkpoint does not cover.
    std::uint64_t logged_calls() const;
    const protocol::recovery_plan& plan() const { return about.settings.plan; }
    protocol::failure death_by(std::string text) const;
  };

  // Actors.
  protocol::value_ptr create(const protocol::open_job& job, protocol::request&& record);
  /// Gives its position, or its result if it has one already.
  std::pair<std::uint64_t, protocol::value_ptr> enqueue(protocol::request&& record);
  void deliver(actor& target);
  void start_driver(actor_id id, actor& target);
  void stop_driver(actor_id id, actor& target);
  /// Sees to an actor that was running when its driver went, and starts the next.
  void resume(actor_id id, const std::string& because);
  void finish_call(actor_id id, actor& target, const protocol::call_result& outcome);
  void fail_calls(actor_id id, actor& target, const protocol::failure& cause);
  void fail(actor_id id, const protocol::failure& cause, bool own_doing);
  /// For when the calls that took the last steps will not run again.
  void abandon_steps(actor_id id, actor& target);
  void set_step(actor_id id, actor& target, std::uint64_t step);
  /// Null unless that link is the present driver of one.
  std::pair<const actor_id, actor>* actor_on(link_id link);
  void remove(actor_id id, const protocol::failure& cause);
  protocol::directory directory() const;
  void publish();

  void break_cycle(const std::vector<actor_id>& cycle);

  // Upgrades.
  void end_trial(actor_id id, actor& target, const driver_exit& how);
  void pause(actor& target);
  /// Takes the next step of an upgrade that is `saving`.
  void advance_upgrade(actor_id id, actor& target);
  /// False if the new program has failed, and the record is to be dropped.
  bool admit_to_upgrade(actor_id id, actor& target, const protocol::progress& record);
  /// With a `problem`, the actor goes on in its old program.
  void end_upgrade(actor_id id, actor& target, std::string problem);
  void tick_upgrade(actor_id id, actor& target);
  bool is_closing() const { return closing_since_.has_value(); }

  // Callers.
  /// The job at the other end of that link, or null.
  const protocol::open_job* job_on(link_id link);
  void bind(link_id link, protocol::open_job job);
  void answer(task_id request, actor_id id, std::uint64_t position,
              const protocol::value_ptr& result);
  void drop_receipts(object_id job);

  template <class Record> void put(const entry_key& key, const Record& record) {
    next_.changes.push_back({to_bytes(key), codec::encode(record)});
  }
  void erase(const entry_key& key) { next_.changes.push_back({to_bytes(key), std::nullopt}); }

  instant now_{};
  commitment next_;
  std::map<actor_id, actor> actors_;
  bool directory_changed_ = false;
  std::optional<instant> closing_since_;
  /// Only the newest of an actor's checkpoints is written.
  std::set<actor_id> newly_saved_;
  /// Why the last few actors went.
  std::deque<std::pair<actor_id, protocol::failure>> recent_deaths_;

  /// A job is a client.
  session_table<protocol::open_job, task_id, receipt> callers_;
  /// The jobs whose receipts have been dropped for their absence.
  id_set forgotten_;
};

} // namespace troupe::head

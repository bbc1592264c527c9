#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/time.hpp"
#include "head/formats.hpp"
#include "head/storage.hpp"
#include "protocol/batch.hpp"
#include "protocol/status.hpp"

namespace troupe::head {

/// A process to start, as the home of a detached actor.
struct home_order {
  actor_id actor;
  /// It says this in `home_ready`. Without an executable, that run is to be killed instead.
  std::uint64_t run;
  std::string program{};
  std::string executable{};
  /// The node that the actor prefers.
  std::string node{};
};

/// Changes to the stored state, and all that may be done only once they are stored.
struct commitment {
  std::vector<change> changes;
  std::map<link_id, protocol::outbox<protocol::to_home>> news;
  /// Each must lead to `home_exited` in the end.
  std::vector<home_order> homes;
  std::vector<link_id> closed;
  /// Set when it may have shrunk: the executables that are still needed.
  std::optional<std::set<std::string>> executables;
};

/// The cluster's detached actors: their calls in order, their checkpoints, their homes, and the
/// receipts that make a request count once. Does no I/O and reads no clock.
///
/// Its parts are registry_actors.cpp and registry_callers.cpp.
class registry {
public:
  /// Takes in what was stored, in the order of the keys. Throws `codec::malformed`.
  void load(std::string_view key, std::string_view value);
  /// Follows the last `load`.
  void start(instant now);

  void on(link_id from, protocol::subscribe&& record);
  void on(link_id from, protocol::request&& record);
  void on(link_id from, protocol::confirm&& record);
  void on(link_id from, protocol::head_echo&& record);
  void on(link_id from, protocol::home_ready&& record);
  void on(link_id from, protocol::progress&& record);
  void on(link_id from, protocol::observed&& record);
  void link_lost(link_id link);
  /// `how` continues a sentence about the process.
  void home_exited(actor_id id, std::uint64_t run, const std::string& how);
  /// For `remove` and `upgrade`. Gives why it was not carried out, or nothing.
  std::string carry_out(const protocol::order& wish);

  /// The job that a link is of, or null.
  const protocol::open_job* job_on(link_id link) const;
  bool has_receipt(task_id id) const { return receipts_.contains(id); }
  void refuse(link_id from, const protocol::request& record, const std::string& why);

  void set_time(instant now) { now_ = now; }
  void tick();
  bool needs_ticks() const;

  commitment take();
  std::vector<protocol::detached_status> status() const;

private:
  struct actor {
    stored_actor about;
    protocol::value_ptr checkpoint;
    /// Set once it has been constructed.
    std::optional<std::uint64_t> step;
    std::map<std::uint64_t, stored_call> calls;
    std::map<std::uint64_t, protocol::observed> told;
    std::uint64_t last_position = 0;
    std::uint64_t last_delivered = 0;
    /// To earlier homes.
    std::uint64_t delivered_before = 0;

    /// Zero while it has no home.
    std::uint64_t run = 0;
    instant started{};
    std::optional<link_id> home;
    /// Its home has been told to end.
    bool stopping = false;
    /// Homes that have ended in a row, with nothing to show.
    int false_starts = 0;
    /// The present one has had something to show.
    bool serving = false;
    /// Set while it is down for a failure, until its next call.
    std::optional<protocol::failure> problem;

    const protocol::recovery_plan& plan() const { return about.settings.plan; }
    protocol::failure death_by(std::string text) const;
  };

  struct caller {
    protocol::open_job job;
    std::optional<link_id> link;
    /// Links are numbered as they come, so an older one is stale.
    link_id newest{};
    instant absent_since{};
    std::set<task_id> receipts;
  };

  // Actors.
  protocol::value_ptr create(const protocol::open_job& job, protocol::request&& record);
  /// Gives its position, or its result if it has one already.
  std::pair<std::uint64_t, protocol::value_ptr> enqueue(protocol::request&& record);
  void deliver(actor& target);
  void start_home(actor_id id, actor& target);
  void stop_home(actor_id id, actor& target);
  /// Sees to an actor that was running when its home went, and starts the next.
  void resume(actor_id id, const std::string& because);
  void finish_call(actor_id id, actor& target, const protocol::call_result& outcome);
  void fail_calls(actor_id id, actor& target, const protocol::failure& cause);
  void fail(actor_id id, const protocol::failure& cause, bool own_doing);
  /// For when the calls that took the last steps will not run again.
  void abandon_steps(actor_id id, actor& target);
  void set_step(actor_id id, actor& target, std::uint64_t step);
  /// Null unless that link is the present home of one.
  std::pair<const actor_id, actor>* actor_on(link_id link);
  void remove(actor_id id, const protocol::failure& cause);
  protocol::directory directory() const;
  void publish();

  // Callers.
  void bind(link_id link, protocol::open_job job);
  void unbind(caller& who);
  caller* caller_on(link_id link);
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
  /// Only the newest of an actor's checkpoints is written.
  std::set<actor_id> newly_saved_;
  /// Why the last few actors went.
  std::deque<std::pair<actor_id, protocol::failure>> epitaphs_;

  std::map<object_id, caller> callers_;
  std::map<link_id, object_id> jobs_by_link_;
  id_map<receipt> receipts_;
  id_set forgotten_;
};

} // namespace troupe::head

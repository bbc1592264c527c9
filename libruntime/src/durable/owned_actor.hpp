#pragma once

#include <boost/container/devector.hpp>
#include <boost/intrusive/list.hpp>

#include "durable/channel_table.hpp"
#include "durable/host_keeper.hpp"
#include "durable/receipt_table.hpp"

namespace troupe::durable {

class owned_actor;

using idle_hook =
    boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

/// What an owner has of one group, which all of its actors there share.
struct group_context {
  group_context(owner_context& node, host_launcher& launcher, const protocol::grant& given)
      : node(node), id(given.group), origin(given.origin), because(given.because),
        trial(given.trial), host(node, launcher, given) {}

  owner_context& node;
  const group_id id;
  const protocol::actor_origin origin;
  /// Why its actors last left a host, such as "when the head restarted".
  std::string because;
  protocol::probation trial;
  host_keeper host;
  boost::unordered_flat_map<protocol::stay_id, owned_actor*> stays{};
  /// The entities that have no call, in the order that they came to have none.
  boost::intrusive::list<owned_actor, boost::intrusive::base_hook<idle_hook>,
                         boost::intrusive::constant_time_size<false>>
      idle{};
  /// How many of its actors have calls in the host.
  std::size_t busy = 0;
  protocol::group_usage usage{id};
};

/// What one shard's actors share.
class shard_context {
public:
  shard_context(group_context& group, shard_index index, protocol::grant_id grant)
      : group(group), index(index),
        receipts(group.node, grant, key_of(row_kind::receipts, group.id, index)) {}

  group_context& group;
  const shard_index index;
  receipt_table receipts;
  /// How many of its actors have a state.
  std::uint64_t count = 0;
  /// How many calls their jobs have handed over, and that have yet to be written.
  std::size_t unstored_calls = 0;
  /// Counts its rounds.
  std::uint64_t round = 1;
  /// Its actors take no further work, but for what other durable actors are waiting for.
  bool is_leaving = false;

  /// What is to go with the next round.
  virtual round_part& next() = 0;
  /// Leads to `owned_actor::loaded`.
  virtual void load(owned_actor& actor) = 0;
  /// Leads to `owned_actor::advance` at each tick, until that is no longer wanted.
  virtual void look_again(owned_actor& actor) = 0;
  /// The detached actor has ended. No answer leaves until the registry has freed its name.
  virtual void announce_end(const protocol::failure& cause) = 0;

protected:
  ~shard_context() = default;
};

/// A durable actor, for as long as its owner has anything to do with it: its calls in order, its
/// stay in a host, and the writing of what that reports.
class owned_actor final : public idle_hook {
public:
  /// An actor is loaded this long before a timer of its is due.
  static constexpr wall_time lead = 1'000'000'000;

  owned_actor(shard_context& shard, std::string key) : shard_(shard), key_(std::move(key)) {}
  owned_actor(const owned_actor&) = delete;
  owned_actor& operator=(const owned_actor&) = delete;
  ~owned_actor();

  const std::string& key() const { return key_; }
  shard_index shard() const { return shard_.index; }
  std::string key_of(row_kind kind) const;
  protocol::failure death_by(std::string text) const;
  instant idle_since() const { return idle_since_; }
  /// When it must next be loaded.
  wall_time wake() const { return schedule_.indexed; }
  /// Whether it has work in its host that a move would cut short.
  bool is_busy() const { return delivered_ > 0 || has_tasks_; }
  /// Whether an owner that drops it has nothing to do for it until it `wake`s.
  bool can_be_dropped() const;
  /// Whether nothing at all is left of a detached actor.
  bool is_emptied() const;
  std::size_t logged_calls() const { return more_ ? more_->logged.size() : 0; }
  /// Whether a detached actor that is leaving has yet to be saved, and still may be.
  bool awaits_save() const;

  /// Does whatever is due. Call it after any of the rest.
  void advance();
  void loaded(std::span<protocol::rows> found);

  void enqueue(protocol::request&& record);
  void add_read(const protocol::request& record);
  void drop_read(task_id id);
  bool has_read(task_id id) const {
    return more_ && more_->channels && more_->channels->has_read(id);
  }
  /// Has that job's calls stored.
  void hand_over(object_id job);
  /// `done` hears whether it had a state.
  void remove(std::function<void(bool)> done);

  void on(protocol::progress&& record);
  void on(protocol::blocked_call&& record);
  void end_probation();
  /// Takes it out of its host, which is told unless it has gone.
  void end_stay();
  /// With `is_own_doing`, it has failed while it was serving.
  void fail(const protocol::failure& cause, bool is_own_doing);

private:
  struct queued_call {
    task_id id;
    std::string call;
    std::uint64_t position;
    protocol::task_kind kind;
    bool is_patient;
    bool again;
    /// A durable actor's method or task is waiting for it.
    bool is_awaited = false;
    task_id own_timer{};
    /// It has a row, or is to get one.
    bool is_stored = false;
    bool must_store = false;
    /// For an actor that keeps no state: its row says that it has begun, or is about to.
    bool is_beginning = false;
    bool has_begun = false;
  };

  /// What few actors have.
  struct extras {
    /// The positions of the finished calls that no checkpoint covers.
    std::vector<std::uint64_t> logged{};
    std::set<task_id> replies{};
    std::optional<channel_table> channels{};
    std::vector<std::function<void(bool)>> removals{};
    /// What its host has reported since it passed its probation.
    std::vector<protocol::progress> on_probation{};
    /// Set while it is down for a failure.
    std::optional<protocol::failure> problem{};
    instant next_try{};
    int save_attempts = 0;
    bool is_pausing = false;
  };

  extras& more() { return *(more_ ? more_ : more_ = std::make_unique<extras>()); }
  channel_table& channels();
  const protocol::recovery_plan& plan() const { return shard_.group.origin.settings.plan; }
  bool is_entity() const { return shard_.group.origin.is_entity; }
  std::string part_key(const std::string& own) const { return key_of(row_kind::part) + own; }

  // Loading, in owned_actor_loading.cpp.
  bool wants_host() const;
  bool has_work_left() const;
  void take_stock(const protocol::rows& state, const protocol::rows& parts);
  void found_damage(const std::string& problem);
  /// False if it has ended at that.
  bool restart_without_state();
  void begin_stay(std::span<protocol::rows> found);

  // Calls.
  void deliver();
  void set_delivered(std::size_t count);
  void store_call(queued_call& call, std::uint64_t digest = 0);
  /// Takes it out of the queue. With a `digest`, it is logged.
  void finish_call(std::size_t at, const protocol::call_result& outcome);
  void fail_calls(const protocol::failure& cause, bool even_patient);

  // What it has stored, in owned_actor_storing.cpp.
  void store(protocol::progress& record);
  void store_state(const protocol::value& checkpoint);
  void write_state(std::optional<std::string> bytes);
  void erase_state();
  /// For an actor that has no host to do that.
  void delete_state();
  void end(const protocol::failure& cause);
  /// Whatever else must be in the round of its other changes.
  void store_the_rest();
  void store_schedule();

  shard_context& shard_;
  const std::string key_;
  boost::container::devector<queued_call> calls_;
  /// How many of those have rows.
  std::size_t stored_calls_ = 0;
  /// How many its host has.
  std::size_t delivered_ = 0;
  std::uint64_t last_position_ = 0;
  protocol::stay_id stay_{};
  /// As it is stored, but for a later `for_host`.
  struct {
    wall_time for_host = protocol::never;
    wall_time indexed = protocol::never;
    std::unique_ptr<protocol::failure> end;
  } schedule_;
  /// Of its stored state. Zero if it has none.
  std::uint64_t state_digest_ = 0;
  /// The round that has its last write of that, and its place there.
  std::pair<std::uint64_t, std::size_t> state_write_{};
  instant idle_since_{};
  std::unique_ptr<extras> more_;
  /// It has been loaded once, so this has all that its owner has stored.
  bool is_known_ = false;
  bool is_loading_ = false;
  bool has_schedule_changed_ = false;
  bool is_serving_ = false;
  bool has_tasks_ = false;
};

} // namespace troupe::durable

#pragma once

#include "durable/shard.hpp"
#include "protocol/status.hpp"

namespace troupe::durable {

/// What an owner needs done outside itself.
class owner_effects : public host_launcher {
public:
  virtual void tell(link_id link, protocol::outbox<protocol::to_tracker>& news) = 0;
  virtual void tell(link_id link, protocol::outbox<protocol::to_registry>& news) = 0;
  /// Must lead to a `round_done`.
  virtual void run_in(const std::string& database, protocol::storage_round work) = 0;
  /// The node is then to join again.
  virtual void hang_up(link_id registry) = 0;

protected:
  ~owner_effects() = default;
};

/// A node's part in durable actors: the shards that the registry has given it, their hosts, and the
/// rounds in which all that they do is stored. It has them for as long as its link to the registry
/// lasts. Does no I/O and reads no clock.
///
/// Give it records and events, then `flush`.
class owner {
public:
  /// A job's receipts are kept for `absence` after its link has gone.
  owner(std::string node, owner_effects& outside,
        instant::duration absence = limits::absent_caller);

  void on(link_id from, protocol::request&& record);
  void on(link_id, protocol::confirm&& record);
  void on(link_id from, protocol::hand_over&& record);
  void on(link_id, protocol::farewell&& record);

  void on(link_id from, protocol::lease&& record);
  void on(link_id from, protocol::grant&& record);
  void on(link_id from, protocol::revoke&& record);
  void on(link_id from, protocol::probation_ended&& record);
  void on(link_id from, protocol::group_ended&& record);
  void on(link_id from, protocol::delete_entity&& record);
  void on(link_id from, protocol::break_deadlock&& record);
  void on(link_id, protocol::round_done&& record);

  void on(link_id from, protocol::host_ready&& record);
  void on(link_id from, protocol::progress&& record);
  void on(link_id from, protocol::blocked_call&& record);
  void host_exited(std::uint64_t run, const host_exit& how);
  void link_lost(link_id link);

  void set_time(instant now, wall_time wall);
  static constexpr std::chrono::milliseconds tick_period{100};
  bool needs_ticks() const { return !groups_.empty() || !node_.trouble.empty(); }
  void tick();
  void flush();

  protocol::owner_status status() const;

private:
  struct owned_group {
    owned_group(owner_context& node, host_launcher& launcher, const protocol::grant& given)
        : shared(node, launcher, given), shards(shards_of(given.origin)) {}

    group_context shared;
    /// Null for those of other owners.
    std::vector<std::unique_ptr<shard>> shards;
    std::size_t shard_count = 0;
    protocol::group_usage reported{};
    instant last_hosted{};

    template <class Action> void for_each_shard(Action action) const {
      for (const auto& each : shards)
        if (each)
          action(*each);
    }
  };

  /// Each gives null if there is none.
  owned_group* group_of(group_id id) const { return lookup(groups_, id); }
  shard* shard_at(group_id group, shard_index index) const;
  owned_actor* actor_in(protocol::stay_id stay, std::optional<link_id> host = {}) const;

  void host_lost(owned_group& group, std::string because);
  void unload_idle(owned_group& group);
  void report_usage(owned_group& group, bool only_if_urgent);
  void drop(shard& gone);
  void drop_all();

  void begin_round();
  void round_failed(const protocol::round_done& record);
  void send_releases();
  void set_trouble(const std::string& text);

  owner_effects& outside_;
  owner_context node_;
  std::optional<link_id> registry_;
  protocol::lease lease_{};

  /// Those that have something for a round, and those that are leaving.
  std::deque<shard*> dirty_;
  std::vector<shard*> leaving_;
  std::map<group_id, std::unique_ptr<owned_group>> groups_;

  /// The shards in the round under way, with how many ranges each has. One that has gone is null.
  std::optional<std::vector<std::pair<shard*, std::size_t>>> round_;
  /// What is to be said after the round under way.
  struct {
    std::vector<protocol::released> releases;
    std::vector<std::pair<link_id, protocol::hand_over>> hand_overs;
  } after_round_;
  /// These wait for the next.
  std::vector<protocol::released> releases_;
  /// Those that wait for calls to go into a round.
  std::vector<std::pair<link_id, protocol::hand_over>> hand_overs_;
  instant next_round_{};
  std::optional<instant> full_since_;
  /// A round has failed since the last that has not, and may have been stored all the same.
  bool may_be_stored_ = false;
  /// A detached actor may have come to serve, or failed.
  bool has_urgent_news_ = false;
  /// Actors are loaded in the next round, however busy their hosts are.
  bool must_load_ = false;
};

} // namespace troupe::durable

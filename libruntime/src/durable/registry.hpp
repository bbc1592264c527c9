#pragma once

#include "durable/cycle_finder.hpp"
#include "durable/shard_assigner.hpp"
#include "storage/group_commit.hpp"

namespace troupe::durable {

/// What the registry needs done outside itself.
class registry_effects : public storage::committer {
public:
  virtual void tell(link_id link, protocol::outbox<protocol::to_tracker>& news) = 0;
  virtual void tell(link_id link, protocol::outbox<protocol::to_owner>& news) = 0;
  /// Each commit from now on first opens those epochs, and closes the rest.
  virtual void admit_only(const std::set<protocol::epoch>& writers) = 0;
  /// Has the next commit make an executable durable that was shipped to this node. Gives why it
  /// cannot, or nothing.
  virtual std::string keep_executable(const std::string& hash) = 0;
  virtual void keep_only(const std::set<std::string>& executables) = 0;

protected:
  ~registry_effects() = default;
};

/// The head's part in durable actors: which groups there are, their programs, and who owns their
/// shards. It sees none of their calls. Nothing that follows from a change leaves it before that
/// change is stored. Does no I/O and reads no clock.
///
/// Give it records and events, then `flush`. Its parts are registry.cpp and registry_orders.cpp.
class registry {
public:
  using reply = commitment::reply;

  /// `stored` are the rows of the kind `group`.
  registry(const protocol::rows& stored, shard_assigner::settings chosen, instant now,
           registry_effects& outside);

  void on(link_id from, protocol::open_directory&& record);
  void on(link_id from, protocol::detach&& record);
  void on(link_id from, protocol::find_shards&& record);
  void on(link_id from, protocol::registry_echo&& record);

  void on(link_id from, protocol::owner_joined&& record) { shards_.on(from, record); }
  void on(link_id from, protocol::granted&& record);
  void on(link_id from, protocol::released&& record) { shards_.on(from, record); }
  void on(link_id from, protocol::probation_ended&& record);
  void on(link_id from, protocol::group_ended&& record);
  void on(link_id from, protocol::group_emptied&& record);
  void on(link_id from, protocol::group_usage&& record);
  void on(link_id, protocol::delete_entity&& record);
  void on(link_id from, protocol::blocked_call&& record) {
    cycles_.add(from, std::move(record), now_);
  }
  void link_lost(link_id link);

  /// Each calls `done` once it is stored, or has failed.
  void carry_out(const protocol::remove_group& wish, reply done);
  void carry_out(protocol::save_durable, reply done);
  void carry_out(const protocol::remove_entity& wish,
                 std::function<void(const std::string& problem, bool existed)> done);
  /// The new program has passed its trial.
  void carry_out(const protocol::upgrade_group& wish,
                 std::function<void(protocol::upgrade_outcome)> done);
  /// `problem` is empty on success. Otherwise the commit is tried again at the next tick.
  void committed(const std::string& problem);

  void set_time(instant now) { now_ = now; }
  static constexpr std::chrono::milliseconds tick_period{250};
  bool needs_ticks() const;
  void tick();
  void flush();

  protocol::durable_status status() const;

private:
  struct deletion {
    protocol::remove_entity wish;
    std::function<void(const std::string&, bool)> done;
    instant since;
    /// It is sent only once, or it might delete what has been made since.
    bool is_sent = false;
  };

  /// Gives why it cannot be, or nothing.
  std::string add(group_id id, protocol::actor_origin origin,
                  const protocol::program_name& program);
  std::string keep_executable(const std::string& hash);
  /// Null unless that link owns the detached actor.
  group* owned_by(link_id link, group_id id);
  void begin_removal(group& target, const protocol::failure& cause);
  void erase_removed();
  void publish();
  void release(commitment stored);

  // Operators' orders.
  void send_deletion(std::uint64_t token, deletion& each);
  void advance_upgrade(group& target);
  void switch_program(group& target);
  /// With a `problem`, the group goes on in its old program.
  void end_upgrade(group& target, const std::string& problem);
  void advance_orders();

  registry_effects& outside_;
  instant now_;
  commitment next_;
  group_table groups_{next_};
  shard_assigner shards_;
  cycle_finder cycles_;
  storage::group_commit<commitment> commit_{"the head", "durable actors wait"};
  /// Each tracker's program.
  std::map<link_id, protocol::program_name> trackers_;
  /// Executables that came during the present commit, which are needed though it does not say so.
  std::set<std::string> newly_kept_;
  /// The groups that are being removed, and those that are being upgraded.
  std::set<group_id> removals_;
  std::set<group_id> upgrades_;
  /// Questions about types whose rows are about to be erased.
  std::vector<std::pair<link_id, protocol::find_shards>> postponed_;
  std::map<std::uint64_t, deletion> deletions_;
  std::uint64_t last_token_ = 0;
  std::optional<instant> closing_since_;
  std::vector<reply> after_saves_;
};

} // namespace troupe::durable

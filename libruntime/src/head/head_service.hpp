#pragma once

#include "head/group_commit.hpp"
#include "head/membership.hpp"
#include "head/registry.hpp"
#include "slots/allocator.hpp"

namespace troupe::head {

/// What the head needs done outside itself.
class effects : public committer {
public:
  virtual void tell(link_id link, protocol::outbox<protocol::from_head>& news) = 0;
  virtual void tell(link_id link, protocol::outbox<protocol::to_tracker>& news) = 0;
  /// As `driver_order` says.
  virtual void start_driver(const driver_order& order) = 0;
  virtual void kill_driver(const driver_order& order) = 0;
  /// Has the next commit make an executable durable that was shipped to this node. Gives why it
  /// cannot, or nothing.
  virtual std::string keep_executable(const std::string& hash) = 0;
  virtual void keep_only(const std::set<std::string>& executables) = 0;

protected:
  ~effects() = default;
};

/// The head. Nothing that follows from a change leaves it before that change is stored, and all
/// that happens during one commit shares the next. Membership and slots never wait for the disk.
/// Does no I/O and reads no clock.
///
/// Give it records and events, then `flush`.
class head_service {
public:
  using reply = std::function<void(const std::string&)>;

  /// `stored` has been loaded. Slots are handed out in `node_order`.
  head_service(registry stored, instant now, effects& outside,
               std::vector<std::string> node_order = {});

  template <class Record> void receive(link_id from, Record&& record) {
    if constexpr (std::is_same_v<Record, protocol::join> ||
                  std::is_same_v<Record, protocol::subscribe> ||
                  std::is_same_v<Record, protocol::request>)
      on(from, std::forward<Record>(record));
    else if constexpr (std::is_same_v<Record, protocol::want_slots> ||
                       std::is_same_v<Record, protocol::have_slots>)
      slots_.on(from, std::forward<Record>(record));
    else
      actors_.on(from, std::forward<Record>(record));
  }

  void link_lost(link_id link);
  void driver_exited(actor_id id, std::uint64_t run, const driver_exit& how) {
    actors_.driver_exited(id, run, how);
  }
  /// Each calls `done` once it is stored, with nothing or else with the problem.
  void carry_out(const protocol::remove_detached& wish, reply done);
  void carry_out(protocol::save_detached, reply done);
  void carry_out(const protocol::upgrade_detached& wish,
                 std::function<void(protocol::upgrade_outcome)> done);
  /// `problem` is empty on success. Otherwise the commit is tried again at the next tick.
  void committed(const std::string& problem);

  void set_time(instant now) { actors_.set_time(now); }
  void tick();
  bool needs_ticks() const { return !commit_.trouble().empty() || actors_.needs_ticks(); }
  void flush();

  protocol::head_status status() const { return {members_.current().nodes, actors_.status()}; }

private:
  using replies = std::vector<reply>;

  void on(link_id from, protocol::join&& record);
  void on(link_id from, protocol::subscribe&& record);
  void on(link_id from, protocol::request&& record);
  /// Gives why it cannot be stored, or nothing.
  std::string admit(const protocol::open_job& caller, const protocol::portable_call& call);
  std::string keep_executable(const std::string& hash);
  void greet(link_id tracker);
  void reply_after(commitment& next);
  void release(commitment stored, const replies& waiting);

  effects& outside_;
  membership members_;
  registry actors_;
  slots::allocator slots_;
  std::set<link_id> trackers_;
  group_commit<std::pair<commitment, replies>> commit_{"the head", "detached actors wait"};
  /// Who waits for the next commit.
  replies next_replies_;
  /// Who waits for all actors to be saved, and for each upgrade.
  replies after_saves_;
  std::map<actor_id, std::function<void(protocol::upgrade_outcome)>> upgraders_;
  /// Executables that came during the present commit, which are needed though it does not say so.
  std::set<std::string> newly_kept_;
  bool owes_commit_ = false;
};

} // namespace troupe::head

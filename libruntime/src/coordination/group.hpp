#pragma once

#include <map>
#include <set>

#include "coordination/key_space.hpp"
#include "coordination/member_list.hpp"

namespace troupe::coordinator {

/// A group's members, keys and barriers. `group_members.cpp` has who is connected and who has
/// failed, and `group_barriers.cpp` the calls that wait for each other.
///
/// An arrival counts only while its call waits, and is not stored: after a restart the clients
/// send those calls again, and the barrier forms anew with the deadline that they were told.
class group {
public:
  /// `now` refers to the service's time, which keeps advancing.
  group(std::string name, stored_group stored, session_layer& sessions, const instant& now);

  /// Throws `codec::malformed`.
  void load(const row_key& row, std::string_view value);
  /// Call it once every row is loaded.
  void start();

  const stored_group& stored() const { return stored_; }
  key_space& keys() { return keys_; }
  std::vector<coordination::member_report> report() const;
  coordination::group_summary summary() const;
  bool all_have_left() const;

  /// Gives the caller's rank, or why it is none of the members.
  std::pair<rank, status> identify(const caller& from) const;

  // For a caller that has been identified.

  void on(ticket call, rank member, const ask<join_group>& wish);
  void on(ticket call, rank member, const ask<heartbeat>& wish);
  void on(link_id link, rank member, const beat& sign);
  void on(ticket call, rank member, const ask<report_error>& wish);
  void on(ticket call, rank member, const ask<reset_member>& wish);
  void on(ticket call, rank member, const ask<shut_down>& wish);
  void on(ticket call, rank member, const ask<wait_for_all>& wish);
  void on(ticket call, rank member, const ask<arrive>& wish);
  void on(ticket call, rank member, const ask<cancel_barrier>& wish);

  /// When `tick` has something to do, or the end of time.
  instant next_deadline() const;
  void tick();

  void touch() { idle_sweeps_ = 0; }
  bool needs_sweeps() const { return !stored_.rules.keep || !finished_.empty(); }
  /// True once it has been out of use for long enough to go.
  bool sweep();
  /// Erases all that it has stored, and tells all who depend on it.
  void close(const status& why);

private:
  using member_state = coordination::member_state;

  struct member_record : stored_member {
    /// The link by which it was last heard.
    link_id link = link_id::self;
    /// For one that is connected, of its next heartbeat. For one that has just disconnected, of
    /// those that may still be on their way.
    std::optional<instant> deadline{};
  };

  struct open_barrier {
    /// Sorted. Empty for all members.
    std::vector<rank> members;
    std::chrono::nanoseconds patience{};
    instant deadline = instant::max();
    /// Its deadline has come from a caller that was at it before a restart.
    bool resumed = false;
    /// If it has formed anew, those that had come before are not missed until this.
    instant earliest_end{};
    /// Each call's own deadline. The end of time if the barrier's binds it.
    std::map<rank, std::map<ticket, instant>> arrived{};
    std::set<std::tuple<instant, rank, ticket>> own_deadlines{};
    /// Those that came, and left at their own deadlines.
    std::set<rank> gave_up{};

    instant next_deadline() const {
      return own_deadlines.empty() ? deadline
                                   : std::min(deadline, std::get<0>(*own_deadlines.begin()));
    }
  };

  struct finished_barrier : stored_barrier {
    std::uint64_t sweep = 0;
  };

  // group_members.cpp
  member_state state_of(rank member) const;
  std::string name_of(rank member) const { return to_string(member_list_.id_of(member)); }
  void save(rank member);
  void set_deadline(rank member, std::optional<std::chrono::nanoseconds> after);
  /// Why the caller, which has joined, no longer speaks for that member, or nothing.
  status check_superseded(rank member, const caller& from) const;
  status hear(link_id link, rank member, const caller& from);
  bytes_ptr pack_welcome(bool again = false) const;
  status first_failure() const;
  void fail(rank member, code why, std::string message, bool reported = false);
  void mark_failed(rank member, status cause);
  void disconnect(rank member, bool for_good);
  void expire_members();

  // group_barriers.cpp
  void enter(ticket call, rank member, const barrier_name& name, std::vector<rank> members,
             std::uint64_t patience_ms, const std::optional<barrier_time>& told);
  void tell_terms(const open_barrier& barrier, ticket call, instant own_deadline);
  void withdraw(const barrier_name& name, rank member, ticket call);
  /// The error that says that `what` cannot pass because of that member.
  status broken_by(rank member, const std::string& what) const;
  /// The same, if any of those members has failed or left.
  status check_present(const std::vector<rank>& members, const std::string& what) const;
  std::vector<rank> absent_from(const open_barrier& barrier) const;
  void finish(barrier_name name, const status& outcome);
  void finish_shutdown(const open_barrier& barrier, const status& outcome);
  void break_barriers(rank member);
  void forget_oldest_barrier();
  void end_device_waits(const status& outcome, const bytes_ptr& devices = {});
  void withdraw_device_wait(ticket call);
  void expire_barriers();

  std::string name_;
  stored_group stored_;
  session_layer& sessions_;
  const instant& now_;
  member_list member_list_;
  key_space keys_;
  std::uint64_t sweeps_ = 0;
  std::uint64_t idle_sweeps_ = 0;

  /// A member that has never left its initial state may have no entry.
  std::map<rank, member_record> members_;
  std::set<std::pair<instant, rank>> member_deadlines_;
  /// Those that are connected, and have had no news of a failure.
  std::set<rank> unaware_;
  /// Those that have failed, or have shut down.
  std::set<rank> gone_;

  std::map<barrier_name, open_barrier> open_;
  std::set<std::pair<instant, barrier_name>> barrier_deadlines_;
  std::map<barrier_name, finished_barrier> finished_;
  std::map<std::uint64_t, barrier_name> finished_order_;

  /// The calls of `wait_for_all`, and their deadlines.
  std::map<ticket, instant> device_waits_;
  std::set<std::pair<instant, ticket>> device_deadlines_;
  rank with_devices_ = 0;
  std::size_t device_bytes_ = 0;
};

/// What devices count for against the limits.
std::size_t weight_of(const std::vector<std::string>& devices);

} // namespace troupe::coordinator

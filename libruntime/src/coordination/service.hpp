#pragma once

#include <map>

#include "coordination/group.hpp"

namespace troupe::coordinator {

/// The coordination service. Does no I/O and reads no clock.
///
/// `load` each stored row in order, and `start`. Then give it records and events, and `flush`.
class service {
public:
  /// Throws `codec::malformed`.
  void load(std::string_view key, std::string_view value);
  void start(instant now, effects& outside);

  /// Throws `codec::malformed`.
  void receive(link_id from, std::string_view records);
  void link_lost(link_id link) { sessions_.link_lost(link); }
  /// `problem` is empty on success.
  void committed(const std::string& problem);
  void flush();

  void set_time(instant now) { now_ = now; }
  /// No later than this, `flush` must be called. The end of time if there is no need.
  instant next_deadline() const { return next_deadline_; }
  /// While this holds, `sweep` must be called once a `sweep_period`.
  bool needs_sweeps() const { return sweeps_wanted_ || sessions_.needs_sweeps(); }
  void sweep();

  std::vector<coordination::group_summary> overview() const;

private:
  using group_table = std::map<std::string, group>;

  template <class Record> void on(link_id from, Record record) {
    sessions_.on(from, std::move(record));
  }
  template <class What> void on(link_id from, ask<What>&& wish);
  void on(link_id from, const beat& sign);

  void carry_out(ticket call, ask<create_group> wish);
  void carry_out(ticket call, const ask<remove_group>& wish);
  void carry_out(ticket call, const ask<list_groups>& wish);
  template <class What> void carry_out(ticket call, const ask<What>& wish);

  /// The caller's group, or null and why.
  std::pair<group*, status> group_of(const caller& from);
  group_table::iterator remove(group_table::iterator doomed);
  void note_deadlines(const group& changed);
  void tick();

  effects* outside_ = nullptr;
  instant now_{};
  instant next_deadline_ = instant::max();
  instant next_retry_{};
  bool sweeps_wanted_ = false;
  session_layer sessions_{"the coordination service"};
  key_space shared_keys_{{}, sessions_};
  group_table groups_;
};

} // namespace troupe::coordinator

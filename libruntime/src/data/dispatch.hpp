#pragma once

#include "config/cluster.hpp"
#include "data/dispatcher/state.hpp"

namespace troupe::data {

service_config rules_of(const config::cluster& cluster);

/// The dispatcher's state machine. It hands out work, and never sees an element. Does no I/O and
/// reads no clock. It routes calls to the parts in data/dispatcher/.
///
/// `load` each stored row in order, and `start`. Then give it records and events, and `flush`.
class dispatch {
public:
  explicit dispatch(service_config rules) : db_{std::move(rules)} {}
  dispatch(const dispatch&) = delete;
  dispatch& operator=(const dispatch&) = delete;

  /// Throws `codec::malformed`.
  void load(std::string_view key, std::string_view value);
  void start(instant now, coordinator::effects& outside);

  /// Throws `codec::malformed`.
  void receive(link_id from, std::string_view records);
  void link_lost(link_id link) { db_.sessions.link_lost(link); }
  /// `problem` is empty on success.
  void committed(const std::string& problem);
  void flush();

  void set_time(instant now) { db_.now = now; }
  /// No later than this, `flush` must be called. The end of time if there is no need.
  instant next_deadline() const;
  /// While this holds, `sweep` must be called once a `sweep_period`.
  bool needs_sweeps() const { return db_.sessions.needs_sweeps(); }
  void sweep() { db_.sessions.sweep(); }

  data::overview overview() const;

private:
  template <class Record> void on(link_id from, Record record) {
    db_.sessions.on(from, std::move(record));
  }
  template <class What> void on(link_id from, ds::ask<What>&& wish);

  void excuse_slow_commit();
  void tick();
  void collect_unused();

  dispatch_state db_;
  instant next_tick_{};
  /// The present commit was under way at the last tick.
  bool commit_is_old_ = false;
};

} // namespace troupe::data

#pragma once

#include <map>
#include <set>

#include "supervision/root.hpp"

namespace troupe::supervision {

/// What the router needs done outside itself. Each supervisor below the root has a mailbox,
/// and each incarnation of its children a proxy, which it monitors.
class effects {
public:
  virtual void start_supervisor(const protocol::supervisor_made& made) = 0;
  virtual void end_supervisor(actor_id id) = 0;
  virtual void tell(actor_id supervisor, protocol::outbox<protocol::to_supervisors>& news) = 0;
  virtual void start_proxy(actor_id supervisor, actor_id child) = 0;
  /// The child's supervisor hears of this from the proxy's exit.
  virtual void end_proxy(const protocol::child_exited& exit) = 0;
  virtual void log(level severity, const std::string& text) = 0;

protected:
  ~effects() = default;
};

/// Passes on what the tracker and the supervisors say to each other, and speaks for the root. Does
/// no I/O and reads no clock.
///
/// Give it records and ticks, then `flush`.
class router {
public:
  explicit router(effects& outside) : outside_(outside) {}

  void on(const protocol::supervisor_made& record);
  void on(const protocol::child_added& record);
  void on(const protocol::child_started& record);
  void on(const protocol::child_exited& record);
  void on(const protocol::child_order& record);
  void on(const protocol::supervisor_ended& record);
  void on(const protocol::log_line& record) { outside_.log(record.severity, record.text); }

  void set_time(instant now) { now_ = now; }
  /// Call often while `waiting`.
  void tick() { root_.tick(now_); }
  bool waiting() const { return root_.waiting(); }

  /// Calls `send(outbox&)` with the root's orders, which must come back as records, and with those
  /// for the tracker.
  template <class Send> void flush(Send&& send) {
    send(root_.out);
    send(to_tracker_);
  }

private:
  struct child {
    actor_id supervisor;
    bool has_proxy = false;
  };

  /// False if there is no such supervisor.
  template <class Record> bool tell(actor_id supervisor, const Record& record);
  void ensure_proxy(actor_id id, child& each);
  void end_orphan(actor_id id);

  effects& outside_;
  instant now_{};
  root root_;
  protocol::outbox<protocol::to_tracker> to_tracker_;
  id_set supervisors_;
  std::map<actor_id, child> children_;
  /// Each of those, after its supervisor.
  std::set<std::pair<actor_id, actor_id>> families_;
};

} // namespace troupe::supervision

#pragma once

#include "head/membership.hpp"
#include "slots/allocator.hpp"

namespace troupe::head {

/// What the head needs done outside itself.
class effects {
public:
  virtual void tell(link_id link, protocol::outbox<protocol::from_head>& news) = 0;
  virtual void tell(link_id link, protocol::outbox<protocol::to_tracker>& news) = 0;

protected:
  ~effects() = default;
};

/// What the head knows and does not store: its nodes, and their slots. Does no I/O and reads no
/// clock.
///
/// Give it records and events, then `flush`.
class head_service {
public:
  /// Slots are handed out in `node_order`.
  explicit head_service(effects& outside, std::vector<std::string> node_order = {})
      : outside_(outside), slots_(std::move(node_order)) {}

  void on(link_id from, protocol::join&& record);
  void on(link_id from, protocol::subscribe&&);
  void on(link_id from, protocol::want_slots&& record) { slots_.on(from, std::move(record)); }
  void on(link_id from, protocol::have_slots&& record) { slots_.on(from, std::move(record)); }
  void link_lost(link_id link);
  void flush();

  std::vector<protocol::node_description> nodes() const { return members_.current().nodes; }

private:
  effects& outside_;
  membership members_;
  slots::allocator slots_;
  std::set<link_id> trackers_;
};

} // namespace troupe::head

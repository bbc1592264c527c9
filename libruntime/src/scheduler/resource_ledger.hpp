#pragma once

#include "scheduler/node_context.hpp"

namespace troupe::scheduler {

/// What is free on the node. Each share of an allocation is an account of its own, taken out of the
/// node's. A share is admitted once it fits beside the others, and from then on no new work takes
/// its resources. It is ready once the work that had them has ended.
class resource_ledger {
public:
  explicit resource_ledger(node_context& node) : node_(node) {}

  /// The account outside all shares. Dispatch draws on the accounts until the next `recount`.
  resources free;
  /// The account of that share, or the common one if no such share is ready.
  resources& account_of(job* owner, object_id id);
  /// What the admitted shares have.
  const resources& reserved() const { return reserved_; }
  int reserved_slots() const { return reserved_slots_; }

  void on(job& from, protocol::hold_share&& record) const;
  static void on(job& from, protocol::drop_share&& record) { from.shares.erase(record.id); }
  static void on(job& from, protocol::unreserve&& record) { from.reserved.erase(record.id); }

  /// Works out every account afresh from the workers' leases, and answers the shares that wait.
  void recount();

  bool has_room(const job& owner, const shape& kind) const;
  /// The CPUs that such work could take now.
  int cpus_for(const job& owner, const shape& kind) const;
  /// Whether such work is to get its CPUs from among those that are in no share.
  bool wants_common_cpus(const job& owner, const shape& kind) const;
  static bool has_rival_in_share(const client& worker);

  void report_usage(job& owner);
  /// Tells the tracker of a recovery that lacks what actors hold.
  void report_crowding(job& owner);

private:
  void open_accounts();
  void charge_leases();
  void note_usage(const client& worker);
  /// Empty if it is ready, why not if it is refused, and nothing if it must wait.
  std::optional<std::string> verdict_on_share(const share& asked) const;
  /// True if the accounts have changed.
  bool settle_shares();

  node_context& node_;
  resources reserved_;
  int reserved_slots_ = 0;
  /// Some admitted share is not ready.
  bool shares_pending_ = false;
  protocol::node_usage usage_;
};

} // namespace troupe::scheduler

#pragma once

#include "scheduler/resource_ledger.hpp"

namespace troupe::scheduler {

/// Sees to it that wide work, which needs several CPUs or devices, gets them while narrow work
/// keeps coming: what comes free is withheld from other work until there is enough.
///
/// A running task may never end, so a hold lasts only so long. The next begins when enough of the
/// work that outlasted it has ended, and is longer.
class starvation_guard {
public:
  struct claimant {
    job* owner;
    /// Null for the calls of `callee`.
    ready_queue* queue;
    actor_id callee;
    shape kind;
    instant since;
  };

  starvation_guard(node_context& node, resource_ledger& ledger) : node_(node), ledger_(ledger) {}

  /// For each account, the work that has starved longest, if any.
  std::vector<claimant> claimants();
  /// Takes its needs out of its account, until `release`.
  void withhold(const claimant& starving);
  void release();
  bool wants_cpus_of(const client& worker) const;

private:
  bool is_its_turn(job& owner, ready_queue& queue) const;
  bool has_its_share(const job& owner, const shape& kind) const;
  bool holds(claim& state, job& owner, const shape& kind) const;
  /// Whether it would fit beside the work that has been running since then.
  bool fits_beside(instant then, job& owner, const shape& kind) const;
  resources& account_of(job* owner, const shape& kind) const {
    return ledger_.account_of(owner, kind.share);
  }

  node_context& node_;
  resource_ledger& ledger_;
  std::vector<std::pair<resources*, resources>> withheld_;
};

} // namespace troupe::scheduler

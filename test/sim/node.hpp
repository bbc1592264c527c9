#pragma once

#include "scheduler/scheduler.hpp"
#include "sim/transfers.hpp"
#include "sim/worker.hpp"

namespace sim {

/// The product's scheduler and store, with simulated workers and transfers.
class node final : troupe::scheduler::effects {
public:
  /// Finds the node at an address, or if that is empty the one in a job's driver.
  using directory = std::function<node*(const std::string& address, troupe::object_id job)>;

  /// Make it as `here`.
  node(station& here, const protocol::node_description& self, std::uint64_t store_bytes,
       directory others);

  station& here;
  troupe::store::object_store store;

  std::vector<worker*> workers() const;
  protocol::node_status status() { return state_.inspector().status(); }
  void set_draining(bool on);

  /// Stops a worker, which like the product's is killed if that lasts.
  static void stop_worker(worker& stopped, span length);

private:
  template <class Event> void step(Event event);
  void link_lost(link_id link);

  process start_worker(const protocol::open_job& job,
                       const troupe::scheduler::worker_traits& traits) override;
  void kill_worker(link_id link) override;
  void dismiss_worker(link_id link) override { kill_worker(link); }
  void pause_output(link_id, bool) override {}
  std::uint64_t room_on_disk() override { return here.machine.disk_full > 0 ? 0 : UINT64_MAX; }
  char* commit(const troupe::store::block& range) override;
  void pull(link_id tracker, troupe::object_id job, const protocol::located& where) override;
  void job_changed(const protocol::open_job&, bool) override {}
  void log(troupe::level, const std::string& text) override { world::trace("logs: {}", text); }

  troupe::waking_clock clock_;
  std::string name_;
  directory others_;
  transfers transfers_{here, store};
  troupe::scheduler::scheduler state_;
  mailbox queue_{here};
  ticker ticker_;
  std::map<link_id, worker*> workers_;
  /// Those that have been refused a thread as they started.
  std::set<link_id> starved_;
  int started_ = 0;
};

} // namespace sim

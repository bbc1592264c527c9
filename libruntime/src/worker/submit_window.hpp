#pragma once

#include "worker/ref_table.hpp"
#include "worker/submit_queue.hpp"

namespace troupe::worker {

/// Limits how many of the driver's plain tasks are with the job at a time. The rest would queue
/// behind those anyway, so they wait here until others finish or something names them. Their small
/// results come back here likewise: the job forgets each, until something names it.
///
/// Guarded by the client's lock.
class submit_window {
public:
  /// The token of the question that `check` asks the tracker.
  static constexpr std::uint64_t token = 0;

  submit_window(std::size_t size, uplink& link, ref_table& entries)
      : least_(size), link_(link), entries_(entries) {}

  /// Whether the task is to be sent later. If so, its inputs are held until then.
  bool hold_back(const protocol::task_spec& spec, entry& result, const std::vector<entry*>& inputs);
  /// Call before sending a record that names these.
  void make_known(client_lock& held, const std::vector<object_id>& ids);
  /// Call when a task that was sent has its result.
  void finished(client_lock& held, entry& result);
  /// Forgets the tasks that have yet to be sent.
  void drop_queue(client_lock& held);
  /// How many tasks have yet to be sent, by function.
  const std::vector<std::uint64_t>& held_back() const { return queue_.counts(); }

  /// A large cluster gets more at a time.
  void fit(const protocol::members& cluster);
  /// The window widens while no node has a queue: the cluster is large, or those tasks wait.
  void check(client_lock& held);
  void checked(client_lock& held, bool stalled);

private:
  void send_oldest(client_lock& held);
  void fill(client_lock& held);

  std::size_t least_;
  uplink& link_;
  ref_table& entries_;
  submit_queue queue_;
  std::size_t usual_size_ = least_;
  std::size_t size_ = least_;
  std::size_t sent_ = 0;
  bool checking_ = false;
};

} // namespace troupe::worker

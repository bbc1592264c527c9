#pragma once

#include "worker/ref_table.hpp"

namespace troupe::worker {

/// The `main` of a job that can resume. Its steps are recorded as a task's are, and it is told
/// nothing until the job's record has that. In any other client this is off. Thread-safe.
class resumable_main {
public:
  using closer = std::function<void(std::string why)>;

  resumable_main(uplink& link, ref_table& entries, closer close)
      : link_(link), entries_(entries), close_(std::move(close)) {}

  /// Has the tracker take up the record, and makes the calling thread that of `main`.
  void begin(object_id job, int run);
  /// Call it on that thread. Gives the number of its steps.
  std::uint64_t end();
  bool is_on() const { return is_on_; }
  /// From zero.
  int run() const { return steps_.attempt; }

  /// Throws `error` on any other thread, whose steps a resumed job would take twice.
  void require_own_thread(std::string_view deed) const;

  /// For an error that an earlier run did not meet here, and that would lead `main` another way.
  [[noreturn]] void give_up(const protocol::failure& cause) const;

  /// Call these before it learns that a ref is ready, and before it is given the value.
  void precede_seeing(const std::vector<entry*>& ready);
  void precede_reading(entry& target);
  /// Waits until the record has all that it has sent or been sent.
  void await_commit(client_lock& held);
  void settled(client_lock&, entry& target) { target.arrival = ++arrivals_; }

  /// Takes over a count that `main` drops, unless it has one already. What `main` drops as it ends
  /// early must stay in the record, so a drop counts only once `main` is seen to go on.
  bool keep(entry* dropped);
  void goes_on(client_lock& held);
  /// Call it twice a second.
  void tick(client_lock& held);

private:
  /// An earlier run has taken a later step, so all that this one sees is stored.
  bool is_catching_up() const;
  void drop(client_lock& held, std::vector<entry*>& kept);

  uplink& link_;
  ref_table& entries_;
  closer close_;
  context steps_;
  std::atomic<bool> is_on_ = false;
  /// How many refs have settled, and how many of those the record has.
  std::uint64_t arrivals_ = 0;
  std::uint64_t stored_ = 0;

  /// A handle may be dropped under the client's lock, so these have their own.
  std::mutex mutex_;
  bool has_ended_ = false;
  std::vector<entry*> dropped_;
  std::vector<entry*> dropped_earlier_;
};

} // namespace troupe::worker

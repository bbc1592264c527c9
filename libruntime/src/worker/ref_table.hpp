#pragma once

#include <algorithm>

#include "core/id_table.hpp"
#include "worker/uplink.hpp"

namespace troupe::worker {
class client;
/// Where one of the driver's plain tasks is (see `submit_window`), or what an actor has started in
/// its own worker (see `commit_builder`).
enum class submit_stage : std::uint8_t { none, held_back, sent, unsent, only_here };
/// How far the node has got with a stored value that coroutines wait for.
enum class fetch_stage : std::uint8_t { none, asked, answered };
} // namespace troupe::worker

namespace troupe::detail {

struct entry final : pooled<entry> {
  /// Goes from one to zero, and from zero to one, only under the client's lock.
  std::atomic<std::uint32_t> count = 1;
  /// Once set, `contents` may be read without the lock.
  std::atomic<bool> ready = false;
  bool watching = false;
  bool urged = false;
  bool has_listener = false;
  /// These three are for `resumable_main`.
  bool is_read = false;
  bool lingers = false;
  std::uint64_t arrival = 0;
  std::atomic<worker::fetch_stage> fetch = worker::fetch_stage::none;
  /// For messages, if this process submitted it.
  protocol::task_kind maker_kind = protocol::task_kind::function;
  function_id maker = no_function;
  worker::submit_stage stage = worker::submit_stage::none;
  /// Its share of the backlog. While it has one, the client owns a count.
  std::uint64_t weight = 0;
  /// Whose backlog that is, if an actor's.
  std::shared_ptr<worker::backlog> payer;
  object_id id;
  /// For a direct call.
  actor_id callee{};
  /// For one that the tracker may lack, as it was absorbed or forgotten: as `protocol::provenance`
  /// has it.
  std::uint64_t digest = 0;
  protocol::value_ptr contents;
  std::shared_ptr<worker::client> owner;
  /// If its id `has_address`.
  std::unique_ptr<const std::string> address;
  boost::container::small_vector<worker::waiter*, 1> waiters;

  /// Whether it can be read with no wait for a value or a copy. It needs no lock.
  bool is_at_hand() const {
    return ready.load(std::memory_order_acquire) &&
           (!is_stored(contents) || fetch == worker::fetch_stage::answered);
  }
  void remove_waiter(worker::waiter& gone) {
    waiters.erase(std::remove(waiters.begin(), waiters.end(), &gone), waiters.end());
  }
};

} // namespace troupe::detail

namespace troupe::worker {

using detail::entry;

inline std::vector<protocol::value_ptr> values_of(const std::vector<entry*>& ready) {
  std::vector<protocol::value_ptr> values(ready.size());
  std::ranges::transform(ready, values.begin(), &entry::contents);
  return values;
}

/// The refs that a process holds. Guarded by the client's lock.
class ref_table : public id_table<entry*> {
public:
  explicit ref_table(uplink& link) : link_(link) {}

  /// Hears of each unsent actor whose last handle has gone.
  std::function<void(client_lock&, actor_id)> on_abandoned;

  /// If that was the last count, tells the node, and gives the entry back to be destroyed.
  std::unique_ptr<entry> drop_count(client_lock& held, entry& target) {
    if (--target.count > 0)
      return nullptr;
    erase(target.id);
    // Only the release of a small, plain value frees nothing that anyone could be waiting for. An
    // actor's entry has no value, or an empty one.
    const auto& contents = target.contents;
    const bool trivial = contents && contents->kind == protocol::value_kind::carried &&
                         contents->contains.empty() && !contents->bytes.empty();
    if (!link_.closed() && target.stage == submit_stage::unsent)
      on_abandoned(held, target.id);
    else if (!link_.closed() && target.stage != submit_stage::only_here && !is_durable(target.id))
      link_.send(held, protocol::release{target.id},
                 trivial ? flush_priority::none : flush_priority::soon);
    return std::unique_ptr<entry>(&target);
  }

private:
  uplink& link_;
};

} // namespace troupe::worker

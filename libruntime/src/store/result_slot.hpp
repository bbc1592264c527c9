#pragma once

#include <array>
#include <atomic>

#include <sched.h>

#include "core/pool.hpp"
#include "store/backing.hpp"

namespace troupe::store {

/// Where a task posts a small result, for the node's other workers to read with no message. The
/// slot outlasts the task's process, and what is posted there stands. Thread-safe.
class result_slot {
public:
  enum class stage : std::uint32_t {
    awaited,
    posted,
    /// The result will go to the node as any other does, if there is one.
    withheld,
  };

  /// Slots are cut from blocks of this size.
  static constexpr std::uint64_t page_bytes = memory_alignment;

  static result_slot& at(const backing& store, block_address where) {
    const auto within = where % page_bytes;
    return *reinterpret_cast<result_slot*>(store.memory_of({where - within, page_bytes}) + within);
  }

  static bool fits(const protocol::value& result) {
    return result.kind == protocol::value_kind::carried && result.contains.empty() &&
           result.bytes.size() <= capacity;
  }

  stage now() const { return stage_.load(std::memory_order_acquire); }

  // These two are for the one process that has the task.
  void post(const protocol::value& result, const protocol::timing& took) {
    size_ = static_cast<std::uint16_t>(result.bytes.copy(bytes_.data(), capacity));
    took_ = took;
    core_ = static_cast<std::int16_t>(::sched_getcpu());
    stage_.store(stage::posted, std::memory_order_release);
  }
  void withhold() { stage_.store(stage::withheld, std::memory_order_release); }

  // Once it is posted.
  protocol::value_ptr result() const {
    auto made = make_pooled<protocol::value>();
    made->bytes.assign(bytes_.data(), std::min(size_, capacity));
    return made;
  }
  const protocol::timing& took() const { return took_; }
  /// The one on which it was posted.
  int core() const { return core_; }

private:
  static constexpr std::uint16_t capacity = 224;

  std::atomic<stage> stage_ = stage::awaited;
  std::uint16_t size_ = 0;
  std::int16_t core_ = -1;
  protocol::timing took_;
  std::array<char, capacity> bytes_{};
};

static_assert(result_slot::page_bytes % sizeof(result_slot) == 0);

} // namespace troupe::store

/// Memory for the records that are made and dropped for every task. The general allocator spent a
/// fifth of a task's time on these, and a library must not replace its program's.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

namespace troupe {

/// Slots of one size, in slabs that `trim_pools` gives back once they are empty. Thread-safe, and
/// never destroyed, so that a record may outlive `main`.
class pool {
public:
  explicit constexpr pool(std::size_t slot_bytes) : slot_bytes_(slot_bytes) {}

  /// Throws `std::bad_alloc`.
  void* take();
  void give(void* slot) noexcept;

private:
  friend void trim_pools() noexcept;
  struct slab;
  class hold;

  void list(slab& roomy) noexcept;
  void unlist(slab& listed) noexcept;

  std::size_t slot_bytes_;
  std::atomic<bool> held_ = false;
  /// The slabs that have a free slot.
  slab* roomy_ = nullptr;
  /// The empty slabs: `spare_` has those emptied since the last trim, and `stale_` the older ones.
  slab* spare_ = nullptr;
  slab* stale_ = nullptr;
  std::size_t slabs_ = 0;
  /// The pools that have ever had a slab form a list.
  bool enrolled_ = false;
  pool* next_ = nullptr;
};

/// Gives the system the slabs that have been empty since the call before. Work that comes in
/// bursts would otherwise have its pages cleared and faulted in for each.
void trim_pools() noexcept;

/// Gives the system every slab that is empty.
inline void empty_pools() noexcept {
  trim_pools();
  trim_pools();
}

/// Each on a cache line of its own, as different threads use different ones.
template <class T> alignas(64) inline constinit pool pool_of(sizeof(T));

/// For the nodes of a list, and for `std::allocate_shared`.
template <class T> struct pool_allocator {
  using value_type = T;

  pool_allocator() = default;
  template <class Other> pool_allocator(const pool_allocator<Other>&) {}

  T* allocate(std::size_t count) {
    static_assert(sizeof(T) >= sizeof(void*) && alignof(T) <= alignof(std::max_align_t));
    return count == 1 ? static_cast<T*>(pool_of<T>.take()) : std::allocator<T>().allocate(count);
  }

  void deallocate(T* slots, std::size_t count) noexcept {
    count == 1 ? pool_of<T>.give(slots) : std::allocator<T>().deallocate(slots, count);
  }

  friend bool operator==(const pool_allocator&, const pool_allocator&) { return true; }
};

template <class T, class... Args> std::shared_ptr<T> make_pooled(Args&&... args) {
  return std::allocate_shared<T>(pool_allocator<T>(), std::forward<Args>(args)...);
}

/// The base of a final class `T` whose `new` and `delete` use its pool.
template <class T> struct pooled {
  static void* operator new(std::size_t) { return pool_allocator<T>().allocate(1); }
  static void operator delete(void* slot) noexcept { pool_of<T>.give(slot); }
};

} // namespace troupe

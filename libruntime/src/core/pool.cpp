#include "core/pool.hpp"

#include <cstdint>
#include <ctime>
#include <new>

#include <sys/mman.h>

#include "core/limits.hpp"

namespace troupe {
namespace {

// A sanitizer must see each record come and go.
#if defined(__SANITIZE_ADDRESS__)
constexpr bool bypassed = true;
#elif defined(__has_feature)
constexpr bool bypassed = __has_feature(address_sanitizer);
#else
constexpr bool bypassed = false;
#endif

/// A huge page. Slabs are aligned to this, so a slot's address leads to its slab.
constexpr std::size_t slab_bytes = 2 * limits::mib;

std::atomic<pool*> pools = nullptr;

std::size_t offset_in_slab(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % slab_bytes;
}

void* map_slab(bool huge) {
  void* const got =
      ::mmap(nullptr, 2 * slab_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (got == MAP_FAILED)
    throw std::bad_alloc();
  // The higher of two choices, so that it adjoins the slab before, and the kernel merges the two.
  const auto after = offset_in_slab(got);
  char* const start = static_cast<char*>(got) + slab_bytes - after;
  ::munmap(got, slab_bytes - after);
  if (after > 0)
    ::munmap(start + slab_bytes, after);
  ::madvise(start, slab_bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return start;
}

} // namespace

/// At the start of its own memory.
struct alignas(64) pool::slab {
  slab* previous = nullptr;
  slab* next = nullptr;
  /// Each free slot holds the next.
  void* freed = nullptr;
  /// No slot from here on is in use.
  std::size_t untouched = sizeof(slab);
  std::size_t in_use = 0;

  bool is_full(std::size_t slot_bytes) const {
    return freed == nullptr && untouched + slot_bytes > slab_bytes;
  }
};

/// Not a mutex, which would cost as much as the few instructions that it guards.
class pool::hold {
public:
  explicit hold(pool& owner) : held_(owner.held_) {
    while (held_.exchange(true, std::memory_order_acquire))
      wait();
  }
  hold(const hold&) = delete;
  hold& operator=(const hold&) = delete;
  ~hold() { held_.store(false, std::memory_order_release); }

private:
  /// Sleeps in the end, as the holder may have a lower priority.
  void wait() const {
    constexpr int spins = 1000;
    const timespec moment{0, 20'000};
    for (int tries = 0; held_.load(std::memory_order_relaxed); ++tries)
      if (tries >= spins)
        ::nanosleep(&moment, nullptr);
  }

  std::atomic<bool>& held_;
};

void pool::list(slab& roomy) noexcept {
  roomy.previous = nullptr;
  roomy.next = std::exchange(roomy_, &roomy);
  if (roomy.next != nullptr)
    roomy.next->previous = &roomy;
}

void pool::unlist(slab& listed) noexcept {
  (listed.previous != nullptr ? listed.previous->next : roomy_) = listed.next;
  if (listed.next != nullptr)
    listed.next->previous = listed.previous;
}

void* pool::take() {
  if (bypassed)
    return ::operator new(slot_bytes_);
  const hold held(*this);
  if (auto*& empty = spare_ != nullptr ? spare_ : stale_; roomy_ == nullptr && empty != nullptr) {
    auto& reused = *empty;
    empty = reused.next;
    list(reused);
  } else if (roomy_ == nullptr) {
    // A small job touches only a few pages of the first.
    list(*new (map_slab(slabs_ > 0)) slab);
    ++slabs_;
    if (!std::exchange(enrolled_, true))
      while (!pools.compare_exchange_weak(next_, this)) {
      }
  }
  auto& from = *roomy_;
  void* slot = from.freed;
  if (slot != nullptr)
    from.freed = *static_cast<void**>(slot);
  else
    slot = reinterpret_cast<char*>(&from) +
           std::exchange(from.untouched, from.untouched + slot_bytes_);
  ++from.in_use;
  if (from.is_full(slot_bytes_))
    unlist(from);
  return slot;
}

void pool::give(void* slot) noexcept {
  if (bypassed)
    return ::operator delete(slot);
  auto& to = *reinterpret_cast<slab*>(static_cast<char*>(slot) - offset_in_slab(slot));
  const hold held(*this);
  if (to.is_full(slot_bytes_))
    list(to);
  *static_cast<void**>(slot) = std::exchange(to.freed, slot);
  if (--to.in_use > 0)
    return;
  unlist(to);
  to = {.next = spare_};
  spare_ = &to;
}

void trim_pools() noexcept {
  for (auto* each = pools.load(); each != nullptr; each = each->next_) {
    pool::slab* unwanted = nullptr;
    {
      const pool::hold held(*each);
      unwanted = std::exchange(each->stale_, std::exchange(each->spare_, nullptr));
      for (const auto* next = unwanted; next != nullptr; next = next->next)
        --each->slabs_;
    }
    while (auto* const gone = unwanted) {
      unwanted = gone->next;
      ::munmap(gone, slab_bytes);
    }
  }
}

} // namespace troupe

#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include <troupe/object_id.hpp>

namespace troupe::detail {

/// The low half of an id says so if it is good in every job: as that of a detached actor, an
/// entity, a durable actor's channel, or the key to that which only its holders have.
constexpr std::uint64_t detached_mark = 0x6465746163686564U;
constexpr std::uint64_t entity_mark = detached_mark + 1;
constexpr std::uint64_t channel_mark = detached_mark + 2;
constexpr std::uint64_t channel_key_mark = detached_mark + 3;
inline bool is_durable(object_id id) { return id.low - detached_mark < 4; }
/// An address, which says what actor it is or belongs to, goes wherever such an id does.
inline bool has_address(object_id id) { return id.low - entity_mark < 3; }

/// This process's record of one object. The runtime defines it.
struct entry;

/// A counted pointer to an entry: the untyped core of `ref` and `actor`.
class handle {
public:
  handle() = default;
  /// Takes over one count that the caller owns.
  explicit handle(entry* counted) : entry_(counted) {}
  handle(const handle& other) : entry_(other.entry_) {
    if (entry_ != nullptr)
      retain(entry_);
  }
  handle(handle&& other) noexcept : entry_(std::exchange(other.entry_, nullptr)) {}
  handle& operator=(handle other) noexcept {
    std::swap(entry_, other.entry_);
    return *this;
  }
  ~handle() {
    if (entry_ != nullptr)
      release(entry_);
  }

  /// The handle for an id found inside a value that this process holds.
  static handle adopt(object_id id, std::string_view address = {});

  object_id id() const;
  /// Only if its id `has_address`.
  std::string_view address() const;
  entry* get() const { return entry_; }

private:
  static void retain(entry* target) noexcept;
  static void release(entry* target) noexcept;

  entry* entry_ = nullptr;
};

/// Reaches the handle inside a `ref` or an `actor`.
struct access {
  template <class T> static auto& target(T& owner) { return owner.target_; }
};

} // namespace troupe::detail

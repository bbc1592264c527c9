#pragma once

#include <utility>

#include <troupe/object_id.hpp>

namespace troupe::detail {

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
  static handle adopt(object_id id);

  object_id id() const;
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

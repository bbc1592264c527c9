/// Reading a stream or a channel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <troupe/ref.hpp>

namespace troupe::detail {

/// A position in a stream or channel, and the slice of elements that it has asked for.
class follower {
public:
  follower() = default;
  /// `maker` is empty for a channel.
  follower(handle log, handle maker, std::uint64_t position)
      : log_(std::move(log)), maker_(std::move(maker)), position_(position) {}

  std::uint64_t position() const { return position_; }
  /// Is ready once `next` need not wait.
  const ref<void>& request();
  /// Whether `next` has an element from the same slice.
  bool has_more_at_hand() const { return static_cast<bool>(slice_); }

  template <class T> std::optional<T> next() {
    const auto* bytes = peek();
    if (bytes == nullptr)
      return std::nullopt;
    reader in(*bytes);
    std::optional<T> element(detail::read<T>(in));
    pop();
    return element;
  }

  template <class Archive> void serialize(Archive& ar) {
    ar(log_, maker_, slice_, position_, slice_start_);
  }

private:
  /// Null at the end.
  const std::string* peek();
  void pop();

  ref<void> log_;
  ref<void> maker_;
  ref<void> slice_;
  std::uint64_t position_ = 0;
  std::uint64_t slice_start_ = 0;
  /// Those of `slice_`, once they have been looked at.
  std::vector<std::string> elements_;
};

/// Goes through what `Source::next` gives. It asks only when it must, so a loop that ends early
/// neither waits for a further element nor loses one.
template <class Source, class T> class pulling_iterator {
public:
  using value_type = T;
  using difference_type = std::ptrdiff_t;

  pulling_iterator() = default;
  explicit pulling_iterator(Source& source) : source_(&source) {}

  T& operator*() const { return pull().value(); }
  T* operator->() const { return &**this; }
  pulling_iterator& operator++() {
    pull();
    pulled_ = false;
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t) const { return !pull(); }

private:
  std::optional<T>& pull() const {
    if (!pulled_) {
      current_ = source_->next();
      pulled_ = true;
    }
    return current_;
  }

  Source* source_ = nullptr;
  mutable std::optional<T> current_;
  mutable bool pulled_ = false;
};

} // namespace troupe::detail

#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include <troupe/detail/follower.hpp>

namespace troupe {

/// One reader's position in a channel, and a range of the elements from there on. A copy reads on
/// by itself. It may sit inside arguments, results and actor state.
template <class T> class subscription {
public:
  using value_type = T;

  /// An empty one, to assign to later. Reading it throws `error`.
  subscription() = default;
  explicit subscription(detail::follower place) : place_(std::move(place)) {}

  /// That of the next element.
  std::uint64_t position() const { return place_.position(); }

  /// Waits for the next element. Nothing once the channel is closed.
  std::optional<T> next() { return place_.next<T>(); }

  /// The same for all the elements that have come with it.
  std::vector<T> take() {
    std::vector<T> all;
    while (all.empty() || place_.has_more_at_hand()) {
      auto element = next();
      if (!element)
        break;
      all.push_back(std::move(*element));
    }
    return all;
  }

  /// A ref that is ready once those two need not wait, for `call_when` or `co_await`.
  ref<void> arrival() { return place_.request(); }

  auto begin() { return detail::pulling_iterator<subscription, T>(*this); }
  std::default_sentinel_t end() const { return {}; }

  template <class Archive> void serialize(Archive& ar) { ar(place_); }

private:
  detail::follower place_;
};

/// A sequence that its holders add to, and any number of readers follow.
///
/// Copies are the same channel, are thread-safe, and may sit inside arguments and actor state. If
/// the last copy goes without a `close`, readers get `broken_promise` after the last element.
template <class T> class channel {
public:
  using value_type = T;

  /// A new one, which needs a runtime.
  channel() : channel(detail::new_channel()) {}

  /// It does not wait for any reader.
  void send(const T& element) const {
    if constexpr (detail::check_sendable<T>()) {
      detail::writer out;
      detail::write(out, element);
      detail::send(detail::access::target(log_), out);
    }
  }
  void close() const { detail::close(detail::access::target(log_)); }

  /// How many elements it has been sent, which is the position of the next.
  std::uint64_t size() const { return detail::channel_size(detail::access::target(log_)); }
  subscription<T> subscribe(std::uint64_t position = 0) const {
    return subscription<T>({detail::access::target(log_), {}, position});
  }

  template <class Archive> void serialize(Archive& ar) { ar(key_, log_); }

private:
  explicit channel(detail::keyed made) : key_(std::move(made.key)), log_(std::move(made.target)) {}

  ref<void> key_;
  ref<void> log_;
};

} // namespace troupe

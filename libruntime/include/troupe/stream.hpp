#pragma once

#include <coroutine>
#include <iterator>
#include <optional>
#include <type_traits>
#include <utility>

#include <troupe/async.hpp>
#include <troupe/detail/follower.hpp>

namespace troupe {

/// What a function or method that may `co_yield` returns, and what its `submit` or `call` gives: a
/// range that one thread may go through once. An error comes after the elements before it.
///
/// A task waits for a slow reader, and is cancelled if this is dropped. A method runs to its end.
/// Called directly, either runs on the reader's thread, one element at a time.
template <class T> class [[nodiscard]] stream {
public:
  using value_type = T;

  struct promise_type : detail::coroutine_link {
    std::optional<T> yielded;

    stream get_return_object() { return stream(detail::coroutine(*this)); }
    std::suspend_always final_suspend() const noexcept { return {}; }
    void return_void() const {}

    std::suspend_always yield_value(const T& element) { return hand_over(element); }
    std::suspend_always yield_value(T&& element) {
#if !defined(__clang__) && __GNUC__ < 13
      constexpr bool is_safe = !std::is_aggregate_v<T> || std::is_trivially_destructible_v<T>;
      static_assert(is_safe, "troupe: g++ 12 destroys a struct's fields twice if it is made in a "
                             "co_yield; put it in a variable, and yield that");
#endif
      return hand_over(std::move(element));
    }

    /// This blocks the thread, as `get` would.
    template <class Awaited> auto await_transform(Awaited&& awaited) {
      return detail::awaiter_of(std::forward<Awaited>(awaited), *this);
    }

  private:
    template <class Given> std::suspend_always hand_over(Given&& element) {
      yielded.emplace(std::forward<Given>(element));
      return {};
    }
  };

  /// An empty one, to assign to later. Reading it throws `error`.
  stream() = default;
  explicit stream(detail::follower remote) : remote_(std::move(remote)) {}

  /// Waits for the next element. Nothing at the end.
  std::optional<T> next() {
    if (!frame_)
      return remote_.next<T>();
    auto& own = static_cast<promise_type&>(frame_.link());
    while (frame_.advance() != nullptr) {
    }
    if (own.yielded)
      own.next = &own;
    return std::exchange(own.yielded, std::nullopt);
  }

  /// For a stream that `submit` or `call` has given: a ref that is ready once `next` need not wait.
  ref<void> arrival() { return remote_.request(); }

  auto begin() { return detail::pulling_iterator<stream, T>(*this); }
  std::default_sentinel_t end() const { return {}; }

private:
  explicit stream(detail::coroutine frame) : frame_(std::move(frame)) {}

  detail::coroutine frame_;
  detail::follower remote_;
};

} // namespace troupe

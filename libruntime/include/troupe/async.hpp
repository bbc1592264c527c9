/// Coroutines, which hold no thread while they wait for a ref.
#pragma once

#include <coroutine>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <troupe/detail/coroutine.hpp>
#include <troupe/ref.hpp>

namespace troupe {

template <class T = void> class async;

namespace detail {

template <class T> struct coroutine_result : coroutine_link {
  std::optional<T> result;
  template <class Given = T> void return_value(Given&& given) {
    static_assert(std::is_convertible_v<Given, T>, "troupe: co_return needs the async's own type");
    result.emplace(std::forward<Given>(given));
  }
  T take() { return std::move(result.value()); }
};
template <> struct coroutine_result<void> : coroutine_link {
  static void return_void() {}
  static void take() {}
};

template <class T> class ref_awaiter : public std::suspend_always {
public:
  ref_awaiter(ref<T> awaited, coroutine_link& waiting)
      : awaited_(std::move(awaited)), waiting_(&waiting) {}
  void await_suspend(std::coroutine_handle<>) {
    waiting_->root->next = waiting_;
    waiting_->root->awaited = &access::target(awaited_);
  }
  T await_resume() const { return awaited_.get(); }

private:
  ref<T> awaited_;
  coroutine_link* waiting_;
};

template <class T> class async_awaiter : public std::suspend_always {
public:
  async_awaiter(coroutine child, coroutine_link& waiting)
      : child_(std::move(child)), waiting_(&waiting) {}
  void await_suspend(std::coroutine_handle<>) { child_.run_under(*waiting_); }
  T await_resume() const {
    if (const auto& thrown = child_.link().thrown)
      std::rethrow_exception(thrown);
    return static_cast<coroutine_result<T>&>(child_.link()).take();
  }

private:
  coroutine child_;
  coroutine_link* waiting_;
};

template <class T>
async<std::conditional_t<std::is_void_v<T>, void, std::vector<T>>>
await_all(std::vector<ref<T>> refs);

/// Stands in for what cannot be awaited, so that using its result gives no second error.
struct refused_awaiter : std::suspend_never {
  struct anything {
    template <class T> operator T() const;
  };
  anything await_resume() const;
};

template <class Awaited> auto awaiter_of(Awaited&& awaited, coroutine_link& waiting) {
  using given = std::remove_cvref_t<Awaited>;
  constexpr bool is_ref = requires {
    requires std::is_base_of_v<ref<typename given::value_type>, given>;
  };
  constexpr bool awaitable = is_ref || is_a<given, async> || ref_range<given>;
  static_assert(awaitable, "troupe: co_await takes a ref, a vector of refs, or a troupe::async; "
                           "a promise has ref(), and a stream arrival()");
  if constexpr (is_ref)
    return ref_awaiter<typename given::value_type>(std::forward<Awaited>(awaited), waiting);
  else if constexpr (is_a<given, async>)
    return async_awaiter<typename given::value_type>(awaited.release(), waiting);
  else if constexpr (awaitable)
    return awaiter_of(detail::await_all<typename ref_in<given>::value_type>(
                          {std::begin(awaited), std::end(awaited)}),
                      waiting);
  else
    return refused_awaiter();
}

} // namespace detail

/// What a coroutine returns. In it, `co_await` takes a ref, a vector of refs, or another `async`.
///
/// Give such a function or method to `submit` or `call`, which gives a `ref<T>`. Its arguments then
/// last until it ends. One that is called directly starts only once it is awaited, or by `get` or
/// `start`. It may go on in another thread after each `co_await`.
template <class T> class [[nodiscard]] async {
public:
  using value_type = T;

  struct promise_type : detail::coroutine_result<T> {
    async get_return_object() { return async(detail::coroutine(*this)); }
    std::suspend_always final_suspend() noexcept {
      this->root->next = this->parent;
      return {};
    }

    template <class Awaited> auto await_transform(Awaited&& awaited) {
      return detail::awaiter_of(std::forward<Awaited>(awaited), *this);
    }
  };

  /// Runs it to its end on this thread, which blocks at each wait.
  T get() {
    auto own = release();
    while (own.advance() != nullptr) {
    }
    return static_cast<detail::coroutine_result<T>&>(own.link()).take();
  }

  /// In the driver: runs it as far as its first wait, and returns. Each later part goes to
  /// `post(std::function<void()>)`, for the program's own event loop to run. What it throws is
  /// logged.
  template <class Post>
  requires std::is_void_v<T>
  void start(Post post) { detail::start_coroutine(release(), std::move(post)); }

  /// For the runtime. Throws `error` if it has been run before.
  detail::coroutine release() {
    if (!frame_)
      detail::throw_spent("async");
    return std::move(frame_);
  }

private:
  explicit async(detail::coroutine frame) : frame_(std::move(frame)) {}

  detail::coroutine frame_;
};

template <class T>
async<std::conditional_t<std::is_void_v<T>, void, std::vector<T>>>
detail::await_all(std::vector<ref<T>> refs) {
  detail::prefetch(detail::handles_of(refs));
  if constexpr (std::is_void_v<T>) {
    for (const auto& each : refs)
      co_await each;
  } else {
    std::vector<T> values;
    values.reserve(refs.size());
    for (const auto& each : refs)
      values.push_back(co_await each);
    co_return values;
  }
}

} // namespace troupe

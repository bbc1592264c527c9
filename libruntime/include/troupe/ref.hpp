#pragma once

#include <cstddef>
#include <initializer_list>
#include <iosfwd>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <troupe/detail/bridge.hpp>
#include <troupe/detail/builtins.hpp>
#include <troupe/detail/serialize.hpp>
#include <troupe/view.hpp>

namespace troupe {

/// A value that is, or will be, somewhere in the job.
///
/// Refs are copyable and thread-safe, and may sit inside arguments, results and actor state. The
/// value is freed when the job's last ref to it is gone. Dropping a ref cancels nothing.
template <class T> class ref {
public:
  using value_type = T;

  /// An empty ref, to assign to later. Waiting on it throws `error`.
  ref() = default;
  explicit ref(detail::handle target) : target_(std::move(target)) {}

  /// Waits for the value and returns a copy, or throws the error that took its place. A task
  /// gives up its CPU while it waits.
  T get() const { return decode(detail::open(target_, std::nullopt)); }

  /// The same, but throws `timed_out` if the value is not ready in time. The work carries on.
  T get(duration timeout) const { return decode(detail::open(target_, timeout)); }

  /// Waits like `get`, then reads a vector of plain numbers without copying it.
  auto view() const {
    static_assert(detail::number_vector<T>,
                  "troupe: view() needs a std::vector of plain numbers; use get() instead");
    if constexpr (detail::number_vector<T>) {
      using number = typename T::value_type;
      auto bytes = detail::open(target_, std::nullopt);
      detail::reader in(bytes.data);
      return troupe::view<number>(in.numbers<number>(), std::move(bytes.pin));
    }
  }

  /// Whether it has its value or error. A rerun of the caller is given the same answer.
  bool ready() const { return detail::wait({&target_}, 1, duration::zero()).front(); }

  /// In the driver: calls `action(ref)` or `action()` once it is ready, on one thread of Troupe's
  /// own. Those that have not started when the runtime ends are dropped.
  template <class Action> void on_ready(Action action) const {
    detail::on_ready(target_, [own = *this, kept = std::make_shared<Action>(std::move(action))] {
      if constexpr (std::is_invocable_v<Action&, const ref&>)
        (*kept)(own);
      else
        (*kept)();
    });
  }

  /// A ref with the same outcome, or `timed_out` if this is not ready in time. The work carries on.
  ref within(duration timeout) const { return ref(detail::within(target_, timeout, false)); }

  object_id id() const { return target_.id(); }
  explicit operator bool() const { return id() != object_id{}; }
  friend bool operator==(const ref& a, const ref& b) { return a.id() == b.id(); }
  friend auto operator<=>(const ref& a, const ref& b) { return a.id() <=> b.id(); }

private:
  friend detail::access;

  static T decode([[maybe_unused]] const detail::pinned_bytes& bytes) {
    if constexpr (detail::sendable<T>) {
      detail::reader in(bytes.data);
      return detail::read<T>(in);
    } else if constexpr (!std::is_void_v<T>) {
      __builtin_unreachable(); // Whatever would make such a ref is a compile error already.
    }
  }

  detail::handle target_;
};

template <class T>
void operator<<(std::ostream&, const ref<T>&) = delete; // print its get() or id()

/// Stores a copy of `value`, so that many tasks can share it.
template <class T> auto put(const T& value) {
  using stored = detail::owning<std::decay_t<const T>>;
  if constexpr (detail::check_sendable<stored>()) {
    detail::writer out;
    const auto& form = detail::convert<std::decay_t<const T>>(value);
    detail::write(out, form);
    return ref<stored>(detail::put(out));
  }
}

/// A ref that is ready after that time, and takes no thread until then.
inline ref<void> after(duration delay) { return ref<void>(detail::timer(delay)); }

namespace detail {

/// A vector, array, deque or other range of refs.
template <class Refs>
using ref_in = std::remove_cvref_t<decltype(*std::begin(std::declval<const Refs&>()))>;
template <class Refs>
concept ref_range = is_a<ref_in<Refs>, ref>;

template <class Refs> std::vector<const handle*> handles_of(const Refs& refs) {
  std::vector<const handle*> handles;
  handles.reserve(static_cast<std::size_t>(std::distance(std::begin(refs), std::end(refs))));
  for (const auto& each : refs)
    handles.push_back(&access::target(each));
  return handles;
}

} // namespace detail

template <class T> T get(const ref<T>& one) { return one.get(); }
template <class T> T get(const ref<T>& one, duration timeout) { return one.get(timeout); }

/// A vector of the values, in order (nothing for `ref<void>`). Throws the first error in that
/// order, or `timed_out` if all are not ready in time.
template <detail::ref_range Refs>
auto get(const Refs& refs, std::optional<duration> timeout = std::nullopt) {
  using value = typename detail::ref_in<Refs>::value_type;
  const auto handles = detail::handles_of(refs);
  const auto start = timeout ? detail::unwatched_now() : duration::zero();
  if (timeout)
    detail::wait(handles, handles.size(), timeout);
  else
    detail::prefetch(handles);
  const auto fetch = [&](const ref<value>& each) {
    if (!timeout)
      return each.get();
    const auto spent = detail::unwatched_now() - start;
    return each.get(*timeout > spent ? *timeout - spent : duration::zero());
  };
  if constexpr (std::is_void_v<value>) {
    for (const auto& each : refs)
      fetch(each);
  } else {
    std::vector<value> values;
    values.reserve(handles.size());
    for (const auto& each : refs)
      values.push_back(fetch(each));
    return values;
  }
}

template <class T>
auto get(std::initializer_list<ref<T>> refs, std::optional<duration> timeout = std::nullopt) {
  return troupe::get(std::vector(refs), timeout);
}

/// Both lists keep the order of the refs given. A ref that holds an error counts as ready.
template <class T> struct wait_result {
  std::vector<ref<T>> ready;
  std::vector<ref<T>> pending;
};

/// Waits until `count` refs are ready, and returns that many as `ready`, or fewer if the timeout
/// passes first. Throws `error` if `count` exceeds the number of refs.
template <detail::ref_range Refs>
auto wait(const Refs& refs, std::size_t count, std::optional<duration> timeout = std::nullopt) {
  const auto ready = detail::wait(detail::handles_of(refs), count, timeout);
  wait_result<typename detail::ref_in<Refs>::value_type> result;
  auto is_ready = ready.begin();
  for (const auto& each : refs)
    (*is_ready++ ? result.ready : result.pending).push_back(each);
  return result;
}

template <class T>
wait_result<T> wait(std::initializer_list<ref<T>> refs, std::size_t count,
                    std::optional<duration> timeout = std::nullopt) {
  return troupe::wait(std::vector(refs), count, timeout);
}

/// Settles the ref with `cancelled`, and so fails the tasks that depend on it. A task that is
/// still running a second later has its process killed. Returns false, and changes nothing, if
/// the ref has another outcome already or is an actor call that has started.
template <class T> bool cancel(const ref<T>& target) {
  return detail::cancel(detail::access::target(target));
}

/// Starts to rebuild the value if no live node has it, as `get` would, but does not wait. Returns
/// whether it is being rebuilt: false if it is not lost, is yet to be made, or cannot be rebuilt.
template <class T> bool reconstruct(const ref<T>& target) {
  return detail::reconstruct(detail::access::target(target));
}

} // namespace troupe

template <class T> struct std::hash<troupe::ref<T>> {
  std::size_t operator()(const troupe::ref<T>& key) const {
    return std::hash<troupe::object_id>()(key.id());
  }
};

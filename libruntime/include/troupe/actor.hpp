#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>

#include <troupe/detail/construct.hpp>
#include <troupe/detail/invoke.hpp>
#include <troupe/errors.hpp>
#include <troupe/options.hpp>
#include <troupe/ref.hpp>

namespace troupe {

/// A handle to a `T` that lives in a worker process and runs one call at a time.
///
/// Handles are copyable and thread-safe, and may sit inside arguments, results and actor state.
/// An actor without a name or a supervisor stops when its last handle and call are gone.
///
/// If its process or node dies, the actor is rebuilt behind the same handles. When that starts from
/// a checkpoint, a public `void after_restore()` of `T` runs first, to reopen what was not saved.
template <class T> class actor {
public:
  /// An empty handle, to assign to later. Calling it throws `error`.
  actor() = default;
  explicit actor(detail::handle target) : target_(std::move(target)) {}

  /// Runs `Method` after this caller's earlier calls, and returns a `ref` to its result at once.
  /// Arguments are treated as in `submit`. An exception goes to the ref, and the actor lives on.
  template <auto Method, class... Args> auto call(Args&&... args) const {
    return detail::call_method<T, Method>(target_, nullptr, std::forward<Args>(args)...);
  }

  /// As `call`, with no ref. An error goes to the driver's log.
  template <auto Method, class... Args> void tell(Args&&... args) const {
    const detail::call_timing now;
    detail::call_method<T, Method, false>(target_, &now, std::forward<Args>(args)...);
  }

  /// As `call`, but the ref gets `timed_out` if there is no result in time. The call is then
  /// cancelled, if it can be.
  template <auto Method, class... Args> auto call_within(duration timeout, Args&&... args) const {
    auto result = call<Method>(std::forward<Args>(args)...);
    constexpr bool gives_a_ref = detail::is_a<decltype(result), ref>;
    static_assert(gives_a_ref, "troupe: a stream has no deadline; use arrival().within(timeout)");
    if constexpr (gives_a_ref)
      return decltype(result)(detail::within(detail::access::target(result), timeout, true));
  }

  /// Queues the call after `delay`, unless its ref is cancelled first. It outlasts the caller, and
  /// keeps the actor alive.
  template <auto Method, class... Args> auto call_after(duration delay, Args&&... args) const {
    const detail::call_timing timing{.delay = delay};
    return detail::call_method<T, Method>(target_, &timing, std::forward<Args>(args)...);
  }

  /// The same after each `period`, until the ref is cancelled or the actor ends. A beat is skipped
  /// while the call before it is unfinished.
  template <auto Method, class... Args> auto call_every(duration period, Args&&... args) const {
    const detail::call_timing timing{.delay = period, .repeats = true};
    return detail::call_method<T, Method, false>(target_, &timing, std::forward<Args>(args)...);
  }

  /// Queues the call once `trigger` has its value or error, and holds up no other call until then.
  /// A method with one parameter more than `args` is given `trigger` first.
  template <auto Method, class Value, class... Args>
  auto call_when(const ref<Value>& trigger, Args&&... args) const {
    const detail::call_timing timing{.trigger = &detail::access::target(trigger)};
    if constexpr (detail::has_parameters<Method, sizeof...(Args) + 1>)
      return detail::call_method<T, Method>(target_, &timing, trigger, std::forward<Args>(args)...);
    else
      return detail::call_method<T, Method>(target_, &timing, std::forward<Args>(args)...);
  }

  /// Destroys the actor after this caller's earlier calls. Later calls give `actor_died`. The ref
  /// is ready once the actor is gone and its name is free.
  ref<void> stop() const { return ref<void>(detail::stop(target_)); }

  object_id id() const { return target_.id(); }
  explicit operator bool() const { return id() != object_id{}; }
  friend bool operator==(const actor& a, const actor& b) { return a.id() == b.id(); }
  friend auto operator<=>(const actor& a, const actor& b) { return a.id() <=> b.id(); }

private:
  friend detail::access;
  detail::handle target_;
};

/// Constructs a `T` from `args` in a worker process. Calls may be sent at once. If the constructor
/// keeps throwing, they give `actor_died` with its text. It must copy what it keeps: a
/// reference, pointer or view that it is given ends when it returns.
template <class T, class... Args>
requires(!detail::starts_with<actor_options, Args...>) actor<T> spawn(Args&&... args) {
  return actor<T>(detail::spawn_actor<T>(nullptr, nullptr, std::forward<Args>(args)...));
}

/// Throws `error` if a live actor of this job has the name already. For a detached actor, it
/// returns once the head has stored it, and throws if another detached actor has the name.
template <class T, class... Args> actor<T> spawn(const actor_options& options, Args&&... args) {
  return actor<T>(detail::spawn_actor<T>(&options, nullptr, std::forward<Args>(args)...));
}

/// The same as `target.call<Method>(args...)`, without the `template` keyword in generic code.
template <auto Method, class T, class... Args> auto call(const actor<T>& target, Args&&... args) {
  return target.template call<Method>(std::forward<Args>(args)...);
}

/// The durable `T` of that key, which its default constructor makes at its first call. Its state,
/// calls and timers last until `stop`, through any crash or restart. Throws `error` for a key over
/// 1 KiB, or if a program that runs alone cannot open its `state_dir`.
template <class T> actor<T> entity(std::string_view key) {
  if constexpr (detail::check_sendable<T>())
    static_cast<void>(detail::constructor<T>::id);
  return actor<T>(detail::entity(typeid(T), key));
}

/// Builds these methods into this program, so that other programs can call them on a durable `T`
/// that it runs. A method that this program calls anywhere needs no mention.
template <class T, auto... Methods> void expose() {
  if constexpr (detail::sendable<T>)
    static_cast<void>(detail::constructor<T>::id);
  (detail::expose_method<T, Methods>(typename decltype(detail::signature_of(Methods))::params{}),
   ...);
}

/// This job's live actor of that name, or else the detached one. Throws `error` if there is none,
/// or it is not a `T`.
template <class T> actor<T> find(std::string_view name) {
  return actor<T>(detail::find(name, typeid(T), true));
}

/// Like `find`, but gives nothing if no live actor has the name.
template <class T> std::optional<actor<T>> try_find(std::string_view name) {
  actor<T> found(detail::find(name, typeid(T), false));
  return found ? std::optional(std::move(found)) : std::nullopt;
}

/// The live actor that has the name in `options`, which is spawned if there is none. However many
/// callers race, they get the same one.
template <class T, class... Args>
actor<T> find_or_spawn(const actor_options& options, const Args&... args) {
  if (options.name.empty())
    throw error("find_or_spawn needs a name in its options");
  // The name may be that of an actor whose destructor is running.
  for (;; after(std::chrono::milliseconds(2)).get()) {
    if (auto found = try_find<T>(options.name))
      return std::move(*found);
    if (actor<T> made(detail::spawn_actor<T, true>(&options, nullptr, args...)); made)
      return made;
  }
}

/// The calling actor's own handle. Throws `error` outside an actor, or if it is not a `T`.
template <class T> actor<T> self() { return actor<T>(detail::own_actor(typeid(T))); }

/// A ref to why the actor has ended for good, which a restart is not. It does not keep the actor
/// alive. Throws `error` for a durable actor.
template <class T> ref<std::string> monitor(const actor<T>& target) {
  return ref<std::string>(detail::monitor(detail::access::target(target)));
}

/// Stops the calling actor once the current method returns. That call still gives its result.
/// A `permanent` actor is then restarted. Throws `error` outside an actor.
void exit_actor();

} // namespace troupe

template <class T> struct std::hash<troupe::actor<T>> {
  std::size_t operator()(const troupe::actor<T>& key) const {
    return std::hash<troupe::object_id>()(key.id());
  }
};

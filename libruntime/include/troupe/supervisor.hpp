#pragma once

#include <utility>

#include <troupe/actor.hpp>
#include <troupe/options.hpp>
#include <troupe/ref.hpp>

namespace troupe {

/// A handle to a supervisor, which restarts its children when they fail. They may be on any node.
///
/// Handles are copyable and thread-safe, and may sit inside arguments, results and actor state.
/// A supervisor and its children live until they are stopped, whether or not any handle is left.
class supervisor {
public:
  /// An empty handle, to assign to later. Using it throws `error`.
  supervisor() = default;
  explicit supervisor(detail::handle target) : target_(std::move(target)) {}

  /// Like `troupe::spawn`, and makes the actor this supervisor's last child. If the supervisor has
  /// ended, the actor's calls give `actor_died`.
  template <class T, class... Args>
  requires(!detail::starts_with<actor_options, Args...>) actor<T> spawn(Args&&... args)
  const { return actor<T>(detail::spawn_actor<T>(nullptr, &target_, std::forward<Args>(args)...)); }

  template <class T, class... Args>
  actor<T> spawn(const actor_options& options, Args&&... args) const {
    return actor<T>(detail::spawn_actor<T>(&options, &target_, std::forward<Args>(args)...));
  }

  /// Makes a supervisor that is this one's last child.
  supervisor supervise(const supervisor_options& options = {}) const {
    return supervisor(detail::supervise(options, &target_));
  }

  /// Stops the children one at a time, last first, each after the calls that it has been sent. The
  /// ref is ready once all are gone.
  ref<void> stop() const { return ref<void>(detail::stop(target_)); }

  object_id id() const { return target_.id(); }
  explicit operator bool() const { return id() != object_id{}; }
  friend bool operator==(const supervisor& a, const supervisor& b) { return a.id() == b.id(); }
  friend auto operator<=>(const supervisor& a, const supervisor& b) { return a.id() <=> b.id(); }

private:
  friend detail::access;
  detail::handle target_;
};

/// Makes the top of a supervision tree.
inline supervisor supervise(const supervisor_options& options = {}) {
  return supervisor(detail::supervise(options, nullptr));
}

} // namespace troupe

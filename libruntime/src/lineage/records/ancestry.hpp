#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "core/pool.hpp"

namespace troupe::lineage {

/// Ties an unfinished task to the tasks above it, whose records may be gone. It is an orphan once
/// one of those has failed, and all in between have ended.
class ancestry {
public:
  /// For a child that comes in after its parent's end.
  static ancestry of_late_child() { return ancestry(make_pooled<link>(nullptr, fate::failed)); }

  ancestry() = default;

  /// For a new child of this task.
  ancestry descend() {
    if (!std::exchange(has_children_, true))
      nearest_ = make_pooled<link>(std::move(nearest_), fate::open);
    return ancestry(nearest_);
  }

  bool is_orphan() const {
    const auto& found = guardian();
    return found && found->state == fate::failed;
  }

  /// True if that has made orphans.
  bool end(bool failed) {
    const bool leaves_some = has_children_ && nearest_.use_count() > 1;
    if (leaves_some) {
      // An orphan that has been let finish was wanted, and so is what it leaves running.
      nearest_->above = failed || is_orphan() ? nullptr : std::shared_ptr(guardian());
      nearest_->state = failed ? fate::failed : fate::succeeded;
    }
    *this = {};
    return leaves_some && failed;
  }

private:
  enum class fate : std::uint8_t { open, succeeded, failed };

  struct link {
    link(std::shared_ptr<link> above, fate state) : above(std::move(above)), state(state) {}
    link(const link&) = delete;
    link& operator=(const link&) = delete;
    /// A long chain costs no stack.
    ~link() {
      while (above.use_count() == 1)
        above = std::exchange(above->above, nullptr);
    }

    std::shared_ptr<link> above;
    fate state;
  };

  explicit ancestry(std::shared_ptr<link> parent) : nearest_(std::move(parent)) {}

  /// The nearest task above that has not succeeded.
  const std::shared_ptr<link>& guardian() const {
    const auto* next = has_children_ ? &nearest_->above : &nearest_;
    while (*next && (*next)->state == fate::succeeded)
      next = &(*next)->above;
    return *next;
  }

  /// The task's own if it has children, and otherwise its parent's.
  std::shared_ptr<link> nearest_;
  bool has_children_ = false;
};

} // namespace troupe::lineage

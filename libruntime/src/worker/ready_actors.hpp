#pragma once

#include "worker/hosted_actor.hpp"

namespace troupe::worker {

/// The actors whose brief calls wait for a thread that is running another. New ones go last in,
/// first out, so that a tree of actors grows depth first, and take turns with the rest.
class ready_actors {
public:
  bool empty() const { return old_.empty() && new_.empty(); }

  void add(hosted_actor& waiting, bool is_new) {
    waiting.ready_since = looks_;
    is_new ? new_.push_front(waiting) : old_.push_back(waiting);
  }

  hosted_actor& pop() {
    prefers_new_ = old_.empty() || (!new_.empty() && !prefers_new_);
    auto& next = (prefers_new_ ? new_ : old_).front();
    next.in_line.unlink();
    return next;
  }

  /// Whether one that is next has been waiting since before the last look.
  bool look() {
    const auto is_late = [this](const line& each) {
      return !each.empty() && each.front().ready_since != looks_;
    };
    const bool any_late = is_late(old_) || is_late(new_);
    ++looks_;
    return any_late;
  }

  /// The one that has waited longest, if that is too long. Each makes the next wait longer, as the
  /// upper branches of a tree wait for good reason.
  hosted_actor* pop_starved() {
    hosted_actor* oldest = nullptr;
    for (auto* each :
         {old_.empty() ? nullptr : &old_.front(), new_.empty() ? nullptr : &new_.back()})
      if (each != nullptr && (oldest == nullptr || wait_of(*each) > wait_of(*oldest)))
        oldest = each;
    if (oldest == nullptr || wait_of(*oldest) < least_patience / 2)
      patience_ = least_patience;
    if (oldest == nullptr || std::min(wait_of(*oldest), looks_ - last_starved_) < patience_)
      return nullptr;
    last_starved_ = looks_;
    patience_ = std::min(4 * patience_, most_patience);
    oldest->in_line.unlink();
    return oldest;
  }

private:
  using line = linked_list<hosted_actor, &hosted_actor::in_line>;

  /// In looks.
  static constexpr std::uint32_t least_patience = 64;
  static constexpr std::uint32_t most_patience = 4096;

  std::uint32_t wait_of(const hosted_actor& waiting) const { return looks_ - waiting.ready_since; }

  line old_;
  line new_;
  bool prefers_new_ = false;
  std::uint32_t looks_ = 0;
  std::uint32_t last_starved_ = 0;
  std::uint32_t patience_ = least_patience;
};

} // namespace troupe::worker

#pragma once

#include <deque>

#include <boost/container/small_vector.hpp>

#include "core/id_table.hpp"
#include "core/limits.hpp"
#include "core/time.hpp"

namespace troupe::worker {

/// Which of a worker's coroutines waits for which ref. Does no I/O.
class suspensions {
public:
  struct wait {
    object_id awaited;
    /// Zero for a task.
    actor_id actor;
    int attempt;
    instant since;
  };

  const auto& all() const { return waits_; }

  void add(task_id id, const wait& began) {
    waits_[id] = std::make_unique<pooled_wait>(began);
    by_ref_[began.awaited].push_back(id);
    unreported_.emplace_back(id, began.since);
  }

  /// False if it was not waiting.
  bool remove(task_id id) {
    const auto* found = waits_.find(id);
    if (found == nullptr)
      return false;
    const auto awaited = found->awaited;
    auto& others = by_ref_.at(awaited);
    waits_.erase(id);
    // Those in the middle of a long list stay there, and are passed over.
    while (!others.empty() && !waits_for(others.back(), awaited))
      others.pop_back();
    if (others.empty())
      by_ref_.erase(awaited);
    return true;
  }

  /// Removes those that wait for that ref, and calls `wake(id, actor)` for each, oldest first.
  template <class Wake> void end_waits_for(object_id awaited, Wake wake) {
    const auto found = by_ref_.find(awaited);
    if (found == by_ref_.end())
      return;
    const auto all = std::move(found->second);
    by_ref_.erase(found);
    for (const auto id : all) {
      if (!waits_for(id, awaited))
        continue;
      const auto actor = waits_.at(id).actor;
      waits_.erase(id);
      wake(id, actor);
    }
  }

  /// Calls `report(id, wait)` once for each wait that has lasted.
  template <class Report> void find_long_waits(instant now, Report report) {
    for (; !unreported_.empty() && now - unreported_.front().second >= limits::suspect_wait;
         unreported_.pop_front())
      if (const auto [id, since] = unreported_.front();
          waits_.find(id) != nullptr && waits_.at(id).since == since)
        report(id, waits_.at(id));
  }

private:
  struct pooled_wait final : wait, pooled<pooled_wait> {
    explicit pooled_wait(const wait& began) : wait(began) {}
  };

  bool waits_for(task_id id, object_id awaited) const {
    const auto* found = waits_.find(id);
    return found != nullptr && found->awaited == awaited;
  }

  id_table<std::unique_ptr<pooled_wait>> waits_;
  id_map<boost::container::small_vector<task_id, 1>> by_ref_;
  std::deque<std::pair<task_id, instant>> unreported_;
};

} // namespace troupe::worker

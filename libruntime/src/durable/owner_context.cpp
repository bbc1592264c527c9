#include "durable/owner_context.hpp"

#include "observe/log.hpp"

namespace troupe::durable {

using namespace protocol;

void owner_context::note_caller(link_id link, object_id job) {
  if (std::exchange(callers_[job].link, link) != link && !trouble.empty())
    to_trackers[link].add(owner_trouble{trouble});
}

void owner_context::link_lost(link_id link) {
  to_trackers.erase(link);
  for (auto& [job, each] : callers_)
    if (each.link == link)
      each = {std::nullopt, now};
}

bool owner_context::is_present(object_id job) const {
  const auto found = callers_.find(job);
  return found != callers_.end() && found->second.link;
}

bool owner_context::has_vanished(object_id job, instant since) const {
  const auto found = callers_.find(job);
  return !is_present(job) &&
         now - std::max(since, found != callers_.end() ? found->second.absent_since : since) >=
             (is_resumable(job) ? limits::absent_resumable_caller : absence_);
}

void owner_context::forget_vanished() {
  std::erase_if(callers_, [this](const auto& item) {
    return !item.second.link && now - item.second.absent_since >= 2 * absence_;
  });
}

void owner_context::note_unread(const value_ptr& result) {
  if (!is_failure(result) || is_cancellation(result))
    return;
  if (const auto text = headline(failure_in(*result)); std::exchange(last_unread_, text) != text)
    observe::log(level::warn, "an error that nobody read: {}", text);
}

void owner_context::answer(object_id job, const answered& reply) {
  if (const auto found = callers_.find(job); found != callers_.end() && found->second.link)
    to_trackers[*found->second.link].add(reply);
}

} // namespace troupe::durable

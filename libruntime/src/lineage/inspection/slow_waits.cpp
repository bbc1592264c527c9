#include "lineage/inspection/slow_waits.hpp"

#include <fmt/core.h>

#include "lineage/inspection/inspector.hpp"

namespace troupe::lineage {

using namespace protocol;

void explain_wait(actor_layer& job, object_id awaited) {
  // Follows the first thing that each task lacks. The bound is for programs that wait in a cycle.
  const auto* at = job.objects.find_unfinished(awaited);
  for (auto steps = job.objects.all().size(); at != nullptr && steps > 0; --steps) {
    const auto why = inspector(job).blocker_of(*at);
    // To wait long for a time, an end or a message is no sign of trouble.
    if (const auto& spec = at->task->spec; at->task->is_deferred() &&
                                           spec.terms->does != builtin::promise &&
                                           (why.awaits.empty() || why.on == reliance::loose))
      return;
    if (!why.awaits.empty()) {
      at = job.objects.find_unfinished(why.awaits.front());
      continue;
    }
    if (!why.state.empty())
      report_wait(job, {awaited, at->id, why.state});
    else if (const auto node = at->host())
      job.nodes[*node].out.add(explain{awaited, at->id});
    else if (at->id != awaited && !is_durable(at->task->spec.actor))
      report_wait(job, {awaited, at->id, "has started"});
    return;
  }
}

void report_wait(actor_layer& job, const explanation& why) {
  const auto* wanted = job.objects.find_unfinished(why.awaited);
  const auto* root = job.objects.find_unfinished(why.id);
  if (wanted == nullptr || root == nullptr)
    return;
  const auto via = wanted == root ? "" : ", which waits for " + subject_of(root->task->spec);
  job.warn_sparingly(
      fmt::format("still waiting after {} s for {}{}, which {}; `troupe explain` says more",
                  limits::slow_wait.count(), subject_of(wanted->task->spec), via, why.reason));
}

void explain_slow_rebuilds(actor_layer& job) {
  for (auto& sought = job.copies.sought;
       !sought.empty() && job.now - sought.front().second >= limits::slow_wait; sought.pop_front())
    if (const auto* lost = job.objects.find(sought.front().first);
        lost != nullptr && lost->rebuilding())
      explain_wait(job, lost->rebuilder());
}

} // namespace troupe::lineage

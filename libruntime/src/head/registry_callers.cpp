// The jobs that use detached actors, and their receipts.
#include <algorithm>

#include <xxhash.h>

#include "core/invariant.hpp"
#include "head/registry.hpp"
#include "protocol/portable.hpp"

namespace troupe::head {

using namespace protocol;

namespace {

std::uint64_t digest_of(const request& record) {
  const auto& name = record.call.code.identity;
  auto digest = XXH3_64bits_withSeed(name.data(), name.size(), record.actor.high);
  for (const auto& each : record.call.arguments)
    if (!is_arguments_mark(each)) // A caller may be rerun by a later release.
      digest = XXH3_64bits_withSeed(each.data(), each.size(), digest);
  return digest;
}

value_ptr refusal_of(const request& record, const std::string& why) {
  return failed_value({.kind = failure_kind::refused,
                       .text = why,
                       .subject = record.call.kind,
                       .name = record.call.code.shown});
}

} // namespace

void registry::on(link_id from, subscribe&& record) {
  // A detached actor's driver counts only once it has shown that it is the present one.
  if (!is_detached(record.job.job))
    bind(from, std::move(record.job));
}

void registry::bind(link_id link, open_job job) {
  const auto id = job.job;
  callers_.open(link, id, std::move(job));
  next_.news[link].add(directory());
}

const open_job* registry::job_on(link_id link) {
  const auto* found = callers_.on(link);
  return found == nullptr ? nullptr : &found->data;
}

void registry::link_lost(link_id link) {
  if (const auto gone = callers_.close(link, now_); gone && actors_.contains(gone->client))
    stop_driver(gone->client, actors_.at(gone->client));
}

void registry::refuse(link_id from, const request& record, const std::string& why) {
  next_.news[from].add(answered{record.id, refusal_of(record, why)});
}

void registry::on(link_id from, request&& record, const admission& admit) {
  const auto* job = job_on(from);
  if (job == nullptr)
    return;
  const auto id = record.id;
  const auto digest = digest_of(record);
  if (const auto* known = callers_.find(id)) {
    if (known->digest != digest)
      refuse(from, record,
             "was called with other arguments when its caller was rerun, and the first call cannot "
             "be undone; put what may differ between runs in troupe::once");
    else if (known->result)
      next_.news[from].add(answered{id, known->result});
    return;
  }
  if (record.resent && forgotten_.contains(job->job))
    return refuse(
        from, record,
        "may or may not have taken effect: this job was away from the head for over an hour");
  const auto problem = admit(*job, record.call);
  receipt made{job->job, record.actor, 0, digest};
  // A refusal is stored too, or the request might be sent again, and follow later ones.
  if (!problem.empty())
    made.result = refusal_of(record, "was refused: " + problem);
  else if (record.call.kind == task_kind::detach)
    made.result = create(*job, std::move(record));
  else
    std::tie(made.position, made.result) = enqueue(std::move(record));
  if (made.result)
    next_.news[from].add(answered{id, made.result});
  put({entry_kind::receipt, id}, made);
  callers_.add(job->job, id, std::move(made));
}

void registry::answer(task_id request, actor_id id, std::uint64_t position,
                      const value_ptr& result) {
  auto* found = callers_.find(request);
  if (found == nullptr || found->actor != id || found->position != position)
    return;
  invariant(!found->result, "a request has one answer");
  found->position = 0;
  found->result = result;
  put({entry_kind::receipt, request}, *found);
  if (const auto link = callers_.link_of(found->job))
    next_.news[*link].add(answered{request, result});
}

void registry::on(link_id from, confirm&& record) {
  if (const auto* job = job_on(from); job != nullptr && callers_.erase(job->job, record.id))
    erase({entry_kind::receipt, record.id});
}

void registry::on(link_id from, head_echo&& record) {
  const auto* job = job_on(from);
  if (job == nullptr)
    return;
  if (record.farewell) {
    drop_receipts(job->job);
    if (forgotten_.erase(job->job) > 0)
      erase({entry_kind::forgotten_job, job->job});
  }
  publish();
  next_.news[from].add(head_echoed{record.token});
}

void registry::drop_receipts(object_id job) {
  for (const auto id : callers_.receipts_of(job)) {
    callers_.erase(job, id);
    erase({entry_kind::receipt, id});
  }
}

bool registry::needs_ticks() const {
  return !std::ranges::all_of(callers_.absent_before(instant::max()), is_detached) ||
         is_closing() || std::ranges::any_of(actors_, [](const auto& item) {
           return item.second.upgrading || (item.second.run != 0 && !item.second.driver);
         });
}

void registry::tick() {
  for (const auto job : callers_.absent_before(now_ - limits::absent_caller)) {
    if (is_detached(job))
      continue;
    drop_receipts(job);
    forgotten_.insert(job);
    next_.changes.push_back({to_bytes({entry_kind::forgotten_job, job}), ""});
  }
  // The head has been told that it would stop, and has not.
  const bool reopens = is_closing() && now_ - *closing_since_ > 3 * limits::saves_at_shutdown;
  if (reopens)
    closing_since_.reset();
  for (auto& [id, each] : actors_) {
    if ((!each.driver && now_ - each.started > 2 * limits::driver_silence) ||
        (reopens && each.pausing))
      stop_driver(id, each);
    if (reopens)
      start_driver(id, each);
    if (each.upgrading)
      tick_upgrade(id, each);
  }
}

} // namespace troupe::head

// The jobs that use detached actors, and their receipts.
#include <algorithm>

#include <xxhash.h>

#include "head/registry.hpp"

namespace troupe::head {

using namespace protocol;

namespace {

std::uint64_t digest_of(const request& record) {
  const auto& name = record.call.code.identity;
  auto digest = XXH3_64bits_withSeed(name.data(), name.size(), record.actor.high);
  for (const auto& each : record.call.arguments)
    digest = XXH3_64bits_withSeed(each.data(), each.size(), digest);
  return digest;
}

} // namespace

void registry::on(link_id from, subscribe&& record) {
  // A detached actor's home counts only once it has shown that it is the present one.
  if (!is_detached(record.job.job))
    bind(from, std::move(record.job));
}

void registry::bind(link_id link, open_job job) {
  auto& who = callers_[job.job];
  if (link < who.newest)
    return next_.closed.push_back(link);
  if (who.link)
    next_.closed.push_back(*who.link);
  unbind(who);
  who.job = std::move(job);
  who.link = who.newest = link;
  jobs_by_link_[link] = who.job.job;
  next_.news[link].add(directory());
}

void registry::unbind(caller& who) {
  if (const auto link = std::exchange(who.link, std::nullopt))
    jobs_by_link_.erase(*link);
  who.absent_since = now_;
}

registry::caller* registry::caller_on(link_id link) {
  const auto found = jobs_by_link_.find(link);
  return found == jobs_by_link_.end() ? nullptr : &callers_.at(found->second);
}

const open_job* registry::job_on(link_id link) const {
  const auto found = jobs_by_link_.find(link);
  return found == jobs_by_link_.end() ? nullptr : &callers_.at(found->second).job;
}

void registry::link_lost(link_id link) {
  auto* who = caller_on(link);
  if (who == nullptr)
    return;
  const auto job = who->job.job;
  unbind(*who);
  if (const auto kept = actors_.find(job); kept != actors_.end())
    stop_home(job, kept->second);
  else if (who->receipts.empty())
    callers_.erase(job);
}

void registry::refuse(link_id from, const request& record, const std::string& why) {
  next_.news[from].add(answered{record.id, failed_value({.kind = failure_kind::refused,
                                                         .text = why,
                                                         .subject = record.call.kind,
                                                         .name = record.call.code.shown})});
}

void registry::on(link_id from, request&& record) {
  auto* who = caller_on(from);
  if (who == nullptr)
    return;
  const auto id = record.id;
  const auto digest = digest_of(record);
  if (const auto known = receipts_.find(id); known != receipts_.end()) {
    if (known->second.digest != digest)
      refuse(from, record,
             "was called with other arguments when its caller was rerun; code that is rerun must "
             "be deterministic");
    else if (known->second.result)
      next_.news[from].add(answered{id, known->second.result});
    return;
  }
  if (record.resent && forgotten_.contains(who->job.job))
    return refuse(
        from, record,
        "may or may not have taken effect: this job was away from the head for over an hour");
  receipt made{who->job.job, record.actor, 0, digest};
  if (record.call.kind == task_kind::detach)
    made.result = create(who->job, std::move(record));
  else
    std::tie(made.position, made.result) = enqueue(std::move(record));
  if (made.result)
    next_.news[from].add(answered{id, made.result});
  put({entry_kind::receipt, id}, made);
  callers_[made.job].receipts.insert(id);
  receipts_.emplace(id, std::move(made));
}

void registry::answer(task_id request, actor_id id, std::uint64_t position,
                      const value_ptr& result) {
  const auto found = receipts_.find(request);
  if (found == receipts_.end() || found->second.actor != id || found->second.position != position)
    return;
  auto& kept = found->second;
  kept.position = 0;
  kept.result = result;
  put({entry_kind::receipt, request}, kept);
  if (const auto link = callers_.at(kept.job).link)
    next_.news[*link].add(answered{request, result});
}

void registry::on(link_id from, confirm&& record) {
  if (auto* who = caller_on(from); who != nullptr && who->receipts.erase(record.id) > 0) {
    receipts_.erase(record.id);
    erase({entry_kind::receipt, record.id});
  }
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
  const auto who = callers_.find(job);
  if (who == callers_.end())
    return;
  for (const auto id : std::exchange(who->second.receipts, {})) {
    receipts_.erase(id);
    erase({entry_kind::receipt, id});
  }
  if (!who->second.link)
    callers_.erase(who);
}

bool registry::needs_ticks() const {
  return std::any_of(
             callers_.begin(), callers_.end(),
             [](const auto& item) { return !item.second.link && !is_detached(item.first); }) ||
         std::any_of(actors_.begin(), actors_.end(),
                     [](const auto& item) { return item.second.run != 0 && !item.second.home; });
}

void registry::tick() {
  std::vector<object_id> vanished;
  for (const auto& [job, who] : callers_)
    if (!who.link && !is_detached(job) && now_ - who.absent_since > limits::absent_caller)
      vanished.push_back(job);
  for (const auto job : vanished) {
    drop_receipts(job);
    forgotten_.insert(job);
    next_.changes.push_back({to_bytes({entry_kind::forgotten_job, job}), ""});
  }
  for (auto& [id, each] : actors_)
    if (!each.home && now_ - each.started > 2 * limits::driver_silence)
      stop_home(id, each);
}

} // namespace troupe::head

// What clients ask of the home, and what it reports of its own accord.
#include <algorithm>

#include <fmt/core.h>

#include "lineage/tracker.hpp"

namespace troupe::lineage {

using namespace protocol;

namespace {

std::vector<event_logged> page_of(const std::vector<event_logged>& all, std::size_t skip) {
  std::vector<event_logged> page;
  for (std::size_t bytes = 0; skip < all.size() && bytes < limits::mib; ++skip) {
    page.push_back(all[skip]);
    bytes += sizeof(event_logged) + all[skip].key.size() + all[skip].value.size();
  }
  return page;
}

} // namespace

void tracker::on(node_index from, query&& record) {
  const asker by{nodes_[from].link, record.client, record.token};
  switch (record.about) {
  case question::find:
  case question::find_own:
    if (const auto named = names_.find(record.name); named != names_.end())
      return reply(by, found_actor{named->second, find(named->second)->actor->origin.function});
    return settings_.has_head && record.about == question::find
               ? find_detached(by, std::move(record.name))
               : reply(by, found_actor{});
  case question::can_detach:
    return reply(by, can_detach());
  case question::nodes:
    return reply(by, nodes_.working());
  case question::events: {
    const auto found = events_.find(record.name);
    return reply(by, found == events_.end() ? std::vector<event_logged>{}
                                            : page_of(found->second, record.skip));
  }
  case question::cancel:
    return cancel(by, record.id);
  case question::stalled:
    return reply(by, stalled());
  case question::reconstruct:
    return reply(by, reconstruct(record.id));
  case question::recall:
    return recall(by, record);
  case question::echo:
    return reply(by, true);
  case question::mishap:
    return recall_mishap(by, record);
  case question::secure:
    return ask_to_secure(by, record.id);
  case question::lost_slots:
    return reply(by, allocations_.lost_slots(record.id));
  case question::release_slots:
    allocations_.release(record.id);
    return reply(by, true);
  case question::gang:
    return reply(by, tell_board(record.id, codec::decode<gang_note>(record.name)));
  case question::kill:
    return kill_workers(by, record.id);
  case question::start_steps:
    return reply(by, start_steps_);
  case question::unfinished: {
    const auto* object = find(record.id);
    return reply(by, object != nullptr && object->task != nullptr);
  }
  case question::close:
    return close(by);
  }
}

void tracker::on(node_index, start_steps&& record) {
  start_steps_ = std::move(record.steps);
  for (const auto& each : start_steps_)
    for (const auto id : each.inputs)
      pin(id);
}

void tracker::reply_with_bytes(const asker& to, std::string payload) {
  if (const auto node = nodes_.index_of(to.node))
    nodes_[*node].out.add(answer{to.client, to.token, std::move(payload)});
}

bool tracker::reconstruct(object_id id) {
  if (auto* object = find(id); object != nullptr && object->lost())
    want_copy(*object);
  propagate();
  const auto* object = find(id);
  return object != nullptr && object->rebuilding();
}

void tracker::on(node_index from, event_logged&& record) {
  history_.event(nodes_[from].about.name, record);
  auto& all = events_[record.key];
  all.push_back(std::move(record));
}

void tracker::cancel(const asker& by, task_id id) {
  auto* object = find(id);
  if (object == nullptr || object->contents)
    return reply(by, object != nullptr && is_failure(object->contents) &&
                         failure_in(*object->contents).kind == failure_kind::cancelled);
  // A call that an earlier incarnation has started may have had effects.
  if (!object->task || (is_call(object->task->spec.kind) && object->task->attempt > 0) ||
      (is_detached(object->task->spec.actor) && object->task->state == task_state::admitted))
    return reply(by, false);
  object->task->more().cancellers.push_back(by);
  abort(*object, failure_of(object->task->spec, failure_kind::cancelled, "was cancelled"));
}

void tracker::answer_cancellers(task_record& task, bool cancelled) {
  if (task.extras)
    for (const auto& each : std::exchange(task.extras->cancellers, {}))
      reply(each, cancelled);
}

bool tracker::stalled() {
  if (!head_.idle())
    return false;
  bool running = false;
  bool queued = false;
  for (const auto& node : nodes_.all()) {
    running = running || node.load.running > 0;
    queued = queued || node.load.queued > 0;
  }
  const auto has_queue = [](const auto& item) {
    return item.second->actor && item.second->actor->admitted.size() > 1;
  };
  return !running || !(queued || std::any_of(objects_.begin(), objects_.end(), has_queue));
}

void tracker::on(node_index, overdue&& record) { explain_wait(record.id); }

void tracker::report_slow_rebuilds() {
  for (; !sought_.empty() && now_ - sought_.front().second >= std::chrono::seconds(10);
       sought_.pop_front())
    if (const auto* lost = find(sought_.front().first); lost != nullptr && lost->rebuilding())
      explain_wait(lost->lineage->recipe ? lost->lineage->recipe->spec.id : lost->lineage->actor);
}

void tracker::explain_wait(object_id awaited) {
  propagate();
  // Follows the first thing that each task lacks. The bound is for programs that wait in a cycle.
  const auto* at = find(awaited);
  for (auto steps = objects_.size(); at != nullptr && at->task && steps > 0; --steps) {
    const auto why = hindrance_of(*at);
    if (!why.awaits.empty()) {
      at = find(why.awaits.front());
      continue;
    }
    if (!why.state.empty())
      report_wait(awaited, *at, why.state);
    else if (at->task->state == task_state::placed)
      nodes_[at->task->node].out.add(explain{awaited, at->id});
    else if (at->id != awaited && !is_detached(at->task->spec.actor))
      report_wait(awaited, *at, "has started");
    return;
  }
}

void tracker::on(node_index, explanation&& record) {
  if (const auto* root = find(record.id); root != nullptr && root->task)
    report_wait(record.awaited, *root, record.reason);
}

void tracker::report_wait(object_id awaited, const object_record& root, const std::string& reason) {
  const auto* wanted = find(awaited);
  if (wanted == nullptr || !wanted->task)
    return;
  const auto via = wanted == &root ? "" : ", which waits for " + subject_of(root.task->spec);
  warn_sparingly(
      fmt::format("still waiting after 10 s for {}{}, which {}; `troupe explain` says more",
                  subject_of(wanted->task->spec), via, reason));
}

void tracker::warn_sparingly(const std::string& text) {
  constexpr int most_in_a_spell = 20;
  if (now_ - warnings_since_ > std::chrono::seconds(10)) {
    warnings_since_ = now_;
    warnings_ = 0;
  }
  if (++warnings_ <= most_in_a_spell)
    warn(text);
  else if (warnings_ == most_in_a_spell + 1)
    warn("more warnings follow, and are left out for up to 10 s");
}

void tracker::report_unfinished() {
  std::int64_t count = 0;
  const task_spec* first = nullptr;
  std::map<function_id, bool> is_ours;
  for (const auto& [id, object] : objects_) {
    const auto* spec = object->task && !object->contents ? &object->task->spec : nullptr;
    if (spec == nullptr || spec->depth > 1 || is_detached(spec->actor) ||
        (spec->kind != task_kind::function && spec->kind != task_kind::call))
      continue;
    const auto [known, fresh] = is_ours.try_emplace(spec->function);
    if (fresh)
      known->second = function_name(spec->function).starts_with("troupe::");
    if (known->second)
      continue;
    ++count;
    first = first == nullptr || spec->id < first->id ? spec : first;
  }
  if (first != nullptr)
    warn(fmt::format("the job ends with {} unfinished {}, such as {}; `get` or `cancel` them first",
                     count, count == 1 ? "task or call" : "tasks or calls", subject_of(*first)));
}

} // namespace troupe::lineage

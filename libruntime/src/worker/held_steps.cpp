#include "worker/held_steps.hpp"

namespace troupe::worker {

using namespace protocol;

void held_steps::add(client_lock& held, context& actor, record step, bool repeats) {
  auto& kept = by_actor_[&actor];
  const auto name = [&](object_id id) {
    ++refs_.at(id).count;
    kept.named.push_back(id);
  };
  if (repeats)
    return std::visit([&](const auto& each) { link_.out(held).add(each); }, step);
  if (const auto* work = std::get_if<submit>(&step)) {
    name(work->spec.id);
    std::ranges::for_each(work->spec.inputs, name);
    std::ranges::for_each(work->spec.contains, name);
    if (const auto& terms = work->spec.terms; terms && refs_.find(terms->target) != nullptr)
      name(terms->target);
    if (refs_.find(work->spec.actor) != nullptr)
      name(work->spec.actor);
  } else if (const auto* value = std::get_if<put>(&step)) {
    name(value->id);
    std::ranges::for_each(value->contents->contains, name);
  }
  kept.steps.push_back(std::move(step));
}

void held_steps::release(client_lock& held, const pending& ended) {
  for (const auto id : ended.named)
    refs_.drop_count(held, refs_.at(id));
}

bool held_steps::send(client_lock& held, context& actor) {
  const auto found = by_actor_.extract(&actor);
  if (!found)
    return false;
  link_.precede_step(held, actor);
  link_.out(held).keep_whole();
  for (const auto& step : found.mapped().steps)
    std::visit([&](const auto& each) { link_.out(held).add(each); }, step);
  release(held, found.mapped());
  return true;
}

void held_steps::commit(client_lock& held, context& actor, bool waits) {
  if (!actor.holds_steps || actor.muted || (!send(held, actor) && !waits))
    return;
  const q::commit wish{.durable = actor.children.parent()};
  if (waits)
    link_.ask(held, wish);
  else
    link_.ask_then(held, wish, [](client_lock&, bool) {});
}

void held_steps::commit_owner_of(client_lock& held, object_id id) {
  for (const auto& [actor, kept] : by_actor_)
    if (std::ranges::count(kept.named, id) > 0)
      return commit(held, *actor);
}

std::vector<object_id> held_steps::drop(client_lock& held, context& actor) {
  std::vector<object_id> doomed;
  const auto found = by_actor_.extract(&actor);
  if (!found)
    return doomed;
  for (const auto& step : found.mapped().steps)
    if (const auto* work = std::get_if<submit>(&step))
      doomed.push_back(work->spec.id);
  release(held, found.mapped());
  return doomed;
}

} // namespace troupe::worker

#include "worker/once.hpp"

#include <fmt/format.h>

#include "protocol/errors.hpp"
#include "protocol/portable.hpp"
#include "worker/invocation.hpp"
#include "worker/pieces.hpp"

namespace troupe::worker {
namespace {

using namespace protocol;

/// That of any `once`, by which a rerun's step is compared with it.
constexpr std::uint64_t once_digest = 0x6f6e6365;

/// The outcome of an effect, with the refs inside it.
struct effect_outcome {
  value_ptr contents;
  std::vector<handle> handles;
};

/// Empty in the driver.
task_spec running_spec() {
  const auto* spec = current_context != nullptr ? current_context->spec : nullptr;
  return spec != nullptr ? *spec : task_spec{};
}

failure failure_here(const client& owner, failure_kind kind, std::string text) {
  auto cause = failure_of(running_spec(), kind, std::move(text));
  cause.node = owner.about().node;
  return cause;
}

value_ptr carried_form(detail::writer& result, bool is_durable) try {
  if (is_durable)
    return client::pack_portable(result, limits::once_bytes);
  if (result.size() > limits::once_bytes)
    throw error(too_large(result.size(), limits::once_bytes));
  auto made = std::make_shared<value>(value{.bytes = take_bytes(result)});
  for (const auto& each : result.handles)
    made->contains.push_back(each.id());
  return made;
} catch (const error& problem) {
  throw error(std::string("`once` has run, but its result ") + problem.what());
}

effect_outcome run_effect(const client& owner,
                          const std::function<void(const detail::result_sink&)>& effect) {
  const context* running = current_context;
  effect_outcome made;
  try {
    effect([&](detail::writer& result) {
      made.contents = carried_form(result, running != nullptr && running->durable);
      made.handles = std::move(result.handles);
    });
  } catch (...) {
    // A name outlasts an upgrade, where a function's id does not.
    made.contents = failed_value(portable(thrown_by(running_spec(), owner.about().node, true)));
  }
  return made;
}

detail::pinned_bytes open(effect_outcome made) {
  if (is_failure(made.contents))
    raise(failure_in(*made.contents));
  const auto kept = std::make_shared<effect_outcome>(std::move(made));
  return {kept->contents->bytes, kept};
}

} // namespace

detail::pinned_bytes run_once(client& owner,
                              const std::function<void(const detail::result_sink&)>& effect) {
  const unwatched own_work;
  require_own_thread("once");
  owner.main.require_own_thread("call `once`");
  context* const running = stepping_context();
  if (running == nullptr || !running->journaled) {
    if (current_context != nullptr)
      await_commit(owner);
    return open(run_effect(owner, effect));
  }
  const auto taken = [&] {
    client_lock held(owner.link);
    // The claim has them stored.
    if (!running->muted)
      owner.durable_steps.send(held, *running);
    return owner.steps.next(held);
  }();
  if (taken.muted)
    raise(failure_here(owner, failure_kind::cancelled, "is being stopped"));
  const provenance at{taken.parent, taken.number, once_digest};
  // The outcome is an object of that id, which keeps the refs inside it alive.
  const auto own = owner.adopt(taken.id);
  auto unknown =
      failure_here(owner, failure_kind::outcome_unknown,
                   std::string(running == main_context ? "main " : "") +
                       "was cut short inside `once`, whose effect may or may not have happened");
  unknown.exception_type = "troupe::outcome_unknown";
  if (auto earlier = owner.link.ask(q::begin_once{at, taken.id, failed_value(portable(unknown))}))
    return open({std::move(earlier), {own}});
  auto made = [&] {
    const unrecorded_scope aside(*running);
    return run_effect(owner, effect);
  }();
  client_lock held(owner.link);
  owner.make_known(held, made.contents->contains);
  owner.durable_steps.send(held, *running);
  owner.link.ask(held, q::end_once{at, taken.id, made.contents});
  held.unlock();
  return open(std::move(made));
}

void require_own_thread(const char* what) {
  if (is_worker_process && current_context == nullptr)
    throw error(fmt::format("{} must be called on the thread of a task or method, and not on one "
                            "that it has started",
                            what));
}

void await_commit(client& owner) {
  auto& running = *current_context;
  if (client_lock held(owner.link); running.holds_steps)
    owner.durable_steps.commit(held, running, true);
  else if (!std::exchange(running.committed, true))
    owner.link.ask(held, q::commit{});
}

void leave_job() {
  context* const running = current_context;
  if (running == nullptr)
    return;
  if (running->watch != nullptr)
    running->watch->touch("uses coordination or the data service");
  if (running->holds_steps)
    await_commit(*client::current());
  if (running->committed && running->has_left_job)
    return;
  running->committed = running->has_left_job = true;
  client::current()->link.ask(
      q::commit{running->children.parent(), running->journaled ? running->children.step() : 0});
}

} // namespace troupe::worker

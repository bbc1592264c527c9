// Submitting work, within the backlog's budget.
#include <algorithm>

#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "worker/client.hpp"

namespace troupe::worker {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

bool are_at_hand(const std::vector<entry*>& inputs) {
  return std::ranges::all_of(inputs, [](const entry* each) {
    return each->contents && each->contents->kind == value_kind::carried;
  });
}

/// The tracker reads these arguments itself, and so cannot be given them in the store.
bool is_always_carried(const task_spec& spec) {
  if (spec.kind != task_kind::builtin)
    return is_durable(spec.actor) || spec.kind == task_kind::detach;
  const bool is_stored_anyway = current_context != nullptr && current_context->holds_steps;
  return spec.terms->does == builtin::send || spec.terms->does == builtin::reject ||
         is_stored_anyway;
}

/// The step of a durable actor from which it descends, or zero.
object_id root_of(const task_spec& step, const context& parent) {
  return parent.holds_steps ? step.id : parent.spec != nullptr ? parent.spec->root : object_id{};
}

/// What may rightly wait for ever is no backlog.
bool counts_as_backlog(const task_spec& spec) { return !spec.terms || is_effect(spec.terms->does); }

} // namespace

handle client::submit(task_spec&& spec, detail::request& call, bool is_wanted) {
  const unwatched own_work;
  if (spec.kind != task_kind::supervise && spec.kind != task_kind::allocate &&
      spec.kind != task_kind::builtin)
    prepare_to_submit();
  // Troupe's own threads keep the data service going.
  if (main.is_on() && main_context == nullptr && spec.kind != task_kind::stop &&
      !function_name(call.function).starts_with("troupe::"))
    main.require_own_thread("submit its work");
  link.keep_pace();
  context* const parent = current_context;
  if (parent != nullptr && spec.kind == task_kind::function)
    spec.depth = parent->depth + 1;
  if (spec.depth > limits::task_depth)
    throw error(fmt::format("tasks are nested past the limit of {} deep", limits::task_depth));

  spec.function = call.function;
  std::uint64_t weight = backlog::bytes_for_each + call.arguments.size();
  std::vector<entry*> inputs;
  inputs.reserve(call.inputs.size());
  spec.inputs.reserve(call.inputs.size());
  for (const auto* each : call.inputs) {
    if (each->get() == nullptr)
      throw error("an empty ref was passed as an argument");
    inputs.push_back(each->get());
    spec.inputs.push_back(id_of(*each));
    if (inputs.back()->ready)
      weight += inputs.back()->contents->bytes.size();
  }
  handle stored_arguments;
  if (call.arguments.size() <= limits::inline_bytes || is_always_carried(spec)) {
    spec.contains = ids_of(call.arguments.handles);
    spec.arguments = take_bytes(call.arguments);
  } else {
    stored_arguments = put(call.arguments);
    inputs.push_back(stored_arguments.get());
    spec.inputs.push_back(stored_arguments.id());
    spec.arguments_stored = true;
  }

  client_lock held(link);
  link.require_open();
  const bool by_actor = parent != nullptr && parent->is_actor;
  if (!by_actor && over_budget(backlog_) && counts_as_backlog(spec))
    wait_for_room(held, backlog_);
  if (by_actor)
    host_->pace(held, spec);
  const auto taken = steps.next_unsent(held);
  if (taken.muted)
    return muted_result(held);
  spec.parent = taken.parent;
  spec.id = taken.id;
  spec.step = taken.number;
  if (spec.kind == task_kind::detach)
    spec.actor = detached_id(spec.id);
  if (parent != nullptr)
    spec.root = root_of(spec, *parent);
  // The driver's first piece of work is likely to be waited for, and has nothing to be batched
  // with.
  const bool first = host_ == nullptr && backlog_.bytes == 0;
  const bool is_new = !taken.repeats && (parent == nullptr || entries_.find(spec.id) == nullptr);
  if (by_actor && !parent->submitted)
    parent->submitted = std::make_shared<backlog>();
  static const std::shared_ptr<backlog> none;
  const auto& payer = by_actor ? parent->submitted : none;
  auto* result = is_wanted ? &expect(held, spec, weight, payer) : nullptr;
  if (by_actor)
    parent->overdrawn = over_budget(*payer);
  if (by_actor && !parent->holds_steps &&
      host_->start_here(held, spec, inputs, is_new && are_at_hand(inputs)))
    return handle(result);
  result = is_wanted ? result : &expect(held, spec, weight, payer);
  if (host_ == nullptr && spec.step != 0)
    result->digest = digest_of(spec);
  // A resumed `main` must be seen to repeat itself before it goes any further.
  if (host_ == nullptr && is_new && (spec.step != 0 || !main.is_on()) &&
      window_.hold_back(spec, *result, inputs))
    return handle(result);
  if (parent == nullptr && host_ != nullptr)
    for_each_held(spec, [&](object_id id) { durable_steps.commit_owner_of(held, id); });
  // A thread that a method has started may name an unsent actor.
  parent != nullptr ? link.precede_step(held, *parent) : link.end_commit(held);
  make_known(held, spec.inputs);
  make_known(held, spec.contains);
  const auto by = is_new ? route_for(spec, inputs) : route::tracker;
  if (by_actor && parent->holds_steps) {
    spec.is_told = !is_wanted;
    durable_steps.add(held, *parent, protocol::submit{std::move(spec), by}, taken.repeats);
    return handle(result);
  }
  link.out(held).add_fields<protocol::submit>(spec, by);
  link.flush(held, first ? flush_priority::here : flush_priority::paced);
  if (by == route::local)
    host_->queue(std::move(spec), values_of(inputs));
  return handle(result);
}

bool client::end_steps(client_lock& held, context& actor, bool count) {
  if (count)
    return durable_steps.send(held, actor);
  for (const auto id : durable_steps.drop(held, actor))
    settle(held, id, failed_value({failure_kind::cancelled, "the calling actor is being stopped"}));
  return false;
}

entry& client::expect(client_lock&, const task_spec& spec, std::uint64_t weight,
                      const std::shared_ptr<backlog>& payer) {
  auto& result = *acquire(spec.id).first;
  result.stage = submit_stage::none;
  result.watching = true;
  result.maker_kind = spec.kind;
  result.maker = spec.function;
  if (result.weight == 0 && !result.contents && counts_as_backlog(spec)) {
    result.payer = payer;
    (payer ? *payer : backlog_).bytes += result.weight = weight;
    ++result.count;
  }
  return result;
}

handle client::muted_result(client_lock& held) {
  auto* made = acquire(steps.stray_id(held)).first;
  settle(held, made->id,
         failed_value(
             {.kind = failure_kind::cancelled, .text = "the calling actor is being stopped"}));
  return handle(made);
}

route client::route_for(const task_spec& spec, const std::vector<entry*>& inputs) const {
  const context* parent = current_context;
  if (parent == nullptr)
    return route::any;
  if (spec.root != object_id{} && (parent->holds_steps || settings_of(spec).retries == 0))
    return route::held;
  return spec.kind == task_kind::function && !spec.settings && are_at_hand(inputs) &&
                 host_->can_queue(*parent)
             ? route::local
             : route::any;
}

/// The backlog may be waiting for something that the caller has yet to do. So the budget grows
/// when none of it can run, and more slowly when it all sits behind tasks that do not end.
void client::wait_for_room(client_lock& held, backlog& owed) {
  constexpr auto patience = 250ms;
  constexpr auto longest_standstill = 10s;
  const blocked_scope blocked(*this, held);
  auto last_result = steady_clock::now();
  while (over_budget(owed)) {
    const auto results_before = owed.results;
    waiter sleeper;
    owed.submitters.push_back(&sleeper);
    link.flush(held, flush_priority::now);
    link.sleep(held, sleeper, steady_clock::now() + patience, true);
    std::erase(owed.submitters, &sleeper);
    throw_if_interrupted();
    if (owed.results != results_before)
      last_result = steady_clock::now();
    else if (steady_clock::now() - last_result > longest_standstill ||
             link.ask(held, q::is_stalled{}))
      owed.extra = std::max(owed.bytes, settings_.backlog_bytes) - settings_.backlog_bytes / 8 * 7;
  }
}

void client::await_turn(context& running) {
  link.keep_pace();
  if (std::exchange(running.overdrawn, false) && !running.confined) {
    client_lock held(link);
    wait_for_room(held, *running.submitted);
  }
}

} // namespace troupe::worker

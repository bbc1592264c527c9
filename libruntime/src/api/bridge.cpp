#include <fmt/core.h>

#include <troupe/detail/bridge.hpp>
#include <troupe/detail/builtins.hpp>
#include <troupe/errors.hpp>

#include "api/entries.hpp"
#include "api/options.hpp"
#include "core/text.hpp"
#include "protocol/address.hpp"
#include "protocol/errors.hpp"
#include "worker/client.hpp"
#include "worker/invocation.hpp"
#include "worker/once.hpp"
#include "worker/pieces.hpp"

namespace troupe::detail {

using namespace protocol;
using worker::client;
using worker::current_context;

namespace {

/// The request holds the allocation, so that its slots are not freed under the work.
void hold_slot(const slot& chosen, request& call) {
  if (chosen.of)
    call.arguments.handles.push_back(access::target(chosen.of));
}

found_actor look_up(client& self, std::string_view name, bool own_only) {
  api::check_name("an actor's name", name);
  auto found = self.steps.observe(q::find_actor{std::string(name), own_only});
  if (found.problem)
    raise(failure_in(*found.problem));
  return found;
}

/// Gives the supervisor's id, or zero. The request holds its handle, so that the tracker keeps it.
actor_id add_child(const handle* supervisor, request& call) {
  if (supervisor == nullptr)
    return {};
  const auto id = entry_of(*supervisor, "supervisor handle").id;
  call.arguments.handles.push_back(*supervisor);
  return id;
}

void join_parts(request& call, std::string_view address) {
  call.arguments.own =
      codec::encode(portable_arguments{std::string(address), std::move(call.parts)});
  call.arguments.handles = std::move(call.inside_parts);
}

/// Zero outside an actor.
actor_id own_id() {
  if (current_context == nullptr || !current_context->is_actor)
    return {};
  const auto& durable = current_context->durable;
  return durable ? address::in(*durable).id() : current_context->children.parent();
}

/// A name would keep it alive until its host ends, and then start it afresh with no word.
void refuse_name_that_cannot_last(const std::string& name) {
  if (const auto* running = current_context;
      !name.empty() && running != nullptr &&
      (running->holds_steps || (running->spec != nullptr && running->spec->root != object_id{})))
    throw error(fmt::format("actor {} cannot last, as an ordinary actor ends with the host of the "
                            "durable actor that spawns it; use troupe::entity, or set detached, or "
                            "leave out its name",
                            quoted_text(name)));
}

/// `terms` is null unless the call is deferred.
handle submit_call(request& call, const handle& actor,
                   std::shared_ptr<const task_terms> terms = nullptr,
                   const handle* trigger = nullptr, bool is_wanted = true) {
  api::require_registered(call);
  const auto& target = entry_of(actor, "actor handle");
  if (call.apart)
    join_parts(call, actor.address());
  if (trigger != nullptr)
    call.arguments.handles.push_back(*trigger);
  return target.owner->submit(
      {.kind = task_kind::call, .actor = target.id, .terms = std::move(terms)}, call, is_wanted);
}

bool was_refused(const handle& ended_actor) try {
  open(ended_actor, std::nullopt);
  return false;
} catch (const remote_error& death) {
  return death.cause().kind == failure_kind::refused;
}

/// Empty if another live actor of the job has the name.
handle spawn_if_free(request& call, const actor_options* options, const handle* supervisor) {
  const auto self = client::current();
  const auto settings = api::settings_from(options != nullptr ? *options : actor_options{},
                                           api::require_registered(call).save != nullptr,
                                           add_child(supervisor, call), call.apart);
  if (call.apart) {
    join_parts(call, {});
    const auto stored = self->submit({.kind = task_kind::detach, .settings = settings}, call);
    open(stored, std::nullopt);
    return self->adopt(detached_id(stored.id()));
  }
  refuse_name_that_cannot_last(settings->name);
  if (options != nullptr)
    hold_slot(options->slot, call);
  auto made = self->submit({.kind = task_kind::construct, .settings = settings}, call);
  if (settings->name.empty())
    return made;
  // If the name is free, either this actor or the one that had the name has ended already.
  const auto owner = look_up(*self, settings->name, true).id;
  return (owner != actor_id{} ? owner != made.id() : was_refused(made)) ? handle() : made;
}

} // namespace

handle handle::adopt(object_id id, std::string_view address) {
  return id == object_id{} ? handle() : client::current()->adopt(id, address);
}
std::string_view handle::address() const {
  return entry_->address ? *entry_->address : std::string_view();
}
object_id handle::id() const { return entry_ != nullptr ? entry_->id : object_id{}; }
void handle::retain(entry* target) noexcept {
  target->count.fetch_add(1, std::memory_order_relaxed);
}
void handle::release(entry* target) noexcept { client::release(target); }

std::string_view checked_text(const char* text) {
  if (text == nullptr)
    throw error("a null const char* cannot be sent");
  return text;
}

void set_apart(request& call) {
  auto part = std::exchange(call.arguments, {});
  if (part.size() > limits::inline_bytes) {
    call.parts.emplace_back();
    return call.inputs.push_back(&call.large_parts.emplace_front(put(part)));
  }
  // Each part takes a step, as it does in the calls that are stored.
  if (current_context != nullptr)
    current_context->children.next();
  call.parts.emplace_back(worker::take_bytes(part));
  std::ranges::move(part.handles, std::back_inserter(call.inside_parts));
}

bool will_detach(const actor_options* options, const handle* supervisor) {
  if (options == nullptr || !options->detached)
    return false;
  if (supervisor != nullptr)
    throw error("a detached actor cannot be the child of a supervisor, which ends with its job");
  if (options->slot.of)
    throw error("a detached actor cannot be in an allocation, which ends with its job");
  return client::current()->link.ask(q::can_detach{});
}

handle submit(request& call, const task_options* options) {
  const auto self = client::current();
  api::require_registered(call);
  if (options == nullptr)
    return self->submit({}, call);
  hold_slot(options->slot, call);
  return self->submit({.priority = options->priority, .settings = api::settings_from(*options)},
                      call);
}

handle spawn(request& call, const actor_options* options, const handle* supervisor) {
  auto made = spawn_if_free(call, options, supervisor);
  if (made.get() == nullptr)
    throw error(fmt::format("an actor named {} exists already", quoted_text(options->name)));
  return made;
}

handle try_spawn(request& call, const actor_options& options) try {
  return spawn_if_free(call, &options, nullptr);
} catch (const remote_error& refusal) {
  if (refusal.cause().kind != failure_kind::refused ||
      look_up(*client::current(), options.name, false).id == actor_id{})
    throw;
  return {};
}

handle supervise(const supervisor_options& options, const handle* parent) {
  request call;
  call.arguments.own = codec::encode(api::rules_from(options));
  const auto settings = api::settings_from(options, add_child(parent, call));
  return client::current()->submit({.kind = task_kind::supervise, .settings = settings}, call);
}

handle call(request& call, const handle& actor) {
  // As an actor is restored, its default constructor must not start its work again.
  if (decoding_depth > 0 && (actor.get() == nullptr || actor.id() == own_id()))
    return {};
  return submit_call(call, actor);
}

handle call(request& call, const handle& actor, const call_timing& timing) {
  if (decoding_depth > 0)
    return {};
  if (!timing.delay && timing.trigger == nullptr)
    return submit_call(call, actor, nullptr, nullptr, false);
  constexpr std::chrono::milliseconds shortest_period{1};
  if (timing.repeats && !(timing.delay >= shortest_period))
    throw error(fmt::format("the period of call_every is {:g} s; it must be at least 1 ms",
                            timing.delay.value_or(duration()).count()));
  auto terms = std::make_shared<task_terms>(task_terms{.repeats = timing.repeats});
  if (timing.delay)
    terms->delay_ns = bounded(*timing.delay).count();
  else
    terms->target = entry_of(*timing.trigger).id;
  return submit_call(call, actor, std::move(terms), timing.trigger);
}

handle own_actor(const std::type_info& type) {
  const auto id = own_id();
  if (decoding_depth > 0 && (id == actor_id{} || *current_context->actor_type != type))
    return {};
  if (id == actor_id{})
    throw error("self() can be called only on the thread of an actor's constructor or method");
  if (const auto& actual = *current_context->actor_type; actual != type)
    throw error(fmt::format("this actor is a {}, not a {}", demangle(actual.name()),
                            demangle(type.name())));
  const auto& durable = current_context->durable;
  return client::current()->adopt(id, durable ? *durable : std::string_view());
}

handle stop(const handle& actor) {
  const auto& target = entry_of(actor, "handle");
  request nothing;
  if (is_durable(target.id))
    join_parts(nothing, actor.address());
  return target.owner->submit({.kind = task_kind::stop, .actor = target.id}, nothing);
}

handle find(std::string_view name, const std::type_info& type, bool required) {
  const auto self = client::current();
  const auto found = look_up(*self, name, false);
  if (found.id == actor_id{}) {
    if (required)
      throw error(fmt::format("no live actor is named {}", quoted_text(name)));
    return {};
  }
  const auto* own = find_function(found.constructor);
  if (const char* actual = own != nullptr ? own->actor_type->name() : found.type.c_str();
      own != nullptr ? *own->actor_type != type : found.type != type.name())
    throw error(fmt::format("actor {} is a {}, not a {}", quoted_text(name), demangle(actual),
                            demangle(type.name())));
  return self->adopt(found.id);
}

handle put(writer& value) { return client::current()->put(value); }

pinned_bytes open(const handle& target, std::optional<duration> timeout) {
  auto& found = entry_of(target);
  return found.owner->open(found, timeout);
}

duration unwatched_now() {
  const worker::unwatched own_work;
  return steady_clock::now().time_since_epoch();
}

void prefetch(const std::vector<const handle*>& targets) {
  if (const auto entries = entries_of(targets); !entries.empty())
    entries.front()->owner->prefetch(entries);
}

std::vector<bool> wait(const std::vector<const handle*>& targets, std::size_t count,
                       std::optional<duration> timeout) {
  if (count > targets.size())
    throw error(fmt::format("cannot wait for {} of {}", static_cast<std::int64_t>(count),
                            counted(std::ssize(targets), "ref")));
  const auto entries = entries_of(targets);
  return entries.empty() ? std::vector<bool>()
                         : entries.front()->owner->wait(entries, count, timeout);
}

bool cancel(const handle& target) {
  auto& found = entry_of(target);
  return found.owner->cancel(found);
}

std::optional<std::uint64_t>& current_item() { return worker::current_context->item; }

const int& fork_count() { return fork_guard::count(); }

void end_forked_child() { worker::end_forked_child(0); }

pinned_bytes run_once(const std::function<void(const result_sink&)>& effect) {
  return worker::run_once(*client::current(), effect);
}

bool reconstruct(const handle& target) {
  const auto& found = entry_of(target);
  return found.owner->steps.observe(q::reconstruct{found.id});
}

} // namespace troupe::detail

#include <algorithm>

#include <fmt/core.h>

#include <troupe/actor.hpp>
#include <troupe/context.hpp>
#include <troupe/errors.hpp>

#include "api/options.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"
#include "protocol/address.hpp"
#include "worker/once.hpp"

namespace troupe {

using namespace protocol;
using std::chrono::system_clock;
using worker::client;
using worker::current_context;

namespace {

/// An actor that has moved would otherwise replay its calls to other results.
template <class Fact> Fact as_first_seen(worker::observation kind, const Fact& here) {
  if (current_context == nullptr || !current_context->is_actor)
    return here;
  return client::current()->steps.observe<Fact>(kind, 0, [&] { return here; });
}

} // namespace

object_id this_task::id() {
  const auto self = client::current();
  worker::require_own_thread("this_task::id()");
  if (current_context == nullptr)
    return self->about().job;
  // A stored call is replayed under another id, but none is that has taken a step.
  if (current_context->durable)
    self->steps.observe<bool>(worker::observation::question, 0, [] { return true; });
  if (!current_context->confined)
    worker::await_commit(*self);
  if (current_context->spec == nullptr)
    return current_context->children.parent();
  return current_context->durable ? counterpart_of(current_context->call) : current_context->call;
}

std::string this_task::node() {
  return as_first_seen(worker::observation::node, client::current()->about().node);
}
int this_task::cpus() {
  const int threads = client::current()->about().threads;
  return threads > 0 ? threads : usable_cores();
}
std::vector<int> this_task::gpu_ids() {
  return as_first_seen(worker::observation::gpus, client::current()->about().gpus);
}
int this_task::attempt() { return current_context != nullptr ? current_context->attempt : 0; }
bool this_task::cancel_requested() {
  return current_context != nullptr && current_context->notice_cancel();
}
bool this_task::replaying() {
  if (current_context == nullptr)
    return false;
  current_context->expects_replay = true;
  return current_context->replaying;
}
void this_task::progress(std::uint64_t done, std::uint64_t total) {
  if (current_context != nullptr && !current_context->confined && total > 0)
    client::current()->note_progress({current_context->call, std::min(done, total), total});
}
void this_task::retire_worker() { client::current()->retire_worker(); }

void exit_actor() {
  if (current_context == nullptr || !current_context->is_actor)
    throw error("exit_actor() can be called only from an actor's method");
  current_context->exit_requested = true;
}

std::vector<node_info> nodes() {
  std::vector<node_info> all;
  for (const auto& each : client::current()->steps.observe(q::nodes{}))
    all.push_back({each.name, each.address, each.total.cpus, each.total.gpus, each.total.custom});
  return all;
}

void log_event(std::string_view key, std::string_view value) {
  api::check_name("an event's key", key);
  if (value.size() > limits::event_bytes)
    throw error(fmt::format("an event's value has {} bytes, over the limit of {}", value.size(),
                            format_size(limits::event_bytes)));
  // The tracker has had the first run's, ahead of its result.
  if (current_context != nullptr && current_context->confined)
    return;
  const worker::unwatched own_work;
  const auto self = client::current();
  const auto tell = [&] {
    self->link.tell(event_logged{std::string(key), wall_clock_ns(), std::string(value)});
    return true;
  };
  // A resumed job has the events of its earlier runs.
  current_context == nullptr ? self->steps.observe<bool>(worker::observation::question, 0, tell)
                             : tell();
}

std::vector<event> events(std::string_view key) {
  api::check_name("an event's key", key);
  const auto self = client::current();
  std::vector<event> all;
  for (bool more = true; more;) {
    auto page = self->steps.observe(q::events{std::string(key), all.size()});
    more = !page.empty();
    for (auto& each : page)
      all.push_back({system_clock::time_point(std::chrono::nanoseconds(each.time_ns)),
                     std::move(each.value)});
  }
  std::stable_sort(all.begin(), all.end(), [](auto& a, auto& b) { return a.time < b.time; });
  return all;
}

void log(level severity, std::string_view text) {
  client::current()->link.tell(
      log_line{std::clamp(severity, level::trace, level::critical), clipped(text)});
}

} // namespace troupe

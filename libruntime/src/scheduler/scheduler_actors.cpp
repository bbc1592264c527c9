// Actors' calls on their way to their hosts. The home orders calls and tracks their outcomes, so
// a call for an actor that is not here is simply dropped.
#include <algorithm>

#include "scheduler/scheduler.hpp"

namespace troupe::scheduler {

using namespace protocol;

namespace {

void send_call(client& host, const assign& call) {
  host.out.add_fields<run_task>(call.spec, call.inputs, call.attempt, call.alone, call.again);
  ++host.sent;
}

} // namespace

void scheduler::route_call(job& owner, assign&& call) {
  auto* target = lookup(owner.actors, call.spec.actor);
  if (target == nullptr)
    return;
  if (call.attempt > 0 && !call.again)
    owner.rerun_calls.insert(call.spec.id);
  if (target->host != nullptr && target->host->lease.needs.cpus == 0)
    return send_call(*target->host, call);
  if (target->host != nullptr)
    owner.hungry_actors.insert(call.spec.actor);
  target->calls.push_back(std::move(call));
}

void scheduler::send_calls(actor& target) {
  for (const auto& call : std::exchange(target.calls, {}))
    send_call(*target.host, call);
}

void scheduler::feed_hungry_actors(bool had_a_turn) {
  for (auto& [link, owner] : jobs_) {
    for (auto next = owner->hungry_actors.begin(); next != owner->hungry_actors.end();) {
      auto& target = *owner->actors.at(*next);
      auto& host = *target.host;
      const bool busy = host.active() || host.status.blocked > 0;
      if (busy ? host.expiring
               : host.expiring != had_a_turn ||
                     host.lease.needs.cpus > cpus_for(*owner, host.lease)) {
        ++next;
        continue;
      }
      if (!busy) {
        account_of(owner.get(), host.lease.share).cpus -= host.lease.needs.cpus;
        host.leased_at = now_;
        host.expiring = false;
      }
      send_calls(target);
      next = owner->hungry_actors.erase(next);
    }
  }
}

void scheduler::abort_call(job& owner, const abort_task& order) {
  auto* target = lookup(owner.actors, order.actor);
  if (target == nullptr)
    return;
  if (std::erase_if(target->calls, [&](const auto& call) { return call.spec.id == order.id; }) > 0)
    owner.out.add(call_aborted{order.id, true});
  else if (target->host != nullptr)
    target->host->out.add(order);
}

void scheduler::on(job& from, retire_actor&& record) {
  auto* target = lookup(from.actors, record.id);
  if (target == nullptr)
    return;
  if (target->host == nullptr)
    return end_actor(from, {record.id,
                            ending::retired,
                            {.kind = failure_kind::actor_died, .text = "has been stopped"}});
  target->calls.clear();
  from.hungry_actors.erase(record.id);
  target->host->out.add(record);
}

void scheduler::on(client& from, actor_ended&& record) {
  if (const auto* ended = lookup(from.owner->actors, record.id);
      ended != nullptr && ended->host == &from)
    end_actor(*from.owner, record);
}

void scheduler::end_actor(job& owner, const actor_ended& news) {
  if (auto* constructor = owner.tasks.find(news.id))
    erase(owner, *constructor);
  if (auto* host = owner.actors.at(news.id)->host) {
    --host->actors;
    reserve(owner, news.id, host->lease);
    if (host->lease.use == lane::lone_actor)
      dismiss(*host);
  }
  owner.actors.erase(news.id);
  owner.hungry_actors.erase(news.id);
  owner.out.add(news);
}

} // namespace troupe::scheduler

#include "scheduler/local_work.hpp"

#include <fmt/core.h>

namespace troupe::scheduler {

using namespace protocol;

namespace {

void send_call(client& host, const assign& call) {
  host.out.add_fields<run_task>(call.spec, call.inputs, call.attempt, call.alone, call.again,
                                call.came, false, std::shared_ptr<const task_loan>());
  ++host.sent;
}

blame verdict_on(const worker_exit::hosted_actor& lost, std::size_t hosted, int cpus,
                 const worker_exit& report) {
  if (report.excused)
    return blame::bystander;
  if (report.culprit != object_id{})
    return report.culprit == lost.id ? blame::culprit : blame::bystander;
  const bool running =
      lost.doing == blame_page::activity::running || lost.doing == blame_page::activity::saving;
  if (report.killed_from_outside())
    return running ? blame::suspect : blame::bystander;
  // A thread that one of them started has crashed. Each suspect costs a process.
  const auto most_suspects = 16 * static_cast<std::size_t>(std::max(cpus, 1));
  return hosted == 1 ? blame::culprit : hosted <= most_suspects ? blame::suspect : blame::bystander;
}

} // namespace

void local_work::route_call(job& owner, assign&& call) {
  auto* target = lookup(owner.actors, call.spec.actor);
  if (target == nullptr)
    return;
  if (call.attempt > 0 && !call.again)
    owner.rerun_calls.insert(call.spec.id);
  if (target->host != nullptr && target->host->lease.needs.cpus == 0)
    return send_call(*target->host, call);
  if (target->host != nullptr)
    owner.actors_awaiting_cpu.insert(call.spec.actor);
  target->calls.push_back(std::move(call));
}

void local_work::send_calls(actor& target) {
  for (const auto& call : std::exchange(target.calls, {}))
    send_call(*target.host, call);
}

void local_work::abort_call(job& owner, const abort_task& order) {
  auto* target = lookup(owner.actors, order.actor);
  if (target == nullptr)
    return;
  if (std::erase_if(target->calls, [&](const auto& call) { return call.spec.id == order.id; }) > 0)
    owner.out.add(call_aborted{order.id, true});
  else if (target->host != nullptr)
    target->host->out.add(order);
}

void local_work::on(job& from, close_mailbox&& record) {
  if (auto* target = lookup(from.actors, record.id); target != nullptr && target->host != nullptr)
    target->host->out.add(record);
}

void local_work::on(job& from, retire_actor&& record) {
  auto* target = lookup(from.actors, record.id);
  if (target == nullptr)
    return;
  if (target->host == nullptr)
    return end_actor(from, {record.id,
                            ending::retired,
                            {.kind = failure_kind::actor_died, .text = "has been stopped"}});
  target->calls.clear();
  from.actors_awaiting_cpu.erase(record.id);
  target->host->out.add(record);
}

void local_work::on(client& from, actor_ended&& record) {
  if (const auto* ended = lookup(from.owner->actors, record.id);
      ended != nullptr && ended->host == &from)
    end_actor(*from.owner, record);
}

void local_work::end_actor(job& owner, const actor_ended& news) {
  if (auto* constructor = owner.tasks.find(news.id))
    erase(owner, *constructor);
  if (auto* host = owner.actors.at(news.id)->host) {
    invariant(host->actors-- > 0, "a worker counts its actors");
    owner.reserve(news.id, host->lease);
    if (host->lease.use == worker_use::lone_actor)
      node_.dismiss(*host);
  }
  owner.actors.erase(news.id);
  owner.actors_awaiting_cpu.erase(news.id);
  owner.out.add(news);
}

void local_work::lose_actors(client& worker, const worker_exit& report) {
  auto& owner = *worker.owner;
  owner.has_lost_actors = owner.has_lost_actors || worker.actors > 0;
  std::vector<actor_id> lost;
  for (auto next = owner.actors.begin(); lost.size() < worker.actors; ++next)
    if (next->second->host == &worker)
      lost.push_back(next->first);
  id_map<worker_exit::hosted_actor> noted;
  for (const auto& each : report.actors)
    noted[each.id] = each;
  // The worker may have spawned some of which it has told nobody.
  const auto hosted = std::max(lost.size(), noted.size());
  if (noted.contains(report.culprit) && !owner.actors.contains(report.culprit))
    owner.out.add(
        log_line{level::warn, fmt::format("an actor that had just been spawned {} on node {}\n{}",
                                          report.how, node_.self.name, report.stack)});
  for (const auto id : lost) {
    if (!report.started) {
      // Nothing ran, but its calls went with the process, and only the tracker has them.
      erase(owner, owner.tasks.at(id));
      owner.actors.erase(id);
      owner.actors_awaiting_cpu.erase(id);
      owner.out.add(surrendered{{id}, false});
      continue;
    }
    auto& last = noted[id];
    last.id = id;
    end_actor(owner, {id, ending::crashed, report.as_failure(node_.self.name),
                      verdict_on(last, hosted, node_.self.total.cpus, report), last.last_call,
                      last.doing != blame_page::activity::none && !worker.sacrificed,
                      last.doing == blame_page::activity::saving, last.is_direct});
  }
}

} // namespace troupe::scheduler

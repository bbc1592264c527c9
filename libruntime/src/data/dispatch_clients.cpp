// Iterations and their clients.
#include <algorithm>

#include "data/dispatch.hpp"

namespace troupe::data {

dispatch::client_record& dispatch::client(client_id id) {
  const auto found = clients_.find(id);
  if (found == clients_.end())
    refuse(code::not_found,
           "the dispatcher does not know client {}: it was released, was silent for too long, or "
           "its job was removed",
           number_of(id));
  found->second.heard = found->second.spoke = now_;
  return found->second;
}

void dispatch::save(const iteration_record& run) {
  store<stored_iteration>({row_kind::iteration, number_of(run.id)}, run);
}

dispatch::iteration_record& dispatch::add_iteration(job_id job, std::uint64_t repetition) {
  check_room(iterations_.size(), "iterations");
  const iteration_id id{new_number()};
  auto& options = jobs_.at(job);
  auto& run = iterations_[id] = {{job, repetition}, id};
  options.iterations[repetition] = id;
  if (options.sharding == sharding::dynamic)
    run.sources.resize(metadata_of(run).splits.size());
  save(run);
  if (is_static(options.sharding)) {
    for (int shard = 0; const auto& name : rules_.workers)
      add_task(run, {id, name, 0, false, shard++, static_cast<int>(rules_.workers.size())});
    return run;
  }
  for (const auto& [key, worker] : workers_)
    if (key.pool == options.pool && worker.node == worker.name)
      add_task(run, {id, key.name, 0});
  finish_if_done(run);
  return run;
}

iteration_client dispatch::serve(const ds::get_or_create_iteration& wish) {
  const auto& request = wish.request;
  const auto job = jobs_.find(request.job);
  if (job == jobs_.end())
    refuse(code::not_found, "there is no data job {}", number_of(request.job));
  const int consumers = job->second.consumers;
  if (request.consumer < 0 || request.consumer >= std::max(consumers, 1))
    refuse(code::failed_precondition, "there is no consumer {}, as the job has consumers = {}",
           request.consumer, consumers);
  check_room(clients_.size(), "clients");
  const auto known = job->second.iterations.find(request.repetition);
  const auto earlier = wish.is_rerun && wish.reader && known != job->second.iterations.end()
                           ? predecessor(iterations_.at(known->second), *wish.reader)
                           : std::nullopt;
  if (wish.is_rerun && !earlier)
    return {};
  auto& run = known != job->second.iterations.end()
                  ? iterations_.at(known->second)
                  : add_iteration(request.job, request.repetition);
  if (consumers != 0 && std::any_of(run.clients.begin(), run.clients.end(), [&](client_id each) {
        return clients_.at(each).consumer == request.consumer;
      }))
    refuse(code::failed_precondition, "consumer {} of data job {} has a reader already",
           request.consumer, shown_name(job->second.name));
  const client_id id{new_unguessable()};
  const stored_client added{run.id, request.consumer, request.timeout_ms};
  clients_[id] = {added, 0, now_, now_, now_, wish.reader};
  run.clients.insert(id);
  store({row_kind::client, number_of(id)}, added);
  set_state(id, reader_state::reading);
  if (!earlier)
    supersede(run, id);
  return {run.id, id, earlier && take_over(run, *earlier, id)};
}

client_news dispatch::serve(const ds::client_heartbeat& wish) {
  const auto& report = wish.report;
  auto& reader = client(report.client);
  auto& run = iterations_.at(reader.iteration);
  if (!run.problem.empty())
    throw failed(code::aborted, run.problem);
  reader.elements = report.elements;
  take_report(run, report);
  if (report.has_stopped && reader.state == reader_state::reading)
    stop_client(run, report.client);
  if (report.outlives_task && reader.reader && reader.reader->task != object_id{}) {
    reader.reader = {.job = reader.reader->job};
    set_state(report.client, reader.state);
  }
  client_news news{.finished = run.finished,
                   .drained = is_exhausted(run),
                   .newest_lease = run.newest_lease,
                   .hold_at = negotiate(run, reader.consumer, report),
                   .lost_consumer = run.lost_consumer,
                   .absent = absent_beside(reader),
                   .only_overdue_left = true};
  const auto& pool = job_of(run).pool;
  for (const auto& [name, id] : run.tasks) {
    auto& work = tasks_.at(id);
    if (report.fed)
      work.fruitless_deaths = 0;
    const auto worker = workers_.find({pool, name});
    if (work.starting_round)
      news.tasks.push_back(
          {id, worker != workers_.end() ? worker_info(worker->second) : worker_info{pool, name},
           *work.starting_round, work.complete});
  }
  for (const auto& [split, held] : run.leases) {
    if (held.client == report.client && held.task != task_id{})
      news.leases.push_back(held.serial);
    news.drained = news.drained && held.client != report.client && held.client != client_id{};
    news.only_overdue_left =
        news.only_overdue_left &&
        std::any_of(news.absent.begin(), news.absent.end(), [by = held.client](const auto& each) {
          return each.client == by && each.overdue;
        });
  }
  std::sort(news.leases.begin(), news.leases.end());
  return news;
}

ds::nothing dispatch::serve(const ds::release_client& wish) {
  const auto id = wish.report.client;
  if (!clients_.contains(id))
    for (const auto& [number, run] : iterations_)
      if (const auto found = run.former.find(id);
          found != run.former.end() && found->second.state == reader_state::given_up)
        refuse_given_up(job_of(run).name);
  auto& reader = client(id);
  auto& run = iterations_.at(reader.iteration);
  reader.elements = wish.report.elements;
  take_report(run, wish.report);
  if (reader.reader && reader.reader->revocable && leases_to_clients(job_of(run))) {
    stop_client(run, id);
    set_state(id, reader_state::released);
  }
  drop_client(id);
  drop_if_ruined(run);
  return {};
}

void dispatch::drop_client(client_id id) {
  const auto& gone = clients_.at(id);
  auto& run = iterations_.at(gone.iteration);
  auto& job = jobs_.at(run.job);
  run.clients.erase(id);
  run.used = job.used = datasets_.at(job.dataset).used = now_;
  run.elements += gone.elements;
  if (job.consumers != 0 && !run.lost_consumer)
    run.lost_consumer = gone.consumer;
  retire_client(run, id);
  save(run);
  reclaim(run, [&](stored_lease& held) {
    const bool was_its = held.client == id;
    if (was_its)
      held.client = {};
    return was_its;
  });
}

/// Nobody can read any more of it, and whoever tries again is to start afresh.
void dispatch::drop_if_ruined(iteration_record& run) {
  if (run.clients.empty() && (run.lost_consumer || !run.problem.empty()))
    drop_iteration(run.id);
}

void dispatch::drop_iteration(iteration_id id) {
  auto& run = iterations_.at(id);
  for (const auto& [split, held] : std::exchange(run.leases, {}))
    erase({row_kind::lease, number_of(id), {}, split});
  while (!run.tasks.empty())
    drop_task(run.tasks.begin()->second);
  for (const auto each : run.clients)
    retire_client(run, each);
  for (auto& [each, record] : run.former)
    erase_rows(each, record);
  jobs_.at(run.job).iterations.erase(run.repetition);
  iterations_.erase(id);
  erase({row_kind::iteration, number_of(id)});
}

void dispatch::finish_if_done(iteration_record& run) {
  const auto is_complete = [this](const auto& each) { return tasks_.at(each.second).complete; };
  if (!run.is_open() || !run.leases.empty())
    return;
  if ((is_exhausted(run) && leases_to_clients(job_of(run))) ||
      (!run.tasks.empty() && std::all_of(run.tasks.begin(), run.tasks.end(), is_complete))) {
    run.finished = true;
    save(run);
  }
}

} // namespace troupe::data

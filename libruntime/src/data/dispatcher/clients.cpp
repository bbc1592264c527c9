#include "data/dispatcher/clients.hpp"

#include "core/text.hpp"
#include "data/dispatcher/claims.hpp"
#include "data/dispatcher/iterations.hpp"
#include "data/dispatcher/leases.hpp"
#include "data/dispatcher/rounds.hpp"

namespace troupe::data {

iteration_client serve(dispatch_state& db, const ds::get_or_create_iteration& wish) {
  const auto& request = wish.request;
  const auto job = db.jobs.find(request.job);
  if (job == db.jobs.end())
    refuse(code::not_found, "there is no data job {}", number_of(request.job));
  const int consumers = job->second.consumers;
  check_consumer(request.consumer, consumers);
  dispatch_state::check_room(db.clients.size(), "clients");
  const auto known = job->second.iterations.find(request.repetition);
  const auto earlier = wish.is_rerun && wish.reader && known != job->second.iterations.end()
                           ? predecessor(db, db.iterations.at(known->second), *wish.reader)
                           : std::nullopt;
  if (wish.is_rerun && !earlier)
    return {};
  auto& run = known != job->second.iterations.end()
                  ? db.iterations.at(known->second)
                  : add_iteration(db, request.job, request.repetition);
  if (consumers != 0 && std::ranges::any_of(run.clients, [&](client_id each) {
        return db.clients.at(each).consumer == request.consumer;
      }))
    refuse(code::failed_precondition, "consumer {} of data job {} has a reader already",
           request.consumer, quoted_name(job->second.name));
  if (wish.reader)
    refuse_if_unattributed(db, run, *wish.reader);
  const client_id id{db.new_unguessable()};
  const stored_client added{run.id, request.consumer, request.timeout_ms};
  db.clients[id] = {added, 0, db.now, db.now, db.now, wish.reader};
  run.clients.insert(id);
  db.store({row_kind::client, number_of(id)}, added);
  set_state(db, id, reader_state::reading);
  if (!earlier)
    supersede(db, run, id);
  return {run.id, id, earlier && take_over(db, run, *earlier, id)};
}

client_news serve(dispatch_state& db, const ds::client_heartbeat& wish) {
  const auto& report = wish.report;
  auto& reader = db.client(report.client);
  auto& run = db.iterations.at(reader.iteration);
  if (!run.problem.empty())
    throw failed(code::aborted, run.problem);
  reader.elements = report.elements;
  take_report(db, run, report);
  if (report.has_stopped && reader.state == reader_state::reading)
    stop_client(db, run, report.client);
  if (report.outlives_task && reader.reader && reader.reader->task != object_id{}) {
    reader.reader = {.job = reader.reader->job};
    set_state(db, report.client, reader.state);
  }
  client_news news{.finished = run.finished,
                   .drained = db.is_exhausted(run),
                   .newest_lease = run.newest_lease,
                   .hold_at = negotiate(db, run, reader.consumer, report),
                   .lost_consumer = run.lost_consumer,
                   .absent = absent_beside(db, reader),
                   .only_overdue_left = true};
  const auto& pool = db.job_of(run).pool;
  for (const auto& [name, id] : run.tasks) {
    auto& work = db.tasks.at(id);
    if (report.fed)
      work.fruitless_deaths = 0;
    const auto worker = db.workers.find({pool, name});
    if (work.starting_round)
      news.tasks.push_back(
          {id, worker != db.workers.end() ? worker_info(worker->second) : worker_info{pool, name},
           *work.starting_round, work.complete});
  }
  for (const auto& [split, held] : run.leases) {
    if (held.client == report.client && held.task != task_id{})
      news.leases.push_back(held.serial);
    news.drained = news.drained && held.client != report.client && held.client != client_id{};
    news.only_overdue_left = news.only_overdue_left &&
                             std::ranges::any_of(news.absent, [by = held.client](const auto& each) {
                               return each.client == by && each.overdue;
                             });
  }
  std::sort(news.leases.begin(), news.leases.end());
  return news;
}

ds::nothing serve(dispatch_state& db, const ds::release_client& wish) {
  const auto id = wish.report.client;
  if (!db.clients.contains(id))
    for (const auto& [number, run] : db.iterations)
      if (const auto found = run.former.find(id);
          found != run.former.end() && found->second.state == reader_state::given_up)
        refuse_given_up(db.job_of(run).name);
  auto& reader = db.client(id);
  auto& run = db.iterations.at(reader.iteration);
  reader.elements = wish.report.elements;
  take_report(db, run, wish.report);
  if (reader.reader && reader.reader->revocable && leases_to_clients(db.job_of(run))) {
    stop_client(db, run, id);
    set_state(db, id, reader_state::released);
  }
  drop_client(db, id);
  drop_if_ruined(db, run);
  return {};
}

} // namespace troupe::data

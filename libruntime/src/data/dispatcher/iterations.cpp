#include "data/dispatcher/iterations.hpp"

#include "data/dispatcher/leases.hpp"
#include "data/dispatcher/workers.hpp"

namespace troupe::data {

iteration_record& add_iteration(dispatch_state& db, job_id job, std::uint64_t repetition) {
  dispatch_state::check_room(db.iterations.size(), "iterations");
  const iteration_id id{db.new_number()};
  auto& options = db.jobs.at(job);
  auto& run = db.iterations[id] = {{job, repetition}, id};
  options.iterations[repetition] = id;
  if (options.sharding == sharding::dynamic)
    run.sources.resize(db.metadata_of(run).splits.size());
  db.save(run);
  if (is_static(options.sharding)) {
    for (int shard = 0; const auto& name : db.rules.workers)
      add_task(db, run, {id, name, 0, false, shard++, static_cast<int>(db.rules.workers.size())});
    return run;
  }
  for (const auto& [key, worker] : db.workers)
    if (key.pool == options.pool && worker.node == worker.name)
      add_task(db, run, {id, key.name, 0});
  finish_if_done(db, run);
  return run;
}

void set_state(dispatch_state& db, client_id id, reader_state state) {
  auto& own = db.clients.at(id);
  own.state = state;
  if (own.reader)
    db.store({row_kind::reader, number_of(id)}, stored_reader{*own.reader, state});
}

void erase_claims(dispatch_state& db, client_id id, client_record& of) {
  for (const auto& [split, part] : std::exchange(of.claims, {}))
    db.erase({row_kind::claim, number_of(id), {}, split});
}

void erase_rows(dispatch_state& db, client_id id, client_record& of) {
  db.erase({row_kind::client, number_of(id)});
  if (of.reader)
    db.erase({row_kind::reader, number_of(id)});
  erase_claims(db, id, of);
}

void retire_client(dispatch_state& db, iteration_record& run, client_id id) {
  auto gone = db.clients.extract(id);
  if (gone.mapped().state >= reader_state::released)
    run.former.insert(std::move(gone));
  else
    erase_rows(db, id, gone.mapped());
}

void drop_client(dispatch_state& db, client_id id) {
  const auto& gone = db.clients.at(id);
  auto& run = db.iterations.at(gone.iteration);
  auto& job = db.jobs.at(run.job);
  run.clients.erase(id);
  run.used = job.used = db.datasets.at(job.dataset).used = db.now;
  run.elements += gone.elements;
  if (job.consumers != 0 && !run.lost_consumer)
    run.lost_consumer = gone.consumer;
  retire_client(db, run, id);
  db.save(run);
  reclaim(db, run, [&](stored_lease& held) {
    const bool was_its = held.client == id;
    if (was_its)
      held.client = {};
    return was_its;
  });
}

void drop_iteration(dispatch_state& db, iteration_id id) {
  auto& run = db.iterations.at(id);
  for (const auto& [split, held] : std::exchange(run.leases, {}))
    db.erase({row_kind::lease, number_of(id), {}, split});
  while (!run.tasks.empty())
    drop_task(db, run.tasks.begin()->second);
  for (const auto each : run.clients)
    retire_client(db, run, each);
  for (auto& [each, record] : run.former)
    erase_rows(db, each, record);
  db.jobs.at(run.job).iterations.erase(run.repetition);
  db.iterations.erase(id);
  db.erase({row_kind::iteration, number_of(id)});
}

void drop_if_ruined(dispatch_state& db, iteration_record& run) {
  if (run.clients.empty() && (run.lost_consumer || !run.problem.empty()))
    drop_iteration(db, run.id);
}

} // namespace troupe::data

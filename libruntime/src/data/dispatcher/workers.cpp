#include "data/dispatcher/workers.hpp"

#include <ranges>

#include "core/text.hpp"
#include "data/dispatcher/leases.hpp"

namespace troupe::data {
namespace {

void enrol(dispatch_state& db, const worker_info& worker) {
  for (const auto* each :
       {&worker.pool, &worker.name, &worker.node, &worker.machine, &worker.host, &worker.listener})
    check_name("a worker's name or address", *each);
  if (db.rules.only_listed && std::ranges::count(db.rules.workers, worker.name) == 0)
    refuse(code::failed_precondition,
           "{} is not among the workers under [data] in the head's config",
           quoted_name(worker.name));
  const worker_key key{worker.pool, worker.name};
  const auto known = db.workers.find(key);
  if (known == db.workers.end())
    dispatch_state::check_room(db.workers.size(), "workers");
  else if (known->second.started > worker.started)
    refuse(code::aborted, "a later process is data worker {}", quoted_name(worker.name));
  if (known == db.workers.end() || worker_info(known->second) != worker)
    db.store({row_kind::worker, 0, codec::encode(key)}, worker);
  db.workers[key] = {worker, db.now};
}

/// Whether the task stays when its worker goes.
bool is_irreplaceable(const dispatch_state& db, const iteration_record& run) {
  const auto& job = db.job_of(run);
  // Consumers that dropped a task at different rounds would be out of step, and a copy of the
  // dataset that has been begun must not be left in part.
  return is_static(job.sharding) || job.consumers != 0 ||
         (job.sharding == sharding::off && !db.metadata_of(run).endless);
}

} // namespace

void add_task(dispatch_state& db, iteration_record& run, stored_task rules) {
  const task_id id{db.new_unguessable()};
  run.tasks[rules.worker] = id;
  db.tasks[id] = {std::move(rules)};
  db.save(id);
}

void answer_removals(dispatch_state& db, task_record& asked, bool removed, instant due_by) {
  std::erase_if(asked.removals, [&](const removal& each) {
    if (each.deadline <= due_by)
      db.sessions.answer(each.call, {}, protocol::co::pack(removed));
    return each.deadline <= due_by;
  });
}

void drop_task(dispatch_state& db, task_id id) {
  auto gone = std::move(db.tasks.extract(id).mapped());
  db.erase({row_kind::task, number_of(id)});
  answer_removals(db, gone, true, instant::max());
  auto& run = db.iterations.at(gone.iteration);
  run.tasks.erase(gone.worker);
  reclaim(db, run, [&](const stored_lease& held) { return held.task == id; });
}

worker_news serve(dispatch_state& db, const ds::worker_heartbeat& wish) {
  auto worker = wish.worker;
  if (worker.node.empty())
    worker.node = worker.name;
  enrol(db, worker);
  worker_news news;
  std::set<task_id> unwanted(wish.held.begin(), wish.held.end());
  for (auto& [id, run] : db.iterations) {
    const auto& job = db.job_of(run);
    if (!run.is_open() || job.pool != worker.pool)
      continue;
    if (!run.tasks.contains(worker.name) && !is_static(job.sharding) && worker.node == worker.name)
      add_task(
          db, run,
          {id, worker.name, job.consumers == 0 ? std::optional<std::uint64_t>(0) : std::nullopt});
    const auto own = run.tasks.find(worker.name);
    if (own == run.tasks.end() || db.tasks.at(own->second).complete)
      continue;
    const auto& work = db.tasks.at(own->second);
    if (unwanted.erase(own->second) == 0)
      news.new_tasks.push_back({own->second, job, run.repetition, work.shard, work.shards});
    news.clients.insert(news.clients.end(), run.clients.begin(), run.clients.end());
  }
  news.tasks_to_delete.assign(unwanted.begin(), unwanted.end());
  std::sort(news.clients.begin(), news.clients.end());
  news.newest_client = client_id{((db.counter + 1) << dispatch_state::random_id_bits) - 1};
  return news;
}

ds::nothing serve(dispatch_state& db, const ds::worker_update& wish) {
  const auto& update = wish.update;
  auto& work = db.task(update.task);
  auto& run = db.iterations.at(work.iteration);
  for (const auto serial : update.finished_leases) {
    // One that has been issued again is another's to finish.
    const auto held = std::ranges::find_if(run.leases, [&](const auto& each) {
      return each.second.serial == serial && each.second.task == update.task &&
             each.second.client == client_id{};
    });
    if (held != run.leases.end())
      finish_split(db, run, held->first);
  }
  if (update.complete && !std::exchange(work.complete, true))
    db.save(update.task);
  finish_if_done(db, run);
  return {};
}

std::vector<worker_info> serve(const dispatch_state& db, ds::get_workers) {
  const auto all = std::views::values(db.workers);
  return {all.begin(), all.end()};
}

ds::nothing serve(dispatch_state& db, const ds::worker_died& wish) {
  for (auto& [id, run] : db.iterations) {
    const auto own = run.tasks.find(wish.name);
    if (!run.is_open() || run.clients.empty() || own == run.tasks.end() ||
        db.job_of(run).pool != wish.pool || db.tasks.at(own->second).complete ||
        ++db.tasks.at(own->second).fruitless_deaths < limits::fruitless_deaths)
      continue;
    run.problem =
        fmt::format("data worker {} died {} times with no element read in between, so a "
                    "step probably crashes it: {}",
                    quoted_name(wish.name), limits::fruitless_deaths, clipped(wish.cause));
    db.save(run);
  }
  return {};
}

void drop_worker(dispatch_state& db, const worker_key& key) {
  for (auto& [id, run] : db.iterations) {
    const auto own = run.tasks.find(key.name);
    if (!run.is_open() || own == run.tasks.end() || db.job_of(run).pool != key.pool)
      continue;
    const auto work = own->second;
    if (db.tasks.at(work).complete ||
        (is_irreplaceable(db, run) && db.tasks.at(work).starting_round))
      reclaim(db, run, [&](const stored_lease& held) { return held.task == work; });
    else
      drop_task(db, work);
    finish_if_done(db, run);
  }
  db.erase({row_kind::worker, 0, codec::encode(key)});
  db.workers.erase(key);
}

ds::nothing serve(dispatch_state& db, const ds::remove_worker& wish) {
  if (const worker_key key{wish.pool, wish.name}; db.workers.contains(key))
    drop_worker(db, key);
  return {};
}

pool_status serve(const dispatch_state& db, const ds::get_pool& wish) {
  pool_status all;
  std::set<std::string> needed;
  for (const auto& [id, run] : db.iterations) {
    const auto& job = db.job_of(run);
    if (!run.is_open() || run.clients.empty() || job.pool != wish.pool)
      continue;
    all.in_use = true;
    if (is_irreplaceable(db, run))
      for (const auto& [name, work] : run.tasks)
        if (!db.tasks.at(work).complete && db.tasks.at(work).starting_round)
          needed.insert(name);
  }
  all.needed.assign(needed.begin(), needed.end());
  for (const auto& [key, each] : db.workers)
    if (key.pool == wish.pool && each.node == each.name)
      all.present.push_back(key.name);
  return all;
}

} // namespace troupe::data

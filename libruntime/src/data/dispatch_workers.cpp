// Workers and their tasks.
#include <algorithm>

#include "core/text.hpp"
#include "data/dispatch.hpp"

namespace troupe::data {

dispatch::task_record& dispatch::task(task_id id) {
  const auto found = tasks_.find(id);
  if (found == tasks_.end())
    refuse(code::not_found, "the dispatcher does not know task {}", number_of(id));
  return found->second;
}

void dispatch::add_task(iteration_record& run, stored_task rules) {
  const task_id id{new_unguessable()};
  run.tasks[rules.worker] = id;
  tasks_[id] = {std::move(rules)};
  save(id);
}

void dispatch::drop_task(task_id id) {
  auto gone = std::move(tasks_.extract(id).mapped());
  erase({row_kind::task, number_of(id)});
  answer_removals(gone, true, instant::max());
  auto& run = iterations_.at(gone.iteration);
  run.tasks.erase(gone.worker);
  reclaim(run, [&](const stored_lease& held) { return held.task == id; });
}

void dispatch::enrol(const worker_info& worker) {
  for (const auto* each :
       {&worker.pool, &worker.name, &worker.node, &worker.machine, &worker.host, &worker.door})
    check_name("a worker's name or address", *each);
  if (rules_.only_listed &&
      std::find(rules_.workers.begin(), rules_.workers.end(), worker.name) == rules_.workers.end())
    refuse(code::failed_precondition,
           "{} is not among the workers under [data] in the head's config",
           shown_name(worker.name));
  const worker_key key{worker.pool, worker.name};
  const auto known = workers_.find(key);
  if (known == workers_.end())
    check_room(workers_.size(), "workers");
  else if (known->second.started > worker.started)
    refuse(code::aborted, "a later process is data worker {}", shown_name(worker.name));
  if (known == workers_.end() || worker_info(known->second) != worker)
    store({row_kind::worker, 0, codec::encode(key)}, worker);
  workers_[key] = {worker, now_};
}

worker_news dispatch::serve(const ds::worker_heartbeat& wish) {
  auto worker = wish.worker;
  if (worker.node.empty())
    worker.node = worker.name;
  enrol(worker);
  worker_news news;
  std::set<task_id> unwanted(wish.held.begin(), wish.held.end());
  for (auto& [id, run] : iterations_) {
    const auto& job = job_of(run);
    if (!run.is_open() || job.pool != worker.pool)
      continue;
    if (!run.tasks.contains(worker.name) && !is_static(job.sharding) && worker.node == worker.name)
      add_task(run, {id, worker.name,
                     job.consumers == 0 ? std::optional<std::uint64_t>(0) : std::nullopt});
    const auto own = run.tasks.find(worker.name);
    if (own == run.tasks.end() || tasks_.at(own->second).complete)
      continue;
    const auto& work = tasks_.at(own->second);
    if (unwanted.erase(own->second) == 0)
      news.new_tasks.push_back({own->second, job, run.repetition, work.shard, work.shards});
    news.clients.insert(news.clients.end(), run.clients.begin(), run.clients.end());
  }
  news.tasks_to_delete.assign(unwanted.begin(), unwanted.end());
  std::sort(news.clients.begin(), news.clients.end());
  news.newest_client = client_id{((counter_ + 1) << random_id_bits) - 1};
  return news;
}

ds::nothing dispatch::serve(const ds::worker_update& wish) {
  const auto& update = wish.update;
  auto& work = task(update.task);
  auto& run = iterations_.at(work.iteration);
  for (const auto serial : update.finished_leases) {
    // One that has been issued again is another's to finish.
    const auto held = std::find_if(run.leases.begin(), run.leases.end(), [&](const auto& each) {
      return each.second.serial == serial && each.second.task == update.task &&
             each.second.client == client_id{};
    });
    if (held != run.leases.end())
      finish_split(run, held->first);
  }
  if (update.complete && !std::exchange(work.complete, true))
    save(update.task);
  finish_if_done(run);
  return {};
}

std::vector<worker_info> dispatch::serve(ds::get_workers) const {
  std::vector<worker_info> all;
  all.reserve(workers_.size());
  for (const auto& [key, each] : workers_)
    all.push_back(each);
  return all;
}

ds::nothing dispatch::serve(const ds::worker_died& wish) {
  for (auto& [id, run] : iterations_) {
    const auto own = run.tasks.find(wish.name);
    if (!run.is_open() || run.clients.empty() || own == run.tasks.end() ||
        job_of(run).pool != wish.pool || tasks_.at(own->second).complete ||
        ++tasks_.at(own->second).fruitless_deaths < limits::fruitless_deaths)
      continue;
    run.problem = fmt::format("data worker {} died {} times with no element read in between, so a "
                              "step probably crashes it: {}",
                              shown_name(wish.name), limits::fruitless_deaths, clipped(wish.cause));
    save(run);
  }
  return {};
}

ds::nothing dispatch::serve(const ds::remove_worker& wish) {
  if (const worker_key key{wish.pool, wish.name}; workers_.contains(key))
    drop_worker(key);
  return {};
}

bool dispatch::is_irreplaceable(const iteration_record& run) const {
  const auto& job = job_of(run);
  // Consumers that dropped a task at different rounds would be out of step, and a copy of the
  // dataset that has been begun must not be left in part.
  return is_static(job.sharding) || job.consumers != 0 ||
         (job.sharding == sharding::off && !metadata_of(run).endless);
}

void dispatch::drop_worker(const worker_key& key) {
  for (auto& [id, run] : iterations_) {
    const auto own = run.tasks.find(key.name);
    if (!run.is_open() || own == run.tasks.end() || job_of(run).pool != key.pool)
      continue;
    const auto work = own->second;
    if (tasks_.at(work).complete || (is_irreplaceable(run) && tasks_.at(work).starting_round))
      reclaim(run, [&](const stored_lease& held) { return held.task == work; });
    else
      drop_task(work);
    finish_if_done(run);
  }
  erase({row_kind::worker, 0, codec::encode(key)});
  workers_.erase(key);
}

pool_status dispatch::serve(const ds::get_pool& wish) const {
  pool_status all;
  std::set<std::string> needed;
  for (const auto& [id, run] : iterations_) {
    const auto& job = job_of(run);
    if (!run.is_open() || run.clients.empty() || job.pool != wish.pool)
      continue;
    all.in_use = true;
    if (is_irreplaceable(run))
      for (const auto& [name, work] : run.tasks)
        if (!tasks_.at(work).complete && tasks_.at(work).starting_round)
          needed.insert(name);
  }
  all.needed.assign(needed.begin(), needed.end());
  for (const auto& [key, each] : workers_)
    if (key.pool == wish.pool && each.node == each.name)
      all.present.push_back(key.name);
  return all;
}

} // namespace troupe::data

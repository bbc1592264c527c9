#include "data/data_worker.hpp"

#include <algorithm>

#include "observe/log.hpp"

namespace troupe::data {

data_worker::data_worker(site& here, worker_info self) : here_(here), self_(std::move(self)) {
  threads_.run([this] { keep_in_step(); });
}

data_worker::~data_worker() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    for (const auto& each : readers_)
      each.by->close();
    for (const auto& [id, task] : tasks_)
      if (task->common)
        task->common->stop();
    changed_.notify_all();
  }
  threads_.stop();
}

void data_worker::keep_in_step() {
  std::string last_problem;
  for (std::unique_lock lock(mutex_); !stopping_;) {
    ++begun_;
    lock.unlock();
    try {
      beat();
    } catch (const failed& problem) {
      if (!stopping_ && std::exchange(last_problem, problem.what()) != problem.what())
        observe::log(level::warn, "data worker {} is not registered: {}", self_.name,
                     problem.what());
    }
    lock.lock();
    ++ended_;
    changed_.notify_all();
    changed_.wait_for(lock, limits::data_heartbeat,
                      [this] { return stopping_ || wanted_ > begun_; });
  }
}

void data_worker::beat() {
  std::vector<task_id> held;
  std::vector<task_id> spent;
  std::unique_lock lock(mutex_);
  for (const auto& [id, task] : tasks_) {
    held.push_back(id);
    if (task->common && task->common->is_spent())
      spent.push_back(id);
  }
  lock.unlock();
  for (const auto id : spent) {
    try {
      here_.ask(ds::worker_update{{id, true}}, &stopping_);
    } catch (const failed& problem) {
      // The heartbeat's reply has it delete a task that the dispatcher no longer knows.
      if (problem.code() != code::not_found)
        throw;
    }
  }
  auto news = here_.ask(ds::worker_heartbeat{self_, held}, &stopping_);
  lock.lock();
  for (const auto id : news.tasks_to_delete)
    if (const auto gone = tasks_.extract(id); gone && gone.mapped()->common)
      gone.mapped()->common->stop();
  for (auto& each : news.new_tasks)
    tasks_.emplace(each.id, std::make_shared<task_state>(task_state{each}));
  const auto is_gone = [&](client_id client) {
    return client <= news.newest_client && !std::ranges::binary_search(news.clients, client);
  };
  for (const auto& [id, task] : tasks_)
    if (task->common)
      task->common->forget_clients(is_gone);
  for (const auto& each : readers_)
    if (each.client != client_id{} && is_gone(each.client))
      each.by->close();
}

void data_worker::admit(std::shared_ptr<connection> caller) {
  const std::lock_guard lock(mutex_);
  const auto added = readers_.insert(readers_.end(), reader_link{std::move(caller)});
  threads_.run([this, added] {
    serve(*added);
    const std::lock_guard again(mutex_);
    readers_.erase(added);
  });
}

void data_worker::serve(reader_link& caller) {
  std::shared_ptr<feed> source;
  bool is_own = false;
  try {
    while (!stopping_) {
      const auto wish = caller.by->await_fetch();
      if (!source && (source = feed_for(wish, is_own))) {
        const std::lock_guard lock(mutex_);
        caller.client = wish.client;
      }
      const auto reply = source ? source->serve(wish) : notice(chunk_kind::unknown_task);
      caller.by->answer(reply);
      if (reply.about.kind == chunk_kind::end) {
        const std::lock_guard lock(mutex_);
        wanted_ = begun_ + 1;
        changed_.notify_all();
      }
    }
  } catch (const std::exception& problem) {
    observe::log(level::debug, "a data reader's connection has ended: {}", problem.what());
  }
  caller.by->close();
  if (source && is_own)
    source->stop();
}

std::shared_ptr<feed> data_worker::feed_for(const fetch& wish, bool& is_own) {
  std::unique_lock lock(mutex_);
  if (!tasks_.contains(wish.task)) {
    const auto next = wanted_ = begun_ + 1;
    changed_.notify_all();
    changed_.wait_for(lock, limits::fetch_wait,
                      [&] { return stopping_ || ended_ >= next || tasks_.contains(wish.task); });
  }
  const auto found = tasks_.find(wish.task);
  if (found == tasks_.end() || stopping_)
    return nullptr;
  const auto task = found->second;
  if (task->common)
    return task->common;
  auto made = std::make_shared<feed>(here_, task->definition, wish, self_.node != self_.name);
  is_own = leases_to_clients(task->definition.job);
  if (!is_own)
    task->common = made;
  threads_.run([this, task, made] {
    made->produce([&](const std::atomic<bool>& stop) { return load(*task, stop); });
  });
  return made;
}

std::shared_ptr<const pipeline> data_worker::load(task_state& task, const std::atomic<bool>& stop) {
  if (const std::lock_guard lock(mutex_); task.steps)
    return task.steps;
  const auto& own = task.definition;
  auto made = std::make_shared<const pipeline>(
      shard_of(recipe_in(*insist(here_, ds::get_definition{own.job.dataset}, stop)),
               own.job.sharding, own.shards, own.shard),
      self_.node);
  const std::lock_guard lock(mutex_);
  if (!task.steps)
    task.steps = std::move(made);
  return task.steps;
}

} // namespace troupe::data

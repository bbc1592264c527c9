#include "worker/executor.hpp"

namespace troupe::worker {

using namespace protocol;

void executor::suspend(client_lock& held, context& running, actor_id actor, entry& awaited) {
  end_lock_wait(running);
  running.mark(blame_page::activity::blocked);
  running.committed = false;
  if (awaited.is_at_hand() || running.cancelled)
    return wake(held, running.call, actor);
  client_->durable_steps.commit(held, running);
  suspended_.add(running.call, {awaited.id, actor, running.attempt, steady_clock::now()});
  client_->listen(held, awaited);
}

void executor::wake(client_lock& held, task_id id, actor_id actor) {
  if (actor == actor_id{})
    return tasks_.wake(id);
  --blocked_;
  auto& target = *actors_.at(actor);
  target.mode = actor_mode::idle;
  give_turn(held, target, is_reporting_);
}

void executor::wake_if_suspended(client_lock& held, task_id id, actor_id actor) {
  if (suspended_.remove(id))
    wake(held, id, actor);
}

void executor::settled(client_lock& held, object_id id) {
  suspended_.end_waits_for(id, [&](task_id each, actor_id actor) { wake(held, each, actor); });
  start_if_free(held);
  flush_soon(held);
}

void executor::on(client_lock& held, lend_cpu&&) {
  start_if_free(held, true);
  client_->link.flush(held, flush_priority::now);
}

void executor::look_after_coroutines(client_lock& held) {
  suspended_.find_long_waits(steady_clock::now(), [&](task_id id, const suspensions::wait& each) {
    client_->link.send(held, long_wait{id, each.attempt, {each.awaited}, 1}, flush_priority::now);
  });
  const auto& woken = tasks_.woken();
  const auto before = std::exchange(first_woken_, woken.empty() ? task_id{} : woken.front());
  if (before != task_id{} && before == first_woken_)
    start_if_free(held, true);
}

} // namespace troupe::worker

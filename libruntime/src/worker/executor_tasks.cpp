#include <algorithm>

#include <fmt/core.h>

#include "core/shortage.hpp"
#include "worker/crash_handler.hpp"
#include "worker/directory.hpp"
#include "worker/executor.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

/// A task may run on its parent's stack while half of that is left, so each has the usual 8 MiB.
constexpr std::size_t stack_bytes = 16 * limits::mib;
constexpr std::size_t most_kept = 1024;
/// Of the coroutines, in a survey.
constexpr std::size_t most_waits_listed = 20'000;
constexpr int threads_in_a_jam = 8;

void prepare_thread(client& owner) {
  owner.adopt_thread();
  prepare_thread_for_crashes();
  sigset_t none;
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

/// Its own thread marks it without the client's lock.
bool is_marked(const context& any, blame_page::activity doing) {
  return any.slot != nullptr &&
         std::atomic_ref(any.slot->doing).load(std::memory_order_relaxed) == doing;
}

/// Work may be waiting for a thread that never comes free, so the worker ends in time.
void give_up_if_starved(blame_page& page, int problem, std::chrono::nanoseconds waited) {
  if (waited < limits::placement_wait)
    return;
  fmt::format("could not start a thread for {} s: {}", limits::placement_wait.count(),
              describe_refusal(problem))
      .copy(page.shortage.data(), page.shortage.size() - 1);
  current_context = nullptr;
  fatal_shortage("a worker cannot start another thread", problem);
}

} // namespace

executor::executor(std::shared_ptr<client> owner, blame_page& page,
                   const std::function<actor_spawner(thread_pool&)>& actors_on)
    : client_(std::move(owner)), page_(page),
      threads_({.stack_bytes = stack_bytes,
                .prepare = [this] { prepare_thread(*client_); },
                .refused = std::bind_front(give_up_if_starved, std::ref(page)),
                .jammed = [this] { return client_->link.contenders() >= threads_in_a_jam; },
                .poll = client_->about().poll}),
      spawn_actor_(actors_on(threads_)) {
  client_->set_host(*this);
  client_lock held(client_->link);
  client_->link.set_commit(commits_);
  client_->refs(held).on_abandoned = std::bind_front(&executor::abandon, this);
}

void executor::take_work(client_lock& held) {
  taking_work_ = true;
  page_.started = 1;
  start_if_free(held);
  end_batch(held);
  client_->link.flush(held, flush_priority::now);
}

bool executor::halt(client_lock&) {
  halted_ = true;
  for (auto& each : tasks_.started())
    each.running.cancelled = true;
  return running_ + blocked_ > 0 || tasks_.parked().size() > 0;
}

void executor::on(client_lock& held, run_task&& record) {
  ++received_;
  if (record.spec.kind != task_kind::function)
    return accept_call(std::move(record));
  keeping_ = true;
  // The node starts the task's clock when it hears.
  if (settings_of(record.spec).timeout_ns > 0)
    client_->link.flush(held, flush_priority::now);
  tasks_.add(std::move(record));
  low_water_ = tasks_.queued() / 4 + 1;
  start_if_free(held);
}

std::optional<run_queue::position> executor::take_next(client_lock& held, bool overdue) {
  if ((running() > 0 && !overdue) || halted_ || !taking_work_)
    return std::nullopt;
  if (const auto woken = tasks_.resume_next()) {
    ++running_;
    (*woken)->running.mark(blame_page::activity::running);
    return woken;
  }
  if (running() > 0)
    return std::nullopt;
  std::vector<task_id> bounced;
  const auto next = tasks_.start_next(bounced);
  if (!bounced.empty())
    client_->link.send(held, returned{{bounced.rbegin(), bounced.rend()}, false},
                       flush_priority::now);
  if (next) {
    ++running_;
    begin(held, **next);
  }
  return next;
}

void executor::start_if_free(client_lock& held, bool overdue) {
  const auto first = take_next(held, overdue);
  if (!first && (running() > 0 || tasks_.queued() == 0 || halted_ || !taking_work_))
    return;
  running_ += first ? 0 : 1;
  held.later([this, first, overdue] {
    threads_.run([this, first, overdue] { run_tasks(first, overdue); });
  });
}

void executor::begin(client_lock& held, work& starting) {
  if (starting.is_early)
    report_posts_read(held, starting.order);
  starting.dealings_before = client_->dealings(held);
  auto& running = starting.running;
  starting.prepare_context();
  starting.run_serial = next_run_serial();
  free_slot(std::exchange(last_lone_slot_, nullptr));
  running.slot = take_slot();
  if (running.slot != nullptr)
    occupy(*running.slot, starting.order.spec.id, {}, false);
}

blame_page::slot* executor::take_slot() {
  if (free_slots_.empty())
    return page_.slots_used < page_.slots.size() ? &page_.slots.at(page_.slots_used++) : nullptr;
  auto* slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

void executor::free_slot(blame_page::slot* slot) {
  if (slot == nullptr)
    return;
  *slot = {};
  free_slots_.push_back(slot);
}

void executor::run_tasks(std::optional<run_queue::position> first, bool overdue) {
  if (!first) {
    client_lock held(client_->link);
    first = move_on(held, overdue);
  }
  auto started = steady_clock::now();
  for (auto next = first; next;) {
    void* no_actor = nullptr;
    const auto made = invoke(*client_, (*next)->order, (*next)->running, no_actor);
    const auto took =
        static_cast<std::uint64_t>((made.ended - std::exchange(started, made.ended)).count()) + 1;
    client_lock held(client_->link);
    task_ns_ = task_ns_ == 0 ? took : (task_ns_ * 7 + took) / 8 + 1;
    finish(held, *next, made);
    next = move_on(held, overdue);
  }
}

std::optional<run_queue::position> executor::move_on(client_lock& held, bool overdue) {
  std::optional<run_queue::position> next;
  for (;; ++running_) {
    await_post(held);
    --running_;
    next = take_next(held, overdue);
    // Early tasks are left only if all that was ahead of them has gone back to the node.
    if (next || running() > 0 || tasks_.queued() == 0 || halted_ || client_->link.closed())
      break;
  }
  flush(held);
  if (tasks_.queued() < low_water_) {
    low_water_ = 0;
    client_->link.flush(held, flush_priority::here);
  }
  return next;
}

void executor::finish(client_lock& held, run_queue::position done, const outcome& made) {
  const bool has_posted = post(held, *done, made);
  if (made.awaits != nullptr) {
    suspend(held, done->running, {}, *made.awaits);
    return tasks_.park(done);
  }
  end_lock_wait(done->running);
  if (done->cancelled_at)
    --cancelled_;
  else
    report(held, done->order, made, has_posted);
  if (done->order.alone)
    last_lone_slot_ = done->running.slot;
  else
    free_slot(done->running.slot);
  tasks_.finish(done, done->cancelled_at ? nullptr : made.result.contents, made.result.block);
}

void executor::report(client_lock& held, const run_task& order, const outcome& made,
                      bool has_posted) {
  const auto& result = made.result;
  if (has_posted)
    client_->link.out(held).add(posted{order.spec.id});
  else
    client_->link.out(held).add_fields<done>(order.spec.id, result.contents, result.block,
                                             std::uint64_t{0}, made.took, findings_ptr());
  // With settings, the node may yet retry it or time it out. The tracker judges a rerun.
  if (!order.spec.settings && !order.again)
    client_->settle(held, order.spec.id, result.contents);
}

bool executor::can_queue(const context& parent) const {
  // One that is cancelled has ended for the tracker, which may have let this node drain.
  return parent.may_queue && !parent.cancelled && keeping_ && !retiring_ &&
         tasks_.queued() < most_kept && blocked_ < most_blocked_with_a_queue;
}

void executor::queue(task_spec&& spec, std::vector<value_ptr>&& inputs) {
  tasks_.keep({std::move(spec), std::move(inputs), 0, false});
}

bool executor::run_here(client_lock& held, const entry& awaited) {
  context* const parent = current_context;
  if (parent == nullptr || halted_ || thread_pool::stack_used() > stack_bytes / 2)
    return false;
  if (parent->is_actor)
    return run_callee(held, *parent, awaited);
  if (!parent->may_queue)
    return false;
  const auto id = awaited.id;
  const auto child = tasks_.start_queued(id);
  if (!child)
    return false;
  end_lock_wait(*parent);
  parent->mark(blame_page::activity::blocked);
  parent->inline_child = id;
  begin(held, **child);
  (*child)->running.inline_parent = parent;
  held.unlock();
  void* no_actor = nullptr;
  auto made = invoke(*client_, (*child)->order, (*child)->running, no_actor);
  held.lock();
  finish(held, *child, made);
  flush(held);
  parent->inline_child = {};
  parent->mark(blame_page::activity::running);
  if (made.result.pin || !made.handles.empty()) {
    held.unlock();
    made = {};
    held.lock();
  }
  return true;
}

void executor::block(client_lock& held, context* blocked) {
  if (blocked == nullptr) {
    ++stray_waits_;
  } else {
    --running_;
    ++blocked_;
    end_lock_wait(*blocked);
    blocked->mark(blame_page::activity::blocked);
    enter_directory_of(nullptr);
  }
  if (blocked_ >= most_blocked_with_a_queue && tasks_.queued() > 0)
    give_back(held, true, false);
  start_if_free(held);
  if (!has_a_quick_thread())
    wake_ready(held, 1);
  waking_ == 0 ? client_->link.flush(held, flush_priority::here) : flush_soon(held);
}

void executor::unblock(client_lock& held, context* blocked) {
  if (blocked == nullptr) {
    --stray_waits_;
  } else {
    ++running_;
    --blocked_;
    blocked->mark(blame_page::activity::running);
  }
  flush_soon(held);
  if (blocked == nullptr)
    return;
  if (!takes_turns_with_directory())
    return enter_directory_of(blocked);
  held.unlock();
  enter_directory_of(blocked);
  held.lock();
}

void executor::look_for_lock_waits(client_lock& held) {
  const bool is_stuck = idleness_.was_idle() && blocked_ > 0 && running() > 0;
  if (!is_stuck && lock_waits_ == 0)
    return;
  const auto before = lock_waits_;
  const auto look_at = [&](context& each) {
    if (!is_marked(each, blame_page::activity::running))
      return;
    const auto lock = lock_awaited_by(each.thread.load(std::memory_order_relaxed));
    if (lock == 0 || lock != each.awaited_lock)
      end_lock_wait(each);
    else if (is_stuck && !std::exchange(each.waits_for_lock, true))
      ++lock_waits_;
    each.awaited_lock = lock;
  };
  for (auto& each : tasks_.started())
    look_at(each.running);
  for (const auto& [id, each] : actors_)
    if (each->busy)
      look_at(each->state.running());
  if (lock_waits_ == before)
    return;
  start_if_free(held);
  client_->link.flush(held, flush_priority::now);
}

worker_status executor::status() const {
  return {.running = running(),
          .blocked = blocked_ + (running_ - running()),
          .queued = static_cast<std::uint32_t>(tasks_.queued()) + queued_calls_,
          .spare = static_cast<std::uint32_t>(tasks_.spare()),
          .received = received_,
          .task_ns = task_ns_,
          .takes_work = taking_work_,
          .woken = static_cast<std::uint32_t>(tasks_.woken().size()),
          .overstaying = cancelled_};
}

std::vector<activity> executor::activities() {
  std::vector<activity> all;
  const auto add = [&](task_id id, const context& running) {
    if (running.inline_child != task_id{})
      all.push_back({id, true, {running.inline_child}});
    else if (is_marked(running, blame_page::activity::blocked))
      all.push_back(client::activity_of(id, running.waiting));
    else
      all.push_back({id});
  };
  for (const auto& each : tasks_.started())
    add(each.order.spec.id, each.running);
  for (const auto& [id, each] : actors_)
    if (each->busy && suspended_.all().find(each->current) == nullptr)
      add(each->current, each->state.running());
  std::for_each_n(suspended_.all().begin(), std::min(suspended_.all().size(), most_waits_listed),
                  [&](const auto& each) {
                    all.push_back({each.first, true, {each.second->awaited}});
                  });
  return all;
}

std::vector<thread_origin> executor::runs_under_way() {
  std::vector<thread_origin> all;
  for (const auto& each : tasks_.started())
    all.push_back(origin_of(each.running, each.order.spec.id, each.order.attempt, each.run_serial));
  for (const auto& [id, each] : tasks_.parked())
    all.push_back(each->origin(id));
  for (const auto& [id, each] : actors_)
    if (each->busy)
      all.push_back(
          origin_of(each->state.running(), each->current, each->attempt, each->run_serial));
  return all;
}

void executor::on(client_lock& held, recall&& record) {
  keeping_ = keeping_ && !record.everything;
  give_back(held, record.everything, true);
}

void executor::give_back(client_lock& held, bool everything, bool answers_recall) {
  client_->link.send(held, returned{tasks_.give_back(everything), answers_recall},
                     flush_priority::now);
}

void executor::retire(client_lock& held) {
  if (std::exchange(retiring_, true))
    return;
  client_->link.send(held, retiring{}, flush_priority::now);
  give_back(held, true, false);
}

void executor::on(client_lock& held, abort_task&& record) {
  if (record.actor != actor_id{})
    return abort_call(held, record);
  auto& started = tasks_.started();
  const auto doomed = std::ranges::find_if(started, [&](const work& each) {
    return each.order.spec.id == record.id && !each.cancelled_at;
  });
  auto* parked = tasks_.parked().find(record.id);
  parked = parked != nullptr && parked->is_cancelled() ? nullptr : parked;
  if (doomed == started.end() && parked == nullptr && !tasks_.remove_queued(record.id))
    return; // It has finished, or is on its way back to the node.
  client_->link.send(held, done{record.id, failed_value(record.cause), 0}, flush_priority::now);
  // A rerun that has diverged must have no further effect.
  const bool mutes = record.cause.kind == failure_kind::diverged;
  if (doomed != started.end()) {
    ++cancelled_;
    doomed->cancelled_at = steady_clock::now();
    doomed->running.cancelled = true;
    if (mutes)
      doomed->running.muted = true;
    if (doomed->running.waiting != nullptr)
      held.wake(*doomed->running.waiting);
  } else if (parked != nullptr) {
    ++cancelled_;
    parked->cancel(mutes);
    wake_if_suspended(held, record.id, {});
    start_if_free(held);
  }
}

bool executor::must_die(instant now) {
  const auto overstays = [&](const work& each) {
    return each.cancelled_at && now - *each.cancelled_at >= limits::grace_after_cancel;
  };
  return (cancelled_ > 0 && std::ranges::any_of(tasks_.started(), overstays)) ||
         std::any_of(overstaying_.begin(), overstaying_.end(),
                     [&](const auto& each) { return now >= each.second; });
}

} // namespace troupe::worker

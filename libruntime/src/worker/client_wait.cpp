// Waiting for values.
#include <algorithm>

#include <fmt/core.h>

#include "observe/log.hpp"
#include "protocol/errors.hpp"
#include "worker/arrivals.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

instant deadline_after(std::optional<duration> timeout) {
  return timeout ? steady_clock::now() + bounded(*timeout) : instant::max();
}

/// A wait's answer has a byte for each ref. Where few are chosen, it is recorded as this mark and
/// their places, so that a loop of waits does not record the square of their number.
constexpr char sparse_mark = 2;

std::string compact(std::string chosen) {
  std::vector<std::size_t> places;
  for (auto at = chosen.find('\1'); at != std::string::npos; at = chosen.find('\1', at + 1))
    places.push_back(at);
  auto sparse = sparse_mark + codec::encode(places);
  return sparse.size() < chosen.size() ? std::move(sparse) : std::move(chosen);
}

std::vector<bool> expand(std::string_view answer, std::size_t refs) {
  std::vector<bool> chosen(refs);
  if (answer.starts_with(sparse_mark))
    for (const auto at : codec::decode<std::vector<std::size_t>>(answer.substr(1)))
      chosen.at(at) = true;
  else
    std::copy_n(answer.begin(), std::min(refs, answer.size()), chosen.begin());
  return chosen;
}

} // namespace

void client::throw_if_interrupted() const {
  link.require_open();
  if (current_context != nullptr && current_context->notice_cancel())
    raise({.kind = failure_kind::cancelled, .text = "the task that is waiting has been cancelled"});
}

void client::watch(client_lock& held, entry& target) {
  if (!target.contents && !std::exchange(target.watching, true))
    link.send(held, protocol::watch{target.id}, flush_priority::paced);
}

void client::urge(client_lock& held, entry& target) {
  if (host_ != nullptr && target.callee == actor_id{} && !std::exchange(target.urged, true))
    link.send(held, protocol::urge{target.id}, flush_priority::none);
}

void client::listen(client_lock& held, entry& target) {
  if (target.contents)
    return tell_listener(held, target);
  watch(held, target);
  target.has_listener = true;
  urge(held, target);
}

void client::tell_listener(client_lock& held, entry& target) {
  if (host_ == nullptr || target.is_at_hand())
    return listener_->settled(held, target.id);
  // Otherwise each coroutine would take a thread to wait for the copy.
  if (!link.closed() && target.fetch.exchange(fetch_stage::asked) == fetch_stage::none)
    fetch_then(held, target, [this, id = target.id](client_lock& then) {
      if (auto* const found = entries_.find(id))
        found->fetch = fetch_stage::answered;
      listener_->settled(then, id);
    });
}

void client::fetch_then(client_lock& held, const entry& target,
                        std::function<void(client_lock&)> next) {
  // A failure is left for the reading to meet again.
  link.ask_then(held,
                map_object{target.id, target.contents->stored_size, target.contents->digest, true},
                [this, next = std::move(next)](client_lock& then, const block_grant& grant) {
                  if (!grant.failed)
                    link.send(then, unpin{grant.block}, flush_priority::paced);
                  next(then);
                });
}

void client::precede_wait(client_lock& held, const std::vector<entry*>& pending) {
  if (current_context == nullptr)
    for (const auto* each : pending)
      durable_steps.commit_owner_of(held, each->id);
  else
    durable_steps.commit(held, *current_context);
}

bool client::await(client_lock& held, const std::vector<entry*>& pending, std::size_t count,
                   instant deadline, arrivals* others) {
  throw_if_interrupted();
  if (host_ != nullptr)
    precede_wait(held, pending);
  else if (main_context != nullptr)
    main.goes_on(held);
  waiter sleeper;
  sleeper.remaining = count;
  sleeper.awaited = others != nullptr ? &others->targets() : &pending;
  sleeper.on = deadline != instant::max()         ? reliance::loose
               : count == sleeper.awaited->size() ? reliance::all
                                                  : reliance::any;
  if (others != nullptr)
    others->sleeper = &sleeper;
  for (std::size_t i = 0; i < pending.size(); ++i) {
    watch(held, *pending[i]);
    pending[i]->waiters.push_back(&sleeper);
    if (i < count)
      urge(held, *pending[i]);
  }
  const blocked_scope blocked(*this, held);
  const auto began = steady_clock::now();
  if (auto* const running = current_context) {
    running->committed = false;
    if (deadline == instant::max() &&
        !link.sleep(held, sleeper, began + limits::suspect_wait, true))
      report_long_wait(held, sleeper);
  }
  const auto explain_at = began + limits::slow_wait;
  if (!link.sleep(held, sleeper, std::min(deadline, explain_at), true) && explain_at < deadline) {
    const auto slow = std::ranges::find_if(pending, [](auto* each) { return !each->contents; });
    if ((*slow)->stage == submit_stage::held_back)
      held.later([maker = (*slow)->maker] {
        observe::log(
            level::warn,
            "still waiting after 10 s for task {}, which is queued in the driver behind others",
            function_name(maker));
      });
    else
      link.send(held, overdue{(*slow)->id}, flush_priority::paced);
    link.sleep(held, sleeper, deadline, true);
  }
  if (others != nullptr)
    others->sleeper = nullptr;
  for (auto* each : pending)
    each->remove_waiter(sleeper);
  if (sleeper.remaining > 0)
    throw_if_interrupted();
  return sleeper.remaining == 0;
}

bool client::await_or_ask(client_lock& held, const std::vector<entry*>& pending, std::size_t count,
                          instant deadline) {
  const bool is_first_look = !std::ranges::all_of(pending, &entry::watching);
  if (await(held, pending, count, deadline))
    return true;
  if (is_first_look)
    link.ask(held, q::echo{});
  const auto has_value = [](const entry* each) { return each->contents != nullptr; };
  return std::cmp_greater_equal(std::ranges::count_if(pending, has_value), count);
}

bool client::await_copy(client_lock& held, const entry& target, instant deadline) {
  constexpr std::chrono::milliseconds between_looks{100};
  const map_object wish{target.id, target.contents->stored_size, target.contents->digest, false};
  if (const auto grant = link.ask(held, wish); !grant.elsewhere) {
    link.send(held, unpin{grant.block}, flush_priority::paced);
    return true;
  }
  const auto sleeper = std::make_shared<waiter>();
  fetch_then(held, target, [sleeper](client_lock& then) { then.wake(*sleeper); });
  const blocked_scope blocked(*this, held);
  for (; !link.sleep(held, *sleeper, deadline, false);
       deadline = steady_clock::now() + between_looks)
    if (link.ask(held, q::reconstruct{target.id}))
      return sleeper->marked();
  return true;
}

void client::report_long_wait(client_lock& held, const waiter& sleeper) {
  constexpr std::size_t most_listed = 1024;
  auto* running = current_context;
  long_wait news{running->call, running->attempt, {}, sleeper.remaining};
  // One that is left out is taken to be on its way.
  for (const auto* each : *sleeper.awaited) {
    if (!each->contents && news.awaits.size() < most_listed)
      news.awaits.push_back(each->id);
    else if (!each->contents && --news.needed == 0)
      return;
  }
  link.send(held, news, flush_priority::now);
  // Each of these waits for as long as its child runs, so it is reported once.
  while (auto* parent = std::exchange(running->inline_parent, nullptr)) {
    link.send(held, long_wait{parent->call, parent->attempt, {parent->inline_child}, 1},
              flush_priority::now);
    running = parent;
  }
}

activity client::activity_of(task_id id, const waiter* sleeper) {
  activity doing{id, true};
  if (sleeper == nullptr || sleeper->awaited == nullptr)
    return doing;
  doing.on = sleeper->on;
  for (const auto* each : *sleeper->awaited) {
    if (each->contents)
      continue;
    if (doing.awaits.size() == most_awaits_listed) {
      doing.on = doing.on == reliance::any ? reliance::loose : doing.on;
      break;
    }
    doing.awaits.push_back(each->id);
  }
  return doing;
}

void client::on(client_lock& held, survey&& record) {
  client_activity news{record.token, {}};
  if (host_ != nullptr)
    news.started = host_->activities();
  else
    for (const auto* each : link.sleepers())
      if (each->awaited != nullptr)
        news.started.push_back(activity_of({}, each));
  link.send(held, news, flush_priority::now);
}

detail::pinned_bytes client::open(entry& target, std::optional<duration> timeout) {
  const unwatched own_work;
  if (current_context != nullptr)
    current_context->committed = false;
  if (host_ != nullptr)
    reads_.fetch_add(1, std::memory_order_relaxed);
  const auto is_ready = [&] { return target.ready.load(std::memory_order_acquire); };
  const auto ready_in_time = [&] {
    if (is_ready() && !is_stored(target.contents))
      return true;
    const auto deadline = deadline_after(timeout);
    client_lock held(link);
    return (target.contents || await_or_ask(held, {&target}, 1, deadline)) &&
           (!is_stored(target.contents) || await_copy(held, target, deadline));
  };
  if (timeout && !steps.observe<bool>(observation::timed_get, target.id.low, ready_in_time))
    raise({.kind = failure_kind::timed_out,
           .text = target.maker == no_function
                       ? fmt::format("object {} was not ready in time", to_string(target.id))
                       : "did not finish in the time that `get` allowed",
           .subject = target.maker_kind,
           .function = target.maker});
  if (!is_ready()) {
    client_lock held(link);
    if (!target.contents && host_ != nullptr) {
      throw_if_interrupted();
      host_->run_here(held, target);
    }
    if (!target.contents)
      await(held, {&target}, 1, instant::max());
  }
  if (settings_.printer)
    settings_.printer->catch_up();
  const auto read = [&] { return unpack(target.id, target.contents); };
  if (!is_failure(target.contents)) {
    auto bytes = is_stored(target.contents) ? steps.use_store(target.id.low, read) : read();
    if (main.is_on())
      main.precede_reading(target);
    return bytes;
  }
  if (client_lock held(link); !link.closed())
    link.send(held, error_read{target.id}, flush_priority::none);
  if (main.is_on())
    main.precede_reading(target);
  auto cause = failure_in(*target.contents);
  if (const auto* running = stepping_context();
      cause.of_rerun && running != nullptr && running->journaled &&
      (running->finished_before || running->children.step() < running->recorded))
    steps.record_storage_error(0, cause, true);
  raise(std::move(cause));
}

void client::prefetch(const std::vector<entry*>& targets) {
  client_lock held(link);
  for (auto* each : targets)
    watch(held, *each);
}

std::string client::choose(const std::vector<entry*>& targets, std::size_t count,
                           instant deadline) {
  client_lock held(link);
  std::vector<entry*> pending;
  std::ranges::copy_if(targets, std::back_inserter(pending),
                       [](const entry* each) { return !each->contents; });
  if (const auto ready = targets.size() - pending.size(); ready < count)
    await_or_ask(held, pending, count - ready, deadline);
  std::string chosen(targets.size(), 0);
  for (std::size_t i = 0; i < targets.size() && count > 0; ++i) {
    chosen[i] = targets[i]->contents ? 1 : 0;
    count -= targets[i]->contents ? 1 : 0;
  }
  return chosen;
}

std::vector<bool> client::wait(const std::vector<entry*>& targets, std::size_t count,
                               std::optional<duration> timeout) {
  const unwatched own_work;
  bool looked = false;
  const auto see = [&] {
    looked = true;
    return compact(choose(targets, count, deadline_after(timeout)));
  };
  const bool foregone = count == targets.size() && !timeout;
  auto chosen = expand(
      foregone ? see()
               : steps.observe<std::string>(observation::wait, targets.size() << 28U | count, see),
      targets.size());
  if (!looked) {
    // A rerun is given the refs that its first run found ready, and must wait until they are.
    std::vector<entry*> told;
    for (std::size_t i = 0; i < targets.size(); ++i)
      if (chosen.at(i))
        told.push_back(targets[i]);
    choose(told, told.size(), instant::max());
  }
  if (foregone && main.is_on())
    main.precede_seeing(targets);
  if (settings_.printer)
    settings_.printer->catch_up();
  return chosen;
}

bool client::cancel(entry& target) {
  return steps.observe<bool>(observation::cancel, target.id.low, [&] {
    client_lock held(link);
    if (target.contents)
      return is_cancellation(target.contents);
    if (current_context != nullptr && current_context->muted)
      return false;
    if (current_context != nullptr)
      durable_steps.commit(held, *current_context, true);
    watch(held, target);
    make_known(held, {target.id});
    return link.ask(held, q::cancel{target.id});
  });
}

} // namespace troupe::worker

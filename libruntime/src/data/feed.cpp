#include "data/feed.hpp"

#include "data/packer.hpp"

namespace troupe::data {

feed::feed(site& here, task_definition task, fetch first, bool stands_in)
    : here_(here), task_(std::move(task)), first_(std::move(first)),
      buffer_(task_.job.consumers != 0 ? make_rounds(task_.job.consumers, stands_in)
              : task_.job.cache != 0   ? make_cache(task_.job.cache)
                                       : make_queue()) {}

void feed::produce(const loader& load) {
  try {
    const auto steps = load(stopped_);
    if (task_.job.sharding == sharding::dynamic)
      produce_splits(*steps);
    else
      fill_buffer(steps->open(task_.repetition, stopped_), first_.resume_at, std::nullopt);
    if (task_.job.consumers != 0)
      refuse(code::failed_precondition,
             "coordinated reads need a dataset without end, and a pass of this one is empty");
    close(notice(chunk_kind::end));
  } catch (const std::exception&) {
    close(stopped_ ? notice(chunk_kind::unknown_task) : present_failure());
  }
}

void feed::produce_splits(const pipeline& steps) {
  constexpr std::chrono::milliseconds idle_pause{200};
  const bool for_client = leases_to_clients(task_.job);
  // It starts with the leases of any feed that it replaces, here or before a restart.
  split_request request{.task = task_.id,
                        .client = for_client ? first_.client : client_id{},
                        .lane = first_.lane,
                        .after = 0};
  // The dispatcher may have given the task up, with its leases, while this worker was cut off.
  const auto tell = [&](const auto& what) {
    try {
      return insist(here_, what, stopped_);
    } catch (const failed& problem) {
      if (problem.code() == code::not_found)
        stop();
      throw;
    }
  };
  // The dispatcher learns that a pass is empty only from a client's reports.
  bool may_be_empty = !for_client;
  while (!stopped_) {
    const auto reply = tell(ds::get_split{request});
    const bool moved_on = std::exchange(request.repetition, reply.repetition) != reply.repetition;
    note_starved(!reply.granted && !moved_on);
    if (const auto& held = reply.granted) {
      request.after = held->serial;
      if (fill_buffer(steps.open(task_.repetition, stopped_, held->split), held->position,
                      for_client ? held : std::nullopt))
        may_be_empty = false;
      if (!for_client)
        tell(ds::worker_update{{task_.id, false, {held->serial}}});
      if (held->split.repetition > 0 && std::exchange(may_be_empty, false) &&
          packer(steps.open(task_.repetition, stopped_), 0).next({.elements = 1}).about.count == 0)
        return;
    } else if (!moved_on) {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, idle_pause, [this] { return stopped_.load(); });
    }
  }
  throw failed(code::cancelled, "its elements are no longer wanted");
}

bool feed::fill_buffer(detail::cursor_ptr elements, std::uint64_t skip,
                       const std::optional<lease>& held) {
  packer chunks(std::move(elements), skip);
  bool any = false;
  std::unique_lock lock(mutex_);
  for (bool last = false; !last;) {
    changed_.wait(lock, [this] { return stopped_ || buffer_->has_room(); });
    if (stopped_)
      throw failed(code::cancelled, "its elements are no longer wanted");
    const auto limit = buffer_->limit();
    lock.unlock();
    auto made = chunks.next(limit);
    made.about.lease = held;
    last = made.about.last;
    any = any || made.about.count > 0;
    lock.lock();
    if (made.about.count > 0 || held)
      buffer_->add(std::move(made));
    changed_.notify_all();
  }
  return any;
}

void feed::note_starved(bool starved) {
  const std::lock_guard lock(mutex_);
  buffer_->set_starved(starved);
  changed_.notify_all();
}

void feed::close(chunk why) {
  const std::lock_guard lock(mutex_);
  buffer_->close(std::move(why));
  changed_.notify_all();
}

void feed::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
}

chunk feed::serve(const fetch& wish) {
  std::unique_lock lock(mutex_);
  std::optional<chunk> reply;
  changed_.wait_for(lock, limits::fetch_wait, [&] {
    const bool had_room = buffer_->has_room();
    reply = stopped_ ? notice(chunk_kind::unknown_task) : buffer_->serve(wish, steady_clock::now());
    // A fetch that must wait may still have settled a round for others.
    if (reply || had_room != buffer_->has_room())
      changed_.notify_all();
    return reply.has_value();
  });
  return reply.value_or(notice(chunk_kind::not_yet));
}

bool feed::is_spent() {
  const std::lock_guard lock(mutex_);
  return buffer_->is_spent();
}

void feed::forget_clients(const std::function<bool(client_id)>& is_gone) {
  const std::lock_guard lock(mutex_);
  buffer_->forget_clients(is_gone);
}

} // namespace troupe::data

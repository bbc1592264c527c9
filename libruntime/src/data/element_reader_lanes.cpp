// Fetching from workers.
#include <algorithm>

#include "data/element_reader.hpp"
#include "net/stream.hpp"

namespace troupe::data {

void element_reader::keep_fetching(lane& own) {
  constexpr std::chrono::milliseconds first_pause{10};
  auto& from = own.of;
  const auto may_fetch = [&] {
    return own.queued < static_cast<std::size_t>(settings_.options.prefetch) &&
           !(held_at_ && from.round >= *held_at_) && !is_far_ahead(from);
  };
  std::unique_lock lock(mutex_);
  auto pause = first_pause;
  auto last_contact = steady_clock::now();
  while (lanes_changed_.wait(lock, [&] { return is_over(from) || may_fetch(); }), !is_over(from)) {
    try {
      try {
        fetch_once(lock, own);
        pause = first_pause;
        last_contact = steady_clock::now();
        continue;
      } catch (const net::link_error& problem) {
        if (!lock)
          lock.lock();
        connection_problem_ = fmt::format("; that of node {} at {}: {}", from.info.worker.name,
                                          from.info.worker.host, problem.what());
      }
      // One try is free, as a worker that is alive takes up the lane's leases where they were.
      from.unreachable = from.unreachable || pause != first_pause;
      own.by.reset();
      report_soon();
      if (is_coordinated() && steady_clock::now() - last_contact > limits::connection_silence) {
        ask_removal(lock, from);
        last_contact = steady_clock::now();
      }
      lanes_changed_.wait_for(lock, pause, [&] {
        return is_over(from) ||
               (own.listener != from.info.worker.listener && !from.info.worker.listener.empty());
      });
      pause = std::min(2 * pause, limits::data_heartbeat);
    } catch (const std::exception&) {
      if (!lock)
        lock.lock();
      fail(present_failure());
    }
  }
  own.by.reset();
  --from.threads;
  arrived_.notify_all();
}

/// Rounds that are skipped fill no queue, so this is all that holds them back.
bool element_reader::is_far_ahead(const source& from) const {
  const auto lead = static_cast<std::uint64_t>(settings_.options.prefetch);
  return is_coordinated() && std::ranges::any_of(sources_, [&](const auto& each) {
           return !each.second.ended && from.round > each.second.round + lead;
         });
}

void element_reader::fetch_once(held& lock, lane& own) {
  auto& from = own.of;
  // From here on the round counts as begun, as a removal may be asked for at it.
  next_round_ = is_coordinated() ? std::max(next_round_, from.round + 1) : 0;
  if (!own.by) {
    const auto worker = from.info.worker;
    own.listener = worker.listener;
    if (worker.listener.empty())
      throw net::link_error("it is not running");
    lock.unlock();
    auto made = here_->dial(worker, settings_.options.shared_memory, stopping_);
    lock.lock();
    own.by = std::move(made);
    if (is_over(from))
      return;
  }
  const fetch wish{from.info.id,
                   client_,
                   own.number,
                   own.chunks,
                   from.resume_at,
                   from.round,
                   settings_.options.consumer,
                   settings_.options.trainer};
  const auto by = own.by;
  lock.unlock();
  auto arrived = by->exchange(wish);
  lock.lock();
  if (!is_over(from))
    take(lock, own, std::move(arrived));
}

void element_reader::take(held& lock, lane& own, chunk arrived) {
  auto& from = own.of;
  if (arrived.about.kind == chunk_kind::unknown_task)
    throw net::link_error("it does not have the job's task");
  answered_ = true;
  switch (arrived.about.kind) {
  case chunk_kind::elements:
    take_elements(own, std::move(arrived));
    break;
  case chunk_kind::skipped:
    ++from.round;
    break;
  case chunk_kind::leave:
    ask_removal(lock, from);
    break;
  case chunk_kind::end:
    from.ended = true;
    report_soon();
    break;
  case chunk_kind::failed:
    fail(std::move(arrived));
    break;
  default:
    return;
  }
  arrived_.notify_all();
  if (is_coordinated())
    lanes_changed_.notify_all();
}

void element_reader::take_elements(lane& own, chunk arrived) {
  auto& from = own.of;
  const auto& about = arrived.about;
  ++own.chunks;
  std::optional<std::uint64_t> skip = 0;
  if (about.lease) {
    skip = ledger_.admit(about);
  } else if (!is_coordinated() && settings_.job.cache == 0 && about.first <= from.resume_at) {
    skip = std::min(from.resume_at - about.first, about.count);
    from.resume_at = std::max(from.resume_at, about.first + about.count);
  }
  if (!skip)
    return;
  fed_ = true;
  ++own.queued;
  arrivals_.push_back({std::move(arrived), *skip, &own, {from.round, from.info.id}});
  from.round += is_coordinated() ? 1 : 0;
}

void element_reader::ask_removal(held& lock, source& from) {
  const ds::maybe_remove_task wish{from.info.id, settings_.options.consumer, from.round};
  lock.unlock();
  const bool removed = here_->ask(wish, &stopping_);
  lock.lock();
  from.ended = from.ended || removed;
  arrived_.notify_all();
  report_soon();
}

} // namespace troupe::data

#include "net/reconnecting_link.hpp"

namespace troupe::net {

namespace {

/// Grows with each of this process's dials.
std::int64_t generation_in_era(std::int64_t era) {
  constexpr std::int64_t dials_in_an_era = std::int64_t{1} << 40U;
  static std::atomic<std::int64_t> dials = 0;
  return era * dials_in_an_era + ++dials;
}

} // namespace

void reconnecting_link::open(network& net, std::unique_ptr<stream> dialled, object_id peer,
                             failure_detector life, std::function<void(link_id)> opened,
                             std::optional<std::int64_t> era) {
  const std::lock_guard lock(mutex_);
  if (attempts_.is_stopped())
    return;
  const auto now = era ? generation_in_era(*era) : wall_clock_ns();
  const link_greeting own{peer, generation_ = std::max(generation_ + 1, now)};
  dialled->send(own);
  link_ = net.reserve_link();
  net.post([&net, link = *link_, own, life, opened = std::move(opened),
            connection = std::make_shared<std::unique_ptr<stream>>(std::move(dialled))] {
    net.adopt(link, std::move(*connection), own, life);
    opened(link);
  });
}

std::optional<link_id> reconnecting_link::current() const {
  const std::lock_guard lock(mutex_);
  return link_;
}

bool reconnecting_link::lost(link_id link) {
  const std::lock_guard lock(mutex_);
  if (link != link_)
    return false;
  link_.reset();
  changed_.notify_all();
  return true;
}

bool reconnecting_link::await_loss(instant deadline) {
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, deadline, [this] { return attempts_.is_stopped() || !link_; });
}

void reconnecting_link::stop() {
  const std::lock_guard lock(mutex_);
  attempts_.stop();
  changed_.notify_all();
}

} // namespace troupe::net

#include "net/reconnecting_link.hpp"

namespace troupe::net {

using namespace std::chrono_literals;

void reconnecting_link::keep(const std::function<bool()>& attempt,
                             const std::function<void(const std::exception&)>& failed) {
  constexpr auto shortest = 10ms;
  constexpr auto longest = 250ms;
  for (auto rest = 0ms; pause(rest);) {
    const auto began = steady_clock::now();
    try {
      if (!attempt())
        return;
    } catch (const std::exception& problem) {
      if (pause(0ms))
        failed(problem);
    }
    rest =
        steady_clock::now() - began > longest ? shortest : std::clamp(2 * rest, shortest, longest);
  }
}

void reconnecting_link::open(network& net, std::unique_ptr<stream> dialled, object_id peer,
                             failure_detector life, std::function<void(link_id)> opened) {
  const std::lock_guard lock(mutex_);
  if (stopped_)
    return;
  const link_greeting own{peer, generation_ = std::max(generation_ + 1, wall_clock_ns())};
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
  return changed_.wait_until(lock, deadline, [this] { return stopped_ || !link_; });
}

bool reconnecting_link::pause(std::chrono::milliseconds length) {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, length, [this] { return stopped_; });
}

void reconnecting_link::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
}

} // namespace troupe::net

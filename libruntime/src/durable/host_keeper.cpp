#include "durable/host_keeper.hpp"

namespace troupe::durable {

void host_keeper::start() {
  if (order_.run != 0)
    return;
  // Not a count, as a host that an earlier owner started may still be about.
  order_.run = random_id().low | 1U;
  started_ = node_.now;
  launcher_.start_host(order_);
}

void host_keeper::stop() {
  link_.reset();
  if (order_.run != 0 && !std::exchange(is_stopping_, true))
    launcher_.kill_host(order_.run);
}

void host_keeper::ready(link_id from) {
  if (is_stopping_)
    return;
  link_ = from;
  tell(protocol::host_group{order_.group, order_.origin, node_.node});
}

bool host_keeper::exited() {
  constexpr int most_false_starts = 8;
  link_.reset();
  order_.run = 0;
  is_stopping_ = false;
  if (++false_starts_ <= most_false_starts)
    return false;
  false_starts_ = 0;
  return true;
}

void host_keeper::tick() {
  if (!link_ && node_.now - started_ > 2 * limits::driver_silence)
    stop();
}

} // namespace troupe::durable

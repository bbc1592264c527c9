#include "dashboard/exchange.hpp"

#include <poll.h>

namespace troupe::dashboard {

using namespace std::chrono_literals;

bool exchange::await(short events, std::chrono::seconds allowed) const try {
  return stop_.wait(socket_.get(), events, opened_ + allowed);
} catch (const net::link_error&) {
  return false;
}

ssize_t exchange::read(char* into, size_t most) {
  if (taken_ == received_) {
    if (received_ == request_.size() || !await(POLLIN, 3s))
      return -1;
    const auto got =
        ::recv(socket(), request_.data() + received_, request_.size() - received_, MSG_DONTWAIT);
    if (got <= 0)
      return got;
    received_ += static_cast<std::size_t>(got);
  }
  const auto count = std::min(most, received_ - taken_);
  std::copy_n(request_.data() + std::exchange(taken_, taken_ + count), count, into);
  return static_cast<ssize_t>(count);
}

ssize_t exchange::write(const char* bytes, size_t size) {
  for (std::size_t sent = 0; sent < size;) {
    if (!await(POLLOUT, 5min))
      return -1;
    const auto more = ::send(socket(), bytes + sent, size - sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (more < 0 && errno != EAGAIN)
      return -1;
    sent += static_cast<std::size_t>(std::max<ssize_t>(more, 0));
  }
  return static_cast<ssize_t>(size);
}

} // namespace troupe::dashboard

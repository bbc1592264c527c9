#pragma once

#include <memory>
#include <utility>

#include <fcntl.h>
#include <sys/epoll.h>

#include "net/event_loop.hpp"
#include "net/network.hpp"

namespace troupe::net {

/// Calls back when a descriptor is ready, and makes that non-blocking. `owner` is whatever keeps
/// the descriptor open.
class socket_events final : public watch {
public:
  socket_events(event_loop& loop, int socket, std::shared_ptr<void> owner,
                event_loop::action readable, event_loop::action writable = nullptr)
      : loop_(loop), handler_(std::make_shared<event_loop::handler>(event_loop::handler{
                         socket, std::move(owner), std::move(readable), std::move(writable)})) {
    ::fcntl(socket, F_SETFL, ::fcntl(socket, F_GETFL) | O_NONBLOCK);
    want(EPOLLIN, true);
  }

  socket_events(const socket_events&) = delete;
  socket_events& operator=(const socket_events&) = delete;

  /// The loop may name the handler, or be in it, until its current round ends.
  ~socket_events() override {
    loop_.want(*handler_, 0);
    loop_.post([kept = std::move(handler_)] {});
  }

  int source() const override { return handler_->socket; }
  void pause(bool paused) override { want(EPOLLIN, !paused); }
  void want_writable(bool wanted) { want(EPOLLOUT, wanted); }

private:
  void want(std::uint32_t kind, bool wanted) {
    loop_.want(*handler_, wanted ? handler_->wanted | kind : handler_->wanted & ~kind);
  }

  event_loop& loop_;
  std::shared_ptr<event_loop::handler> handler_;
};

} // namespace troupe::net

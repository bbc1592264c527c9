/// Our descriptors in CAF's event loop. Includes CAF, and belongs to gateway_actor.cpp.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include <caf/io/network/default_multiplexer.hpp>
#include <caf/io/network/event_handler.hpp>

#include "net/network.hpp"

namespace troupe::net {

using event_loop = caf::io::network::default_multiplexer;

/// Calls back when a descriptor is ready. `owner` is whatever keeps the descriptor open.
class socket_events final : public watch {
public:
  socket_events(event_loop& loop, int socket, std::shared_ptr<void> owner,
                std::function<void()> readable, std::function<void()> writable = nullptr)
      : handler_(std::make_shared<handler>(loop, socket)) {
    handler_->owner = std::move(owner);
    handler_->readable = std::move(readable);
    handler_->writable = std::move(writable);
    want(operation::read, true);
  }

  socket_events(const socket_events&) = delete;
  socket_events& operator=(const socket_events&) = delete;

  /// The loop applies changes after its current round, and may still name the handler until then.
  ~socket_events() override {
    handler_->retired = true;
    want(operation::read, false);
    want(operation::write, false);
    handler_->backend().post([kept = handler_] {});
  }

  int source() const override { return handler_->fd(); }
  void pause(bool paused) override { want(operation::read, !paused); }
  void want_writable(bool wanted) { want(operation::write, wanted); }

private:
  using operation = caf::io::network::operation;

  struct handler final : caf::io::network::event_handler {
    using event_handler::event_handler;
    ~handler() override { fd_ = caf::io::network::invalid_native_socket; }

    void handle_event(operation ready) override {
      if (!retired)
        (ready == operation::write ? writable : readable)();
    }
    void removed_from_loop(operation) override {}
    void graceful_shutdown() override {}

    std::shared_ptr<void> owner;
    std::function<void()> readable;
    std::function<void()> writable;
    bool retired = false;
  };

  void want(operation kind, bool wanted) {
    if (wanted)
      handler_->backend().add(kind, handler_->fd(), handler_.get());
    else
      handler_->backend().del(kind, handler_->fd(), handler_.get());
  }

  std::shared_ptr<handler> handler_;
};

} // namespace troupe::net

/// Our streams under CAF's network protocol.
#pragma once

#include <functional>
#include <memory>
#include <shared_mutex>
#include <vector>

#include <caf/io/scribe.hpp>

#include "core/limits.hpp"
#include "net/caf_internals/backend.hpp"
#include "net/wire.hpp"
#include "observe/log.hpp"

namespace troupe::net {

/// CAF's handshake reads globals of its library, and a process may exit while a network runs. So
/// CAF is given bytes only under this, which is taken for good before those are destroyed.
inline std::shared_timed_mutex& exit_gate() {
  static auto* const only = new std::shared_timed_mutex;
  return *only;
}

/// Stands in for CAF's own scribes, whose TLS lets one bad client disconnect the others, and which
/// bound neither a message's size nor the bytes waiting for a stalled peer.
class stream_scribe final : public caf::io::scribe {
public:
  stream_scribe(caf_backend& backend, link_id link, std::shared_ptr<wire> carrier,
                std::function<void()> closed)
      : scribe(caf::io::connection_handle::from_int(static_cast<std::int64_t>(link))),
        backend_(backend), wire_(std::move(carrier)), closed_(std::move(closed)) {}

  void configure_read(caf::io::receive_policy::config policy) override {
    wanted_ = policy.second;
    add_to_loop();
  }

  /// When a link ends, CAF erases its peer's proxy, and posts a second erasure by id. That would
  /// kill the new proxy of a peer that is back by then, so a link is first read behind it.
  void add_to_loop() override {
    if (std::exchange(added_, true))
      return;
    backend_.loop.post([this, alive = caf::intrusive_ptr<stream_scribe>(this)] {
      wire_->open([this](std::string_view bytes) { return deliver(bytes); }, [this] { end(); });
    });
  }

  void remove_from_loop() override {
    if (wire_->close())
      closed_();
  }

  void flush() override { wire_->flush(); }
  void graceful_shutdown() override { detach(&backend_, false); }
  void ack_writes(bool) override {}
  std::vector<char>& wr_buf() override { return wire_->unsent(); }
  std::vector<char>& rd_buf() override { return message_; }
  std::string addr() const override { return {}; }
  std::uint16_t port() const override { return 0; }

private:
  void end() {
    const caf::intrusive_ptr<stream_scribe> alive(this);
    detach(&backend_, true);
  }

  std::size_t deliver(std::string_view bytes) {
    constexpr std::size_t kept_capacity = 4 * limits::mib;
    const caf::intrusive_ptr<stream_scribe> alive(this);
    const std::shared_lock before_exit(exit_gate());
    std::size_t used = 0;
    while (wire_->is_open() && bytes.size() - used >= wanted_) {
      message_.assign(bytes.data() + used, bytes.data() + used + wanted_);
      used += wanted_;
      consume(&backend_, nullptr, wanted_);
    }
    if (used == bytes.size() && message_.capacity() > kept_capacity)
      message_ = std::vector<char>();
    if (wire_->is_open() && wanted_ > limits::message_bytes) {
      observe::write_log(level::error, "closing a link that sent over 64 MiB in one message");
      end();
    }
    return used;
  }

  caf_backend& backend_;
  std::shared_ptr<wire> wire_;
  std::function<void()> closed_;
  std::vector<char> message_;
  std::size_t wanted_ = 0;
  bool added_ = false;
};

} // namespace troupe::net

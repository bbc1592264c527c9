/// Our streams under CAF's network protocol. Includes CAF, and belongs to gateway_actor.cpp.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <vector>

#include <caf/io/scribe.hpp>
#include <sys/socket.h>

#include "core/limits.hpp"
#include "net/socket_events.hpp"
#include "net/stream.hpp"
#include "observe/log.hpp"

namespace troupe::net {

/// Stands in for CAF's own scribes, whose TLS lets one bad client disconnect the others, and which
/// bound neither a message's size nor the bytes waiting for a stalled peer. It also writes at
/// once, and reads many messages in one call. Its connection handle is the link's id.
class stream_scribe final : public caf::io::scribe {
public:
  stream_scribe(event_loop& loop, link_id link, std::shared_ptr<stream> connected,
                std::function<void()> closed)
      : scribe(caf::io::connection_handle::from_int(static_cast<std::int64_t>(link))), loop_(loop),
        stream_(std::move(connected)), closed_(std::move(closed)) {}

  /// Whether any byte has arrived since the last call.
  bool take_heard() { return std::exchange(heard_, false); }

  /// Ends the link by way of the read side, so that it is safe to call from inside any actor.
  void hang_up() {
    hung_up_ = true;
    if (stream_)
      ::shutdown(stream_->socket(), SHUT_RDWR);
  }

  void configure_read(caf::io::receive_policy::config policy) override {
    wanted_ = policy.second;
    add_to_loop();
  }

  void flush() override {
    if (!events_ && !hung_up_)
      return;
    if (hung_up_) {
      unsent_.clear();
      sent_ = 0;
    } else if (!stalled_) {
      write_out();
    } else if (unsent_.size() - sent_ > most_unsent) {
      observe::write_log(level::error, "closing a link whose other end has left 1 GiB unread");
      hang_up();
    }
  }

  void add_to_loop() override {
    if (events_ || !stream_)
      return;
    events_ = std::make_unique<socket_events>(
        loop_, stream_->socket(), stream_, [this] { read_in(); }, [this] { write_out(); });
    flush();
  }

  void remove_from_loop() override {
    hang_up();
    events_.reset();
    if (std::exchange(stream_, nullptr))
      closed_();
  }

  void graceful_shutdown() override { detach(&loop_, false); }
  void ack_writes(bool) override {}
  std::vector<char>& wr_buf() override { return unsent_; }
  std::vector<char>& rd_buf() override { return message_; }
  std::string addr() const override { return {}; }
  std::uint16_t port() const override { return 0; }

private:
  static constexpr std::size_t most_unsent = limits::gib;
  /// At least a TLS record, so that OpenSSL never keeps bytes that the event loop cannot see.
  static constexpr std::size_t read_room = 64 * limits::kib;
  static constexpr std::size_t kept_capacity = 4 * limits::mib;
  /// Lets other links, and heartbeats, have their turn.
  static constexpr int reads_in_a_turn = 32;

  void write_out() {
    auto now = stream::state::open;
    while (sent_ < unsent_.size() && now == stream::state::open) {
      const auto step = stream_->write_some({unsent_.data() + sent_, unsent_.size() - sent_});
      sent_ += step.bytes;
      now = step.now;
    }
    if (now == stream::state::closed) {
      hang_up();
      sent_ = unsent_.size();
    }
    if (sent_ >= unsent_.size() / 2) {
      unsent_.erase(unsent_.begin(), unsent_.begin() + static_cast<std::ptrdiff_t>(sent_));
      sent_ = 0;
    }
    if (unsent_.empty() && unsent_.capacity() > kept_capacity)
      unsent_.shrink_to_fit();
    if (std::exchange(stalled_, !unsent_.empty()) != !unsent_.empty())
      events_->want_writable(stalled_);
  }

  void read_in() {
    const caf::intrusive_ptr<stream_scribe> alive(this);
    for (int turn = 0; turn < reads_in_a_turn && stream_; ++turn) {
      if (received_.size() < filled_ + read_room)
        received_.resize(std::max(filled_, wanted_) + read_room);
      const auto room = received_.size() - filled_;
      const auto step = stream_->read_some(received_.data() + filled_, room);
      if (step.now == stream::state::closed)
        return detach(&loop_, true);
      if (step.now != stream::state::open)
        return;
      const bool emptied = !stream_->secured() && step.bytes < room;
      heard_ = true;
      filled_ += step.bytes;
      deliver();
      if (emptied)
        return;
    }
  }

  void deliver() {
    std::size_t used = 0;
    while (stream_ && filled_ - used >= wanted_) {
      message_.assign(received_.data() + used, received_.data() + used + wanted_);
      used += wanted_;
      consume(&loop_, nullptr, wanted_);
    }
    filled_ -= used;
    if (used > 0)
      std::memmove(received_.data(), received_.data() + used, filled_);
    if (filled_ == 0 && received_.size() > kept_capacity) {
      received_ = std::vector<char>();
      message_ = std::vector<char>();
    }
    if (stream_ && wanted_ > limits::message_bytes) {
      observe::write_log(level::error, "closing a link that sent over 64 MiB in one message");
      detach(&loop_, true);
    }
  }

  event_loop& loop_;
  std::shared_ptr<stream> stream_;
  std::function<void()> closed_;
  std::unique_ptr<socket_events> events_;
  std::vector<char> unsent_;
  std::size_t sent_ = 0;
  std::vector<char> received_;
  std::size_t filled_ = 0;
  std::vector<char> message_;
  std::size_t wanted_ = 0;
  bool stalled_ = false;
  bool heard_ = false;
  bool hung_up_ = false;
};

} // namespace troupe::net

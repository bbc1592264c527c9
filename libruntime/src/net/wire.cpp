#include "net/wire.hpp"

#include <algorithm>
#include <cstring>

#include <sys/socket.h>

#include "core/limits.hpp"
#include "observe/log.hpp"

namespace troupe::net {
namespace {

constexpr std::size_t most_unsent = limits::gib;
/// At least a TLS record, so that OpenSSL never keeps bytes that the event loop cannot see.
constexpr std::size_t read_room = 64 * limits::kib;
constexpr std::size_t kept_capacity = 4 * limits::mib;
/// Lets other links, and heartbeats, have their turn.
constexpr int reads_in_a_turn = 32;

} // namespace

void wire::open(reader arrived, std::function<void()> ended) {
  if (events_ || !stream_)
    return;
  arrived_ = std::move(arrived);
  ended_ = std::move(ended);
  events_ = std::make_unique<socket_events>(
      loop_, stream_->socket(), stream_, [this] { read_in(); }, [this] { write_out(); });
  flush();
}

bool wire::close() {
  hang_up();
  events_.reset();
  return std::exchange(stream_, nullptr) != nullptr;
}

void wire::hang_up() {
  hung_up_ = true;
  if (stream_)
    ::shutdown(stream_->socket(), SHUT_RDWR);
}

void wire::flush() {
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

void wire::write_out() {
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

void wire::read_in() {
  const auto alive = shared_from_this();
  for (int turn = 0; turn < reads_in_a_turn && stream_; ++turn) {
    if (received_.size() < filled_ + read_room)
      received_.resize(filled_ + std::clamp(filled_, read_room, limits::mib));
    const auto room = received_.size() - filled_;
    const auto step = stream_->read_some(received_.data() + filled_, room);
    if (step.now == stream::state::closed)
      return ended_();
    if (step.now != stream::state::open)
      return;
    const bool emptied = !stream_->secured() && step.bytes < room;
    heard_ = true;
    filled_ += step.bytes;
    if (const auto used = arrived_({received_.data(), filled_}); used > 0)
      std::memmove(received_.data(), received_.data() + used, filled_ -= used);
    if (filled_ == 0 && received_.size() > kept_capacity)
      received_ = std::vector<char>();
    if (emptied)
      return;
  }
}

} // namespace troupe::net

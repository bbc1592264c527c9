#include "gang/inlet.hpp"

#include <cstring>

#include "net/descriptor_passing.hpp"

namespace troupe::gangs {
namespace {

constexpr std::uint64_t most_queued = 64 * limits::mib;

std::uint64_t weight_of(const message& each) { return sizeof each + each.bytes.size(); }

} // namespace

bool inlet::full() const { return is_limited && queued_bytes_ >= most_queued; }

bool inlet::prepare_to_sleep(pollfd& watched, bool even_if_full) {
  const bool listens = even_if_full || !full();
  watched = {link_ && listens ? link_->socket() : -1, POLLIN, 0};
  if (!ring_ || !listens)
    return true;
  ring_->set_reader_asleep(true);
  return !ring_->has_piece();
}

void inlet::wake_up(bool was_called) {
  if (ring_)
    ring_->set_reader_asleep(false);
  if (was_called && awaits_ring_)
    accept_ring();
  else if (was_called && ring_ && !answer_calls(*link_))
    close();
  if (was_called || ring_)
    read();
}

void inlet::accept_ring() try {
  awaits_ring_ = false;
  if (const auto file = net::receive_descriptor(link_->socket()))
    ring_.reset(new ring(file.get()));
} catch (const net::link_error&) {
  close();
}

void inlet::close() {
  link_.reset();
  closed_ = true;
}

void inlet::read(std::optional<call> wanted) {
  if (!awaits_ring_)
    ring_ ? read_ring(wanted) : read_socket(wanted);
}

void inlet::read_ring(std::optional<call> wanted) {
  while (ring_->has_piece() && wants_more(wanted)) {
    absorb(ring_->piece());
    ring_->pop();
    if (ring_->must_wake_writer() && link_)
      link_->write_some(".");
  }
}

void inlet::read_socket(std::optional<call> wanted) {
  std::array<char, 64 * limits::kib> buffer; // Not cleared, as this is hot.
  while (link_ && wants_more(wanted)) {
    const auto [count, now] = link_->read_some(buffer.data(), buffer.size());
    if (now == net::stream::state::closed)
      close();
    if (now != net::stream::state::open)
      return;
    absorb({buffer.data(), count});
    // TLS gives a record at a time, and may hold more than its socket shows.
    if (count < buffer.size() && !link_->secured())
      return;
  }
}

void inlet::absorb(std::string_view bytes) {
  bytes_read_ += bytes.size();
  const auto fill = [&](std::string& part, std::uint64_t size) {
    const auto piece = bytes.substr(0, size - part.size());
    part += piece;
    bytes.remove_prefix(piece.size());
    return part.size() == size;
  };
  for (message_header header{}; fill(header_, sizeof header); header_.clear()) {
    std::memcpy(&header, header_.data(), sizeof header);
    body_.reserve(header.size);
    if (!fill(body_, header.size))
      return;
    if (header.about.of == call::hello)
      sender_ = header.about.root;
    else
      add({header.about, std::exchange(body_, {})});
  }
}

void inlet::add(message whole) {
  ++messages_;
  queued_bytes_ += weight_of(whole);
  queue_of(whole.about.of).push_back(std::move(whole));
}

std::optional<message> inlet::take(call wanted) {
  auto& queue = queue_of(wanted);
  if (queue.empty())
    return std::nullopt;
  auto next = std::move(queue.front());
  queue.pop_front();
  queued_bytes_ -= weight_of(next);
  return next;
}

} // namespace troupe::gangs

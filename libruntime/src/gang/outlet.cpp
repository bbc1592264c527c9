#include "gang/outlet.hpp"

#include "net/descriptor_passing.hpp"

namespace troupe::gangs {

using state = net::stream::state;

bool answer_calls(net::stream& link) {
  std::array<char, 64> calls{};
  return link.read_some(calls.data(), calls.size()).now != state::closed;
}

outlet::outlet(std::unique_ptr<net::stream> link) : link_(std::move(link)) {
  if (link_->secured())
    return;
  descriptor file;
  try {
    file = ring::make_file();
    ring_ = std::make_unique<ring>(file.get());
  } catch (const error&) {
    file = {}; // As under a small `ulimit -f`. The bytes then go by the socket.
  }
  if (!net::send_descriptor(link_->socket(), file.get()))
    ring_.reset();
}

net::stream::progress outlet::write_some(std::string_view bytes) {
  if (!ring_)
    return link_->write_some(bytes);
  // A reader that was killed, or never took the ring, has left no mark in it.
  if (const auto now = steady_clock::now(); now >= next_look_) {
    next_look_ = now + std::chrono::milliseconds(1);
    closed_ = closed_ || !answer_calls(*link_);
  }
  if (closed_ || ring_->reader_has_left())
    return {0, state::closed};
  const auto count = ring_->write(bytes);
  if (count > 0 && ring_->must_wake_reader())
    closed_ = link_->write_some(".").now == state::closed;
  return {count, count > 0 ? state::open : state::wants_write};
}

bool outlet::prepare_to_sleep(pollfd& watched) {
  watched = {link_->socket(), static_cast<short>(ring_ ? POLLIN : POLLOUT), 0};
  if (ring_)
    ring_->set_writer_asleep(true);
  return !ring_ || !ring_->has_room();
}

void outlet::wake_up(bool was_called) {
  if (!ring_)
    return;
  ring_->set_writer_asleep(false);
  closed_ = closed_ || (was_called && !answer_calls(*link_));
}

} // namespace troupe::gangs

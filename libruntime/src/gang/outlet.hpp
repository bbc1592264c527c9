#pragma once

#include <memory>

#include <poll.h>

#include "core/time.hpp"
#include "gang/ring.hpp"
#include "net/stream.hpp"

namespace troupe::gangs {

/// The sending end of a link to one rank. Within a node the bytes go through a ring, and the socket
/// only wakes a sleeper, and shows that it has died.
class outlet {
public:
  /// Throws `link_error`.
  explicit outlet(std::unique_ptr<net::stream> link);

  std::uint64_t messages = 0;

  bool has_ring() const { return ring_ != nullptr; }
  bool ring_has_room() { return ring_->has_room(); }
  /// Does not wait.
  net::stream::progress write_some(std::string_view bytes);

  /// What to poll for more room. False if there is some already.
  bool prepare_to_sleep(pollfd& watched);
  void wake_up(bool was_called);

private:
  std::unique_ptr<net::stream> link_;
  std::unique_ptr<ring> ring_;
  bool closed_ = false;
  instant next_look_{};
};

/// Reads the bytes that have woken one end of a ring. False if the other end has closed the socket.
bool answer_calls(net::stream& link);

} // namespace troupe::gangs

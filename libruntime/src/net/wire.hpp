#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "net/socket_events.hpp"
#include "net/stream.hpp"

namespace troupe::net {

/// A stream in the event loop, with a buffer each way. It writes at once, reads many messages in
/// one call, and bounds the bytes that wait for a stalled peer. Only on the network's thread.
class wire : public std::enable_shared_from_this<wire> {
public:
  /// Gets all that has arrived, and says how much of it was whole messages.
  using reader = std::function<std::size_t(std::string_view)>;

  wire(event_loop& loop, std::shared_ptr<stream> connected)
      : loop_(loop), stream_(std::move(connected)) {}

  /// Nothing moves before this. Only the first call counts. `ended` must lead to `close`.
  void open(reader arrived, std::function<void()> ended);
  /// False if it was closed already.
  bool close();
  bool is_open() const { return stream_ != nullptr; }

  /// Ends the link by way of the read side, so that it is safe to call from inside any actor.
  void hang_up();

  /// Append to it, and then `flush`.
  std::vector<char>& unsent() { return unsent_; }
  void flush();

  /// Whether any byte has arrived since the last call.
  bool take_heard() { return std::exchange(heard_, false); }

private:
  void write_out();
  void read_in();

  event_loop& loop_;
  std::shared_ptr<stream> stream_;
  reader arrived_;
  std::function<void()> ended_;
  std::unique_ptr<socket_events> events_;
  std::vector<char> unsent_;
  std::size_t sent_ = 0;
  std::vector<char> received_;
  std::size_t filled_ = 0;
  bool stalled_ = false;
  bool heard_ = false;
  bool hung_up_ = false;
};

} // namespace troupe::net

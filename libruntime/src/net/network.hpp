#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "core/descriptor.hpp"
#include "core/ids.hpp"
#include "net/pulse.hpp"
#include "net/stream.hpp"
#include "protocol/batch.hpp"

namespace troupe::net {

/// Calls back on the network's thread while a descriptor is readable. Make, use and destroy it on
/// that thread; its own callback may destroy it.
class watch {
public:
  virtual ~watch() = default;
  virtual int source() const = 0;
  virtual void pause(bool paused) = 0;
};

/// A process's actor system and its links to other processes.
///
/// All of the runtime's actors are brokers, which share the one `event_loop` that does the I/O, so
/// a message between them wakes nobody. None of them may block. Thread-safe.
class network {
public:
  struct system;

  network();
  network(const network&) = delete;
  network& operator=(const network&) = delete;
  ~network();

  /// Closes every link, and ends every service. Later messages are dropped.
  void stop();

  /// Hands a connected, authenticated stream to CAF. Of a link's two ends, exactly one has
  /// `dialled`. `life` says when this end sends heartbeats, and after what silence it closes the
  /// link. The link can be sent to at once.
  void adopt(link_id link, std::unique_ptr<stream> connected, bool dialled, pulse life = {});

  /// The same for the socket between a node and its worker, which brings only one channel.
  template <class Incoming> void adopt_local(link_id link, descriptor socket);

  /// An id for `adopt`, given first so that the caller can be ready for whatever the link brings.
  link_id reserve_link();

  /// What has arrived already is still delivered, and then every service gets `link_lost`.
  void close(link_id link);

  /// Sends to the service for `Channel` at the link's other end. A closed link drops the batch.
  template <class Channel> void send(link_id link, protocol::batch<Channel> records);

  template <class Channel> void send(link_id link, protocol::outbox<Channel>& pending) {
    pending.drain([&](protocol::batch<Channel> piece) { send(link, std::move(piece)); });
  }

  template <class Channel, class Record> void send_one(link_id link, const Record& record) {
    protocol::outbox<Channel> one;
    one.add(record);
    send(link, one);
  }

  /// Runs `action` later, on the network's thread.
  void post(std::function<void()> action);

  // As those of `event_loop`.
  void post_and_serve(std::function<void()> action);
  void serve_until(const std::function<bool()>& done);
  void run_on_own_thread(std::function<void()> action);

  /// Only on the network's thread.
  std::unique_ptr<watch> watch_readable(descriptor source, std::function<void()> readable);

  /// For the files that include CAF.
  system& actors() { return *system_; }

private:
  std::unique_ptr<system> system_;
};

/// Calls back at a steady rate. Make, use and destroy it on the network's thread.
class timer {
public:
  timer(network& owner, std::function<void()> fired);

  /// Zero stops it. Setting the current period again changes nothing.
  void set_period(std::chrono::milliseconds period);

private:
  std::unique_ptr<watch> watch_;
  std::chrono::milliseconds period_{};
};

} // namespace troupe::net

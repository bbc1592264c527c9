/// Authenticated, encrypted TCP. No byte from a stranger gets past this file.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "config/address.hpp"
#include "core/thread_pool.hpp"
#include "net/stream.hpp"

namespace troupe::net {

/// What a connection to a node is for.
enum class purpose : std::uint8_t {
  /// Actors' messages, from another node or from a driver.
  node_link,
  driver_link,
  /// The caller pulls objects.
  pull,
  /// The caller is a driver, and the node pulls objects from it.
  offer,
  executable,
  /// One of `node::calls`.
  call,
  /// From one rank of a gang to another.
  rank,
  /// From a reader to a data worker.
  elements,
  /// A driver sends the head its job's history.
  history,
  /// The caller reads histories from the head.
  history_reader,
  /// As `driver_link`, from a host of durable actors, for which nobody waits in a debugger.
  host_link,
  /// Any number of `node::job_calls`.
  jobs,
};

/// The first words of each end. Every release must be able to read them, to name a mismatch.
struct greeting {
  std::uint32_t version;
  purpose why;
  std::string release;
};

/// The other end speaks another version of the protocol.
class other_release : public link_error {
public:
  using link_error::link_error;
};

/// Such as "0.1.0".
const char* release();

/// Makes connections to a cluster's nodes. Thread-safe.
class dialler {
public:
  explicit dialler(std::string_view secret) : keys_(secret) {}

  /// Throws `link_error` within a few seconds.
  std::unique_ptr<stream> dial(const config::address& where, purpose why) const;

  const credentials& keys() const { return keys_; }
  /// Shared by every stream made here or by a listener.
  const std::shared_ptr<const interrupter>& stop() const { return stop_; }

private:
  credentials keys_;
  std::shared_ptr<const interrupter> stop_ = std::make_shared<interrupter>();
};

/// A plain connection. Throws `link_error` within a few seconds.
descriptor connect_to(const config::address& where, const interrupter& stop);

/// Binds and listens, on every address if the host is empty. Throws `error`, naming the address and
/// the cause.
descriptor listen_on(const config::address& where);

/// This end of a socket, in numbers.
config::address local_address(int socket);

/// Whether this host has that address.
bool is_local(const config::address& where);

/// Accepts connections, and hands on those that prove the secret.
class listener {
public:
  /// Runs on a thread of the connection's own, and may block or throw.
  using handler = std::function<void(purpose, std::unique_ptr<stream>)>;

  listener(descriptor socket, const dialler& secrets, handler serve);
  /// Fires the dialler's interrupter, and waits for the handlers.
  ~listener();

private:
  void accept_all();
  void admit(int socket);
  void mark_settled(int socket);
  void report_refusal(const std::string& cause);

  descriptor socket_;
  const dialler& secrets_;
  handler serve_;
  std::mutex mutex_;
  /// The sockets that have not proved the secret yet, oldest first.
  std::deque<int> unproven_;
  instant last_report_{};
  thread_pool threads_;
};

} // namespace troupe::net

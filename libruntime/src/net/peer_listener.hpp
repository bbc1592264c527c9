/// Sockets by which workers reach each other, without a node between them.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "net/tcp.hpp"

namespace troupe::net {

/// A Unix socket in the abstract namespace, so that no file can be left behind. Throws `error`.
descriptor listen_locally(const std::string& name);
/// Accepts the callers that are waiting, and belong to this process's user. Throws `error`.
std::vector<descriptor> accept_locally(int listening);
/// Throws `link_error`.
std::unique_ptr<stream> dial_locally(const std::string& name,
                                     std::shared_ptr<const interrupter> stop = nullptr);

/// Hands on the callers of such a socket, one at a time, on a thread of its own.
class local_listener {
public:
  /// What it throws is dropped. Its stream is interrupted when the listener ends.
  using handler = std::function<void(std::unique_ptr<stream>)>;

  /// Throws `error`.
  local_listener(const std::string& name, handler serve);
  ~local_listener();

private:
  void accept_all();

  descriptor socket_;
  handler serve_;
  std::shared_ptr<const interrupter> stop_ = std::make_shared<interrupter>();
  thread_pool thread_;
};

/// Both take a listener's `address`, and throw `link_error`.
std::unique_ptr<stream> dial_peer_locally(const std::string& address,
                                          std::shared_ptr<const interrupter> stop = nullptr);
std::unique_ptr<stream> dial_peer(const dialler& secrets, const std::string& host,
                                  const std::string& address, purpose why);

/// Where others reach this process. Within a host that is by a Unix socket, between processes of
/// one user. Between hosts it is by TLS.
class peer_listener {
public:
  /// It opens a port only if it has `secrets`, which must outlive it. Throws `error`.
  peer_listener(const std::string& host, const dialler* secrets);

  const std::string& address() const { return address_; }

  /// One of these is readable when there is something to `accept`.
  std::array<int, 2> descriptors() const { return {local_.get(), wakeup_.get()}; }
  /// Local callers' streams get `stop`.
  std::vector<std::unique_ptr<stream>>
  accept(const std::shared_ptr<const interrupter>& stop = nullptr);

private:
  std::string address_;
  descriptor local_;
  descriptor wakeup_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<stream>> admitted_;
  std::optional<listener> listener_;
};

} // namespace troupe::net

#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <troupe/gang_types.hpp>

#include "net/tcp.hpp"

namespace troupe::gangs {

/// How a rank reaches others, and is reached. Within a node that is by a Unix socket, between
/// processes of one user. Between nodes it is by TLS, under the gang's own secret, so only a gang
/// on several nodes opens ports.
class door {
public:
  /// Throws `error`.
  door(const peer& self, bool spans_nodes, const std::string& secret);
  door(const door&) = delete;
  door& operator=(const door&) = delete;

  /// For others' `dial`.
  const std::string& address() const { return address_; }
  /// Throws `net::link_error`.
  std::unique_ptr<net::stream> dial(const peer& other, const std::string& address) const;

  /// One of these is readable when there is something to `accept`.
  std::array<int, 2> bells() const { return {local_.get(), bell_.get()}; }
  std::vector<std::unique_ptr<net::stream>> accept();

private:
  std::string node_;
  std::string address_;
  descriptor local_;
  descriptor bell_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<net::stream>> admitted_;
  std::optional<net::dialler> dialler_;
  std::optional<net::listener> listener_;
};

} // namespace troupe::gangs

#pragma once

#include <array>
#include <memory>

#include <sys/socket.h>

#include "net/stream.hpp"
#include "support/checks.hpp"

namespace test {

/// The two ends of a stream, with no encryption.
inline std::array<std::unique_ptr<troupe::net::stream>, 2> connected_pair() {
  std::array<int, 2> ends{};
  BOOST_REQUIRE_EQUAL(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
  const auto never = std::make_shared<troupe::net::interrupter>();
  return {std::make_unique<troupe::net::stream>(troupe::descriptor(ends[0]), never),
          std::make_unique<troupe::net::stream>(troupe::descriptor(ends[1]), never)};
}

} // namespace test

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::config {

struct address {
  std::string host;
  std::uint16_t port = 0;
};

/// Reads "host:port", or "[host]:port" for IPv6.
std::optional<address> parse_address(std::string_view text);

std::string to_string(const address& where);
/// The same, for one or more with commas between them.
std::optional<std::vector<address>> parse_addresses(std::string_view text);
std::string to_string(const std::vector<address>& all);

/// Whether it is "localhost", or a loopback address in numbers.
bool is_loopback(const std::string& host);

/// Where processes of the same host reach a socket that is bound there.
address nearby(address bound);

} // namespace troupe::config

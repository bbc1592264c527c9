#include "config/address.hpp"

#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>

#include <algorithm>
#include <cctype>

#include <arpa/inet.h>
#include <fmt/core.h>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace troupe::config {

std::optional<address> parse_address(std::string_view text) {
  const auto colon = text.rfind(':');
  if (colon == std::string_view::npos)
    return std::nullopt;
  auto host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed)
    host = host.substr(1, host.size() - 2);
  const std::string_view marks =
      bracketed && host.find(':') != std::string_view::npos ? ".-_:%" : ".-_";
  const bool plain = std::all_of(host.begin(), host.end(), [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           marks.find(letter) != std::string_view::npos;
  });
  const auto port = parse_count(text.substr(colon + 1), UINT16_MAX);
  if (host.empty() || host.size() > limits::name_bytes || !plain || !port || *port == 0)
    return std::nullopt;
  return address{std::string(host), static_cast<std::uint16_t>(*port)};
}

std::optional<std::vector<address>> parse_addresses(std::string_view text) {
  std::vector<std::string> words;
  boost::split(words, text, boost::is_any_of(","));
  std::vector<address> all;
  for (const auto& each : words) {
    const auto one = parse_address(boost::trim_copy(each));
    if (!one)
      return std::nullopt;
    all.push_back(*one);
  }
  return all;
}

std::string to_string(const std::vector<address>& all) {
  std::string text;
  for (const auto& each : all)
    text += (text.empty() ? "" : ",") + to_string(each);
  return text;
}

bool is_loopback(const std::string& host) {
  in_addr unused{};
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && ::inet_pton(AF_INET, host.c_str(), &unused) == 1);
}

address nearby(address bound) {
  if (bound.host == "0.0.0.0" || bound.host == "::")
    bound.host = "127.0.0.1";
  return bound;
}

std::string to_string(const address& where) {
  return where.host.find(':') == std::string::npos ? fmt::format("{}:{}", where.host, where.port)
                                                   : fmt::format("[{}]:{}", where.host, where.port);
}

} // namespace troupe::config

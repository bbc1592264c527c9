#include "dashboard/exchange.hpp"

#include <charconv>
#include <sstream>

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

// Under names of Troupe's own, as a program may have another version of them.
#define asio troupe_asio
#define beast troupe_beast
#define system troupe_system
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>

namespace troupe::dashboard {
namespace {

namespace http = boost::beast::http;
using namespace std::chrono_literals;

/// Browsers send the cookies of every port of a host.
constexpr std::uint32_t request_bytes = 64 * limits::kib;

std::string value_in(const std::map<std::string, std::string>& all, const std::string& name) {
  const auto found = all.find(name);
  return found != all.end() ? found->second : "";
}

/// A part of a query, without its escapes.
std::string unescaped(std::string_view text) {
  std::string plain;
  for (const char *next = text.begin(), *end = text.end(); next != end; ++next) {
    if (unsigned char byte = 0; *next == '%' && end - next > 2 &&
                                std::from_chars(next + 1, next + 3, byte, 16).ptr == next + 3) {
      plain += static_cast<char>(byte);
      next += 2;
    } else {
      plain += *next == '+' ? ' ' : *next;
    }
  }
  return plain;
}

request request_in(const http::request_header<>& parsed) {
  request made{parsed.method_string(), {}, {}, {}};
  std::istringstream target(parsed.target());
  std::getline(target, made.path, '?');
  for (std::string pair; std::getline(target, pair, '&');)
    if (const auto sign = pair.find('='); sign != std::string::npos)
      made.parameters.emplace(unescaped(pair.substr(0, sign)), unescaped(pair.substr(sign + 1)));
  for (const auto& each : parsed)
    made.headers.emplace(
        boost::to_lower_copy(std::string(each.name_string()), std::locale::classic()),
        each.value());
  return made;
}

/// Nothing if it is malformed or too long. Throws `link_error` if it does not come.
std::optional<request> read_request(int socket, const net::interrupter& stop) {
  const auto deadline = steady_clock::now() + 3s;
  http::request_parser<http::empty_body> parser;
  parser.header_limit(request_bytes);
  std::string bytes(request_bytes, '\0');
  for (std::size_t received = 0; received < bytes.size();) {
    const auto got = stop.wait(socket, POLLIN, deadline)
                         ? ::recv(socket, &bytes[received], bytes.size() - received, MSG_DONTWAIT)
                         : 0;
    if (got <= 0)
      throw net::link_error("no request came");
    received += static_cast<std::size_t>(got);
    boost::system::error_code problem;
    parser.put(boost::asio::const_buffer(bytes.data(), received), problem);
    if (!problem)
      return request_in(parser.get());
    if (problem != http::error::need_more)
      break;
  }
  return std::nullopt;
}

void write_all(int socket, const net::interrupter& stop, std::string_view bytes, instant deadline) {
  while (!bytes.empty() && stop.wait(socket, POLLOUT, deadline)) {
    const auto sent = ::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
      return;
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(sent, 0)));
  }
}

} // namespace

std::string request::parameter(const std::string& name) const { return value_in(parameters, name); }
std::string request::header(const std::string& name) const { return value_in(headers, name); }

void exchange(int socket, const net::interrupter& stop,
              const std::function<reply(const request&)>& answer) try {
  const auto asked = read_request(socket, stop);
  auto made = asked ? answer(*asked) : reply{400, "text/plain", "that is no HTTP request\n"};
  made.headers.insert({{"Content-Type", made.type},
                       {"Content-Length", std::to_string(made.body.size())},
                       {"Connection", "close"}});
  auto head = fmt::format("HTTP/1.1 {} {}\r\n", made.status,
                          std::string(http::obsolete_reason(http::int_to_status(made.status))));
  for (const auto& [name, value] : made.headers)
    head += fmt::format("{}: {}\r\n", name, value);
  const auto deadline = steady_clock::now() + 5min;
  write_all(socket, stop, head + "\r\n", deadline);
  if (!asked || asked->method != "HEAD")
    write_all(socket, stop, made.body, deadline);
} catch (const net::link_error&) {
  return; // The client is silent, or the dashboard is closing.
}

} // namespace troupe::dashboard

#include "http.hpp"

#include <sstream>
#include <thread>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>

namespace web {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;

constexpr unsigned version = 11;

tcp::endpoint endpoint_of(const std::string& address) {
  const auto colon = address.find(':');
  if (colon == std::string::npos)
    throw std::invalid_argument(address + " is no address such as 127.0.0.1:8000");
  return {asio::ip::make_address(address.substr(0, colon)),
          static_cast<std::uint16_t>(std::stoi(address.substr(colon + 1)))};
}

void converse(tcp::socket peer, const handler& answer) try {
  boost::beast::flat_buffer buffer;
  http::request<http::string_body> asked;
  http::read(peer, buffer, asked);
  std::vector<std::string> words{asked.method_string()};
  std::istringstream path(asked.target().substr(1));
  for (std::string part; std::getline(path, part, '/');)
    words.push_back(part);
  const auto given = answer(words);
  // The body ends with the connection.
  http::response<http::string_body> sent(http::status{given.status}, version, given.body);
  sent.set(http::field::content_type, "text/plain; charset=utf-8");
  sent.keep_alive(false);
  if (!given.more)
    sent.prepare_payload();
  http::write(peer, sent);
  while (const auto part = given.more ? given.more() : std::nullopt)
    asio::write(peer, asio::buffer(*part));
} catch (const std::exception&) {
  // Its client sees the connection close.
}

} // namespace

void serve(const std::string& address, const handler& answer) {
  asio::io_context loop;
  for (tcp::acceptor listener(loop, endpoint_of(address));;)
    std::thread(converse, listener.accept(), answer).detach();
}

std::string post(const std::string& address, const std::string& path) {
  asio::io_context loop;
  tcp::socket server(loop);
  server.connect(endpoint_of(address));
  http::write(server, http::request<http::string_body>(http::verb::post, path, version));
  boost::beast::flat_buffer buffer;
  http::response<http::string_body> answer;
  http::read(server, buffer, answer);
  return answer.body();
}

} // namespace web

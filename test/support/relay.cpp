#include "support/relay.hpp"

#include <array>
#include <vector>

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include "net/tcp.hpp"

namespace test {

using troupe::descriptor;

descriptor connect_to(const std::string& text) {
  const auto where = troupe::config::parse_address(text).value();
  const sockaddr_in address{AF_INET, htons(where.port), {::inet_addr(where.host.c_str())}, {}};
  descriptor made(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const bool connected =
      ::connect(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return connected ? std::move(made) : descriptor();
}

namespace {

bool pass(int from, int to) {
  std::array<char, 1 << 16> bytes{};
  const auto size = ::recv(from, bytes.data(), bytes.size(), 0);
  return size > 0 && ::send(to, bytes.data(), static_cast<std::size_t>(size), MSG_NOSIGNAL) == size;
}

} // namespace

relay::relay(const std::string& from, const std::string& to)
    : listener_(troupe::net::listen_on(troupe::config::parse_address(from).value())),
      thread_([this, to] { run(to); }) {}

relay::~relay() {
  stopping_ = true;
  thread_.join();
}

void relay::run(const std::string& to) {
  // The two ends of each connection lie side by side.
  std::vector<descriptor> ends;
  while (!stopping_) {
    std::vector<pollfd> watched(ends.size() + 1, {listener_.get(), POLLIN, 0});
    for (std::size_t i = 0; i < ends.size(); ++i)
      watched[i].fd = ends[i].get();
    if (::poll(watched.data(), cut_ ? 0 : watched.size(), 10) <= 0 || cut_)
      continue;
    for (std::size_t i = 0; i + 1 < watched.size(); ++i)
      if (watched[i].revents != 0 && ends[i] && !pass(ends[i].get(), ends[i ^ 1U].get()))
        ends[i] = {}, ends[i ^ 1U] = {};
    if (watched.back().revents == 0)
      continue;
    descriptor caller(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (auto callee = connect_to(to); caller && callee) {
      ends.push_back(std::move(caller));
      ends.push_back(std::move(callee));
    }
  }
}

} // namespace test

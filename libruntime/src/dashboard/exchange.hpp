#pragma once

#include <httplib.h>

#include "net/stream.hpp"

namespace troupe::dashboard {

/// One request and its reply. httplib's own stream times only each read, so a slow client could
/// keep a thread, and the process, for as long as it liked.
class exchange final : public httplib::Stream {
public:
  /// Reads and writes fail once `stop` has fired.
  exchange(descriptor socket, const net::interrupter& stop)
      : socket_(std::move(socket)), stop_(stop) {}

  ssize_t read(char* into, size_t most) override;
  ssize_t write(const char* bytes, size_t size) override;

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  socket_t socket() const override { return socket_.get(); }

private:
  bool await(short events, std::chrono::seconds allowed) const;

  descriptor socket_;
  const net::interrupter& stop_;
  instant opened_ = steady_clock::now();
  /// All that may be read. Browsers send the cookies of every port of a host.
  std::array<char, 64 * limits::kib> request_{};
  std::size_t received_ = 0;
  std::size_t taken_ = 0;
};

} // namespace troupe::dashboard

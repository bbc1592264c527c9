#pragma once

#include "support/test_cluster.hpp"

namespace test {

/// A real PostgreSQL server on loopback.
class postgres {
public:
  static constexpr const char* password = "sesame";

  postgres() { start(); }
  postgres(const postgres&) = delete;
  postgres& operator=(const postgres&) = delete;
  ~postgres() { crash(); }

  static std::string url_at(const std::string& address) {
    return "postgresql://troupe:sesame@" + address + "/postgres";
  }
  const std::string& address() const { return address_; }
  std::string url() const { return url_at(address_); }

  void start() {
    const auto colon = address_.find(':');
    const std::string script = SOURCES "/test/support/postgres";
    const std::string build = PROGRAMS "/..";
    server_.emplace(std::vector<std::string>{
        script, build, files_ / "data", address_.substr(0, colon), address_.substr(colon + 1)});
    BOOST_REQUIRE_MESSAGE(
        eventually([&] { return server_->err().find("ready to accept") != std::string::npos; }),
        server_->err());
  }

  /// It saves nothing, and recovers from its log at its next start.
  void crash() {
    if (!server_)
      return;
    server_->signal(SIGQUIT);
    server_->wait();
    server_.reset();
  }

private:
  folder files_;
  std::string address_ = unused_address();
  std::optional<process> server_;
};

} // namespace test

#pragma once

#include <functional>
#include <map>
#include <string>

#include "net/stream.hpp"

namespace troupe::dashboard {

struct request {
  std::string method;
  std::string path;
  std::map<std::string, std::string> parameters;
  /// By their names in lower case.
  std::map<std::string, std::string> headers;

  // These are empty if there is none.
  std::string parameter(const std::string& name) const;
  std::string header(const std::string& name) const;
};

struct reply {
  unsigned status;
  std::string type;
  std::string body;
  std::map<std::string, std::string> headers{};
};

/// Reads one HTTP request, and writes its reply. Each has a deadline, so that a slow client cannot
/// keep a thread, or the process, and both end once `stop` has fired.
void exchange(int socket, const net::interrupter& stop,
              const std::function<reply(const request&)>& answer);

} // namespace troupe::dashboard

/// As much of HTTP as the example needs.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace web {

struct reply {
  unsigned status = 200;
  std::string body{};
  /// If set, it gives the rest of the body in parts, and then nothing.
  std::function<std::optional<std::string>()> more{};
};

/// Takes the method, and then the parts of the path.
using handler = std::function<reply(const std::vector<std::string>& words)>;

/// Serves at an IPv4 address such as "127.0.0.1:8000", with a thread for each connection.
[[noreturn]] void serve(const std::string& address, const handler& answer);

/// Gives the reply's body, or throws.
std::string post(const std::string& address, const std::string& path);

} // namespace web

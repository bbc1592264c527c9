#pragma once

#include <sys/stat.h>

#include "support/process.hpp"

namespace test {

/// Switches the troubles of trouble.cpp, for the processes that have its `environment`.
class trouble {
public:
  /// A node is spared for this long after its start.
  static constexpr std::chrono::seconds grace{2};

  variables environment() const {
    return {{"LD_PRELOAD", PROGRAMS "/libtest_trouble.so"}, {"TROUBLE", files_.path()}};
  }

  /// "threads", "descriptors", "sockets", "disk" (it stalls) or "syncs" (they fail).
  std::string flag_of(const std::string& kind) const {
    struct stat host {};
    ::stat("/proc/self/ns/net", &host);
    return files_ / (kind + '-' + std::to_string(host.st_ino));
  }
  void begin(const std::string& kind) const { std::ofstream(flag_of(kind)).flush(); }
  void end(const std::string& kind) const { std::filesystem::remove(flag_of(kind)); }

private:
  folder files_;
};

} // namespace test

#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "core/descriptor.hpp"

namespace test {

/// A plain connection to an address on loopback, or none.
troupe::descriptor connect_to(const std::string& text);

/// Passes TCP connections from one loopback address to another, unless it is cut.
class relay {
public:
  relay(const std::string& from, const std::string& to);
  relay(const relay&) = delete;
  relay& operator=(const relay&) = delete;
  ~relay();

  /// While it is cut, nothing passes and nothing is closed, as in a partition.
  void cut(bool is_cut) { cut_ = is_cut; }

private:
  void run(const std::string& to);

  troupe::descriptor listener_;
  std::atomic<bool> cut_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

} // namespace test

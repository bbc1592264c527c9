#pragma once

#include "support/process.hpp"

namespace test {

/// A cgroup below this process's own, with a limit on its memory. Where none can be made, the test
/// program says so and exits as skipped.
class memory_cap {
public:
  explicit memory_cap(std::uint64_t mebibytes);
  memory_cap(const memory_cap&) = delete;
  memory_cap& operator=(const memory_cap&) = delete;
  ~memory_cap();

  /// The words that run a program of this build inside it.
  std::vector<std::string> around(std::vector<std::string> words) const;

  /// How many processes the kernel has killed in it.
  std::uint64_t kills() const;

private:
  std::filesystem::path folder_;
  bool unified_;
};

} // namespace test

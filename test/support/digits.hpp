#pragma once

#include <string>
#include <vector>

#include <fmt/format.h>

namespace test {

/// In hexadecimal.
inline std::string digits(const std::string& bytes) {
  return fmt::format("{:02x}",
                     fmt::join(std::vector<unsigned char>(bytes.begin(), bytes.end()), ""));
}

} // namespace test

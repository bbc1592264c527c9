#include "protocol/worker_setup.hpp"

#include <charconv>

#include <fmt/format.h>

#include <troupe/errors.hpp>

#include "protocol/batch.hpp"

namespace troupe::protocol {

std::string to_digits(const worker_setup& setup) {
  const auto bytes = codec::encode(setup);
  return fmt::format("{:02x}",
                     fmt::join(std::vector<unsigned char>(bytes.begin(), bytes.end()), ""));
}

worker_setup setup_from(std::string_view digits) {
  std::string bytes(digits.size() / 2, '\0');
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const char* pair = digits.data() + 2 * i;
    if (std::from_chars(pair, pair + 2, reinterpret_cast<unsigned char&>(bytes[i]), 16).ptr !=
        pair + 2)
      throw codec::malformed();
  }
  if (codec::decode<std::uint32_t>(bytes) != version)
    throw error("its node is from another release of Troupe");
  return codec::decode<worker_setup>(bytes);
}

} // namespace troupe::protocol

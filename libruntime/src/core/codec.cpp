// The codec's rare paths, which would swell every record's code.
#include "core/codec.hpp"

namespace troupe::codec {

void encoder::grow() {
  // Little enough that a short value, which is often kept, does not hold much more than it needs.
  const auto before = used();
  bytes_.resize(before + std::clamp<std::size_t>(before, 24, 480));
  at_ = bytes_.data() + before;
  end_ = bytes_.data() + bytes_.size();
}

void encoder::append_long(const std::string& text) {
  bytes_.replace(used(), std::string::npos, text);
  at_ = end_ = bytes_.data() + bytes_.size();
}

std::uint64_t decoder::rest_of_varint(std::uint8_t first) {
  std::uint64_t bits = first & 0x7fU;
  for (unsigned shift = 7; shift < 64; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(*take(1));
    bits |= static_cast<std::uint64_t>(byte & 0x7fU) << shift;
    if (byte < 0x80)
      return bits;
  }
  refuse();
}

void decoder::refuse() { throw malformed(); }

} // namespace troupe::codec

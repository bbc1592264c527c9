/// How a node and its worker frame their batches. They are one version on one host, so they need no
/// handshake, names or routing, and CAF's would be a quarter of a round trip.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "core/codec.hpp"

namespace troupe::net {

struct frame_header {
  /// User code can write to any descriptor by mistake.
  std::uint32_t mark = 0xfa7c4a91;
  std::uint32_t size = 0;
};

inline void append_frame(std::vector<char>& bytes, std::string_view records) {
  const frame_header header{.size = static_cast<std::uint32_t>(records.size())};
  const auto* start = reinterpret_cast<const char*>(&header);
  bytes.insert(bytes.end(), start, start + sizeof header);
  bytes.insert(bytes.end(), records.begin(), records.end());
}

/// Calls `take` with each whole frame's records, and gives the length of those frames. Throws
/// `codec::malformed`.
template <class Take> std::size_t read_frames(std::string_view bytes, Take take) {
  std::size_t used = 0;
  for (frame_header header; bytes.size() - used >= sizeof header;) {
    std::memcpy(&header, bytes.data() + used, sizeof header);
    if (header.mark != frame_header().mark)
      throw codec::malformed();
    if (bytes.size() - used - sizeof header < header.size)
      break;
    take(bytes.substr(used + sizeof header, header.size));
    used += sizeof header + header.size;
  }
  return used;
}

} // namespace troupe::net

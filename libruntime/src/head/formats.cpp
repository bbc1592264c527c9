#include "head/formats.hpp"

#include "core/codec.hpp"

namespace troupe::head {

std::string to_bytes(const entry_key& key) {
  std::string bytes(1, static_cast<char>(key.kind));
  for (const auto number : {key.id.high, key.id.low, key.position})
    for (int shift = 56; shift >= 0; shift -= 8)
      bytes += static_cast<char>(number >> shift);
  return bytes;
}

entry_key key_in(std::string_view bytes) {
  if (bytes.size() != 1 + 3 * sizeof(std::uint64_t))
    throw codec::malformed();
  entry_key key{static_cast<entry_kind>(bytes.front()), {}};
  const char* next = bytes.data() + 1;
  for (auto* number : {&key.id.high, &key.id.low, &key.position})
    for (std::size_t i = 0; i < sizeof *number; ++i)
      *number = *number << 8U | static_cast<unsigned char>(*next++);
  return key;
}

} // namespace troupe::head

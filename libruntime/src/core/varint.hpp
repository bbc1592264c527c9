/// Numbers in seven bits a byte, lowest first, with the top bit set in all bytes but the last.
/// Every result carries a time and a hash, so long ones are handled a word at a time.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace troupe::varint {

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t longest = 10;
constexpr std::uint64_t top_bits = 0x8080808080808080U;

/// May write to `longest` bytes. Gives the end of the number.
inline char* write(char* at, std::uint64_t number) {
  auto word = (number & 0x000000000fffffffU) | (number & 0x00fffffff0000000U) << 4U;
  word = (word & 0x00003fff00003fffU) | (word & 0x0fffc0000fffc000U) << 2U;
  word = (word & 0x007f007f007f007fU) | (word & 0x3f803f803f803f80U) << 1U;
  const auto size = (static_cast<unsigned>(std::bit_width(number | 1U)) + 6) / 7;
  word |= size > 8 ? top_bits : top_bits & ((std::uint64_t{1} << (8 * size - 8)) - 1);
  std::memcpy(at, &word, sizeof word);
  // The number's own top bit says whether a tenth byte follows.
  at[8] = static_cast<char>(number >> 56U);
  at[9] = 1;
  return at + size;
}

struct reading {
  std::uint64_t number;
  /// Over `longest` if it does not end.
  std::size_t size;
};

/// Reads `longest` bytes, whatever the number's size.
inline reading read(const char* at) {
  std::uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  const auto ends = ~word & top_bits;
  word &= (ends ^ (ends - 1)) & ~top_bits;
  word = (word & 0x007f007f007f007fU) | (word & 0x7f007f007f007f00U) >> 1U;
  word = (word & 0x00003fff00003fffU) | (word & 0x3fff00003fff0000U) >> 2U;
  word = (word & 0x000000000fffffffU) | (word & 0x0fffffff00000000U) >> 4U;
  if (ends != 0)
    return {word, static_cast<std::size_t>(std::countr_zero(ends)) / 8 + 1};
  const std::uint64_t ninth = static_cast<std::uint8_t>(at[8]);
  const std::uint64_t tenth = (ninth >> 7U) * static_cast<std::uint8_t>(at[9]);
  return {word | (ninth & 0x7fU) << 56U | tenth << 63U, 9 + (ninth >> 7U) + (tenth >> 7U)};
}

} // namespace troupe::varint

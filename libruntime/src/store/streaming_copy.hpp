#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace troupe::store {

/// Copies past the caches. For memory that is in none of them, that takes under half the time of
/// `memcpy`, which first reads what it is to overwrite.
inline void streaming_copy(char* into, std::string_view bytes) {
#if defined(__SSE2__)
  constexpr auto width = sizeof(__m128i);
  const auto head = bytes.copy(into, (0 - reinterpret_cast<std::uintptr_t>(into)) % width);
  bytes.remove_prefix(head);
  for (into += head; bytes.size() >= width; into += width, bytes.remove_prefix(width))
    _mm_stream_si128(reinterpret_cast<__m128i*>(into),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes.data())));
  _mm_sfence();
#endif
  std::ranges::copy(bytes, into);
}

} // namespace troupe::store

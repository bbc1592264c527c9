#include "worker/pieces.hpp"

#include <memory>
#include <new>

#include <xxhash.h>

namespace troupe::worker {

std::uint64_t digest_of(const detail::writer& value) {
  if (value.loans.empty())
    return digest_of(value.own);
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  if (!state)
    throw std::bad_alloc();
  XXH3_64bits_reset(state.get());
  for_each_piece(value, [&](std::string_view piece) {
    XXH3_64bits_update(state.get(), piece.data(), piece.size());
  });
  return XXH3_64bits_digest(state.get()) | 1U;
}

std::string take_bytes(detail::writer& written) {
  if (written.loans.empty())
    return std::move(written.own);
  std::string bytes;
  bytes.reserve(written.size());
  for_each_piece(written, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

} // namespace troupe::worker

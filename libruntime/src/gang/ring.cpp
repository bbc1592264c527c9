#include "gang/ring.hpp"

#include <algorithm>

namespace troupe::gangs {

descriptor ring::make_file() { return anonymous_file("troupe-ring", sizeof(layout)); }

ring::ring(int file)
    : memory_(file, 0, sizeof(layout), true), shared_(*reinterpret_cast<layout*>(memory_.data())) {}

bool ring::has_room() {
  const auto seems_to = [this] {
    return cells_ - cells_read_ < cell_count && bulk_ - bulk_read_ < bulk_bytes;
  };
  if (seems_to())
    return true;
  cells_read_ = shared_.cells_read.load(std::memory_order_acquire);
  bulk_read_ = shared_.bulk_read.load(std::memory_order_acquire);
  return seems_to();
}

std::size_t ring::write(std::string_view bytes) {
  // The reader can start on one while the next is written.
  constexpr std::uint32_t longest_piece = 64 * limits::kib;
  if (!has_room())
    return 0;
  auto& next = next_cell();
  const auto at = bulk_ % bulk_bytes;
  bytes = bytes.substr(
      0, std::min({longest_piece, bulk_bytes - (bulk_ - bulk_read_), bulk_bytes - at}));
  const bool is_short = bytes.size() <= sizeof next.bytes;
  bytes.copy(is_short ? next.bytes.data() : &shared_.bulk[at], bytes.size());
  next.size = static_cast<std::uint32_t>(bytes.size());
  bulk_ += is_short ? 0 : lines_for(next.size);
  next.stamp.store(++cells_, std::memory_order_release);
  return bytes.size();
}

std::string_view ring::piece() const {
  const auto& next = next_cell();
  return {next.size <= sizeof next.bytes ? next.bytes.data() : &shared_.bulk[bulk_ % bulk_bytes],
          next.size};
}

void ring::pop() {
  if (const auto size = next_cell().size; size > sizeof(cell::bytes))
    shared_.bulk_read.store(bulk_ += lines_for(size), std::memory_order_release);
  shared_.cells_read.store(++cells_, std::memory_order_release);
}

} // namespace troupe::gangs

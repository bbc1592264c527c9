#include "store/extents.hpp"

#include <iterator>

namespace troupe::store {

extents::extents(std::uint64_t capacity) { add(0, capacity); }

std::optional<std::uint64_t> extents::take(std::uint64_t size) {
  const auto fit = by_size_.lower_bound({size, 0});
  if (fit == by_size_.end())
    return std::nullopt;
  const auto [room, offset] = *fit;
  remove(offset, room);
  add(offset + size, room - size);
  used_ += size;
  return offset;
}

void extents::give_back(std::uint64_t offset, std::uint64_t size) {
  used_ -= size;
  if (const auto after = size_at_.find(offset + size); after != size_at_.end()) {
    size += after->second;
    remove(after->first, after->second);
  }
  if (const auto next = size_at_.lower_bound(offset); next != size_at_.begin()) {
    const auto [start, length] = *std::prev(next);
    if (start + length == offset) {
      remove(start, length);
      offset = start;
      size += length;
    }
  }
  add(offset, size);
}

void extents::add(std::uint64_t offset, std::uint64_t size) {
  if (size == 0)
    return;
  size_at_.emplace(offset, size);
  by_size_.emplace(size, offset);
}

void extents::remove(std::uint64_t offset, std::uint64_t size) {
  size_at_.erase(offset);
  by_size_.erase({size, offset});
}

} // namespace troupe::store

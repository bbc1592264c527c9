#include "storage/prefixed_table.hpp"

namespace troupe::storage {

std::vector<protocol::rows> prefixed_table::scan(std::span<const range> wanted) {
  std::vector<range> inner(wanted.begin(), wanted.end());
  for (auto& each : inner) {
    each.prefix.insert(0, prefix_);
    if (!each.after.empty())
      each.after.insert(0, prefix_);
  }
  const std::lock_guard lock(whole_.in_use);
  auto found = whole_.scan(inner);
  for (auto& rows : found)
    for (auto& each : rows)
      each.key.erase(0, prefix_.size());
  return found;
}

void prefixed_table::commit(epoch writer, const std::vector<change>& changes) {
  auto inner = changes;
  for (auto& each : inner)
    each.key.insert(0, prefix_);
  const std::lock_guard lock(whole_.in_use);
  whole_.commit(writer, inner);
}

} // namespace troupe::storage

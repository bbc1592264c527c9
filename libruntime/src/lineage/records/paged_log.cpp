#include "lineage/records/paged_log.hpp"

#include <utility>

#include <algorithm>

#include <xxhash.h>

namespace troupe::lineage {
namespace {

std::uint64_t checksum_of(std::string_view page) { return XXH3_64bits(page.data(), page.size()); }

} // namespace

void paged_log::seal(const spill_store& disk) {
  auto& sealed =
      full_.emplace_back(full_page{disk ? disk(open_) : nullptr, checksum_of(open_), full_bytes_});
  full_bytes_ += open_.size();
  if (!sealed.read)
    sealed.read = [kept = open_] { return kept; };
  open_.clear();
}

std::string paged_log::bytes_from(std::uint64_t offset) {
  if (offset >= full_bytes_)
    return open_.substr(offset - full_bytes_);
  auto index = static_cast<std::size_t>(
      std::ranges::upper_bound(full_, offset, {}, &full_page::offset) - full_.begin() - 1);
  std::string all(page(index).substr(offset - full_[index].offset));
  while (++index < pages())
    all += page(index);
  return all;
}

std::string_view paged_log::page(std::size_t index) {
  if (index == full_.size())
    return open_;
  if (cached_.empty() || cached_index_ != index) {
    auto bytes = full_.at(index).read();
    if (checksum_of(bytes) != full_[index].checksum)
      throw damaged();
    cached_ = std::move(bytes);
    cached_index_ = index;
  }
  return cached_;
}

} // namespace troupe::lineage

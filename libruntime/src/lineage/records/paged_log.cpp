#include "lineage/records/paged_log.hpp"

#include <utility>

#include <xxhash.h>

namespace troupe::lineage {
namespace {

std::uint64_t checksum_of(std::string_view page) { return XXH3_64bits(page.data(), page.size()); }

} // namespace

void paged_log::seal(const spill_store& disk) {
  full_bytes_ += open_.size();
  auto& sealed = full_.emplace_back(full_page{disk ? disk(open_) : nullptr, checksum_of(open_)});
  if (!sealed.read)
    sealed.read = [kept = open_] { return kept; };
  open_.clear();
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

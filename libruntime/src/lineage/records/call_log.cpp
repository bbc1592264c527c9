#include "lineage/records/call_log.hpp"

#include <algorithm>

namespace troupe::lineage {

void call_log::add(segment&& next) {
  segments_.push_back(std::make_unique<segment>(std::move(next)));
  charge(sizeof(segment));
}

void call_log::charge(std::uint64_t bytes) {
  segments_.back()->weight += bytes;
  weight_ += bytes;
}

std::optional<call_log::number> call_log::of_step(std::uint64_t step) const {
  const auto after =
      std::partition_point(segments_.begin(), segments_.end(),
                           [&](const auto& each) { return each->first_step < step; });
  if (after == segments_.begin())
    return std::nullopt;
  return oldest_ + static_cast<number>(after - segments_.begin()) - 1;
}

std::optional<call_log::number> call_log::start_for(number last) const {
  for (auto past = last + 1; past > oldest_; --past) {
    const auto& each = *segments_[past - 1 - oldest_];
    if ((each.steps && each.steps->forgotten()) || (each.incomplete && past <= last))
      break;
    if (!each.unusable)
      return past - 1;
  }
  return std::nullopt;
}

std::optional<call_log::number> call_log::next_cut() const {
  std::optional<number> cut;
  for (std::size_t i = 1; i < segments_.size(); ++i) {
    if (segments_[i]->unusable)
      continue;
    if (cut)
      return cut;
    cut = oldest_ + i;
    // No replay could get here from further back.
    if (segments_[i - 1]->incomplete)
      return cut;
  }
  return std::nullopt;
}

void call_log::cut(number before) {
  for (; oldest_ < before; ++oldest_) {
    weight_ -= segments_.front()->weight;
    segments_.pop_front();
  }
}

} // namespace troupe::lineage

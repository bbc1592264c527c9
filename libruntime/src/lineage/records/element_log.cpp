#include "lineage/records/element_log.hpp"

#include <algorithm>

namespace troupe::lineage {

void element_log::append(const spill_store& disk, const std::string& element,
                         const std::vector<object_id>& contains) {
  const auto before = log_.bytes();
  log_.append(disk, element);
  if (const auto last = log_.pages() - 1; last != pages_.back().index)
    pages_.push_back({end_, before, last});
  for (const auto id : contains)
    contained_.push_back({end_, id});
  ++end_;
}

element_log::slice element_log::read(std::uint64_t from) {
  const auto& start = *std::prev(std::ranges::upper_bound(pages_, from, {}, &page_start::position));
  const auto page = log_.page(start.index);
  if (std::exchange(indexed_page_, start.index) != start.index)
    offsets_ = {0};
  for (codec::decoder in(page.substr(offsets_.back())); offsets_.size() <= from - start.position;
       offsets_.push_back(page.size() - in.left()))
    in.next<std::string>();
  codec::decoder in(page.substr(offsets_[from - start.position]));
  slice found;
  for (const auto left = in.left(); !in.empty() && left - in.left() < limits::inline_bytes / 2;) {
    found.elements.push_back(in.next<std::string>());
    if (offsets_.size() == from - start.position + found.elements.size())
      offsets_.push_back(page.size() - in.left());
  }
  for (auto next = std::ranges::lower_bound(contained_, from, {}, &contained_ref::position);
       next != contained_.end() && next->position < from + found.elements.size(); ++next)
    found.contains.push_back(next->id);
  return found;
}

std::vector<object_id> element_log::drop_before(std::uint64_t position) {
  first_ = std::clamp(position, first_, end_);
  for (; pages_.size() > 1 && pages_[1].position <= first_; pages_.pop_front())
    log_.drop(pages_.front().index);
  std::vector<object_id> freed;
  for (; !contained_.empty() && contained_.front().position < first_; contained_.pop_front())
    freed.push_back(contained_.front().id);
  return freed;
}

stored_elements element_log::save(stream_table& streams) {
  return {streams.save(log_, pages_.front().bytes_before),
          pages_.front().position,
          first_,
          {contained_.begin(), contained_.end()}};
}

void element_log::restore(const spill_store& disk, const stored_elements& stored) {
  pages_.front().position = first_ = end_ = stored.log_position;
  for_each_entry<std::string>(stored.log, [&](const std::string& each) { append(disk, each, {}); });
  drop_before(stored.first);
  contained_.assign(stored.contained.begin(), stored.contained.end());
}

std::uint64_t element_log::start_of_last(std::uint64_t bytes) const {
  auto kept = pages_.begin();
  while (std::next(kept) != pages_.end() && log_.bytes() - std::next(kept)->bytes_before >= bytes)
    ++kept;
  return kept->position;
}

} // namespace troupe::lineage

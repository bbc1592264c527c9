#include "lineage/records/event_store.hpp"

namespace troupe::lineage {

using protocol::event_logged;

bool event_store::add(const spill_store& disk, const event_logged& event) {
  // A key stays in memory, and so counts as far more than its size.
  constexpr std::uint64_t key_weight = limits::kib;
  if (const auto& last = volumes_.back();
      last.log.bytes() + key_weight * last.runs.size() >= most_bytes_ / most_volumes)
    volumes_.emplace_back();
  auto& open = volumes_.back();
  open.log.append(disk, event);
  auto& runs = open.runs[event.key];
  if (const auto page = static_cast<std::uint32_t>(open.log.pages() - 1);
      runs.empty() || runs.back().page != page)
    runs.push_back({page, 0});
  ++runs.back().count;
  if (volumes_.size() <= most_volumes)
    return true;
  volumes_.pop_front();
  return false;
}

std::vector<stored_log> event_store::save(stream_table& streams) {
  std::vector<stored_log> all(volumes_.size());
  std::ranges::transform(volumes_, all.begin(),
                         [&](volume& each) { return streams.save(each.log); });
  return all;
}

std::vector<event_logged> event_store::read(const std::string& key, std::uint64_t skip) {
  std::vector<event_logged> found;
  for (auto& each : volumes_) {
    const auto runs = each.runs.find(key);
    if (runs == each.runs.end())
      continue;
    for (const auto& [page, count] : runs->second) {
      if (skip >= count) {
        skip -= count;
        continue;
      }
      for (codec::decoder in(each.log.page(page)); !in.empty();)
        if (auto event = in.next<event_logged>(); event.key == key)
          found.push_back(std::move(event));
      found.erase(found.begin(), found.begin() + static_cast<std::ptrdiff_t>(skip));
      return found;
    }
  }
  return found;
}

} // namespace troupe::lineage

#include "data/ledger.hpp"

#include <algorithm>

#include "core/invariant.hpp"

namespace troupe::data {

std::optional<std::uint64_t> ledger::admit(const chunk_header& arrived) {
  const auto& held = arrived.lease.value();
  if (held.serial <= newest_lease_ && !std::ranges::binary_search(leases_, held.serial))
    return std::nullopt;
  auto& own = splits_.try_emplace(held.split, entry{held.position, held.position}).first->second;
  invariant(arrived.first <= own.received, "a split's elements come without a gap");
  const auto end = arrived.first + arrived.count;
  if (own.all_received || (end <= own.received && !arrived.last))
    return std::nullopt;
  if (end < own.received)
    refuse(code::data_loss,
           "a split that was run again gave {} elements where it had given {}; its steps must be "
           "deterministic, and its files must not change",
           end, own.received);
  own.all_received = arrived.last;
  return std::exchange(own.received, end) - arrived.first;
}

void ledger::mark_read(const chunk_header& admitted, std::uint64_t count) {
  auto& own = splits_.at(admitted.lease.value().split);
  own.read = std::max(own.read, admitted.first + count);
  own.all_read = admitted.last && count == admitted.count;
}

std::vector<split_progress> ledger::progress() const {
  std::vector<split_progress> all;
  all.reserve(splits_.size());
  for (const auto& [split, own] : splits_)
    all.push_back({split, own.read, own.all_read});
  return all;
}

void ledger::settle(const std::vector<split_progress>& reported, const client_news& news) {
  for (const auto& each : reported)
    if (each.done)
      splits_.erase(each.split);
  leases_ = news.leases;
  newest_lease_ = news.newest_lease;
}

} // namespace troupe::data

#include "durable/placement.hpp"

#include <algorithm>

namespace troupe::durable {

moves even_out(const std::vector<seat>& seats, const std::vector<link_id>& takers) {
  shard_lists held;
  std::vector<protocol::shard_index> vacant;
  for (protocol::shard_index index = 0; index < seats.size(); ++index) {
    if (seats[index].now == seat::state::vacant)
      vacant.push_back(index);
    else if (seats[index].now != seat::state::revoked)
      held[seats[index].owner].push_back(index);
  }
  // Those that have the most get the shares that are one larger.
  auto order = takers;
  std::ranges::stable_sort(order, std::greater(), [&](link_id each) { return held[each].size(); });
  std::map<link_id, std::size_t> shares;
  for (std::size_t place = 0; place < order.size(); ++place)
    shares[order[place]] =
        seats.size() / order.size() + (place < seats.size() % order.size() ? 1 : 0);
  moves all;
  for (auto& [owner, own] : held)
    for (; own.size() > shares[owner]; own.pop_back())
      all.to_revoke[owner].push_back(own.back());
  for (const auto owner : order)
    for (auto count = held[owner].size(); count < shares[owner] && !vacant.empty(); ++count) {
      all.to_grant[owner].push_back(vacant.back());
      vacant.pop_back();
    }
  return all;
}

} // namespace troupe::durable

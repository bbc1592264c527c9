#include "slots/allocator.hpp"

#include <algorithm>

namespace troupe::slots {

using namespace protocol;

std::size_t allocator::place_of(const std::string& name) const {
  const auto found = std::ranges::find(nodes_, name, &node_description::name);
  return static_cast<std::size_t>(found - nodes_.begin());
}

void allocator::update(const node_description& node) {
  retry_all();
  if (const auto known = place_of(node.name); known < nodes_.size()) {
    nodes_[known] = node;
    return;
  }
  const auto listed = std::ranges::find(order_, node.name);
  const auto next = std::ranges::find_if(nodes_, [&](const auto& each) {
    return listed != order_.end() && std::find(order_.begin(), listed, each.name) == listed;
  });
  if (cursor_set_ && !nodes_.empty() && static_cast<std::size_t>(next - nodes_.begin()) <= cursor_)
    ++cursor_;
  nodes_.insert(next, node);
}

void allocator::remove(const std::string& name) {
  const auto place = place_of(name);
  if (place == nodes_.size())
    return;
  nodes_.erase(nodes_.begin() + static_cast<std::ptrdiff_t>(place));
  cursor_ = place < cursor_ ? cursor_ - 1 : cursor_ < nodes_.size() ? cursor_ : 0;
}

void allocator::follow(const std::vector<node_description>& alive) {
  for (const auto& each : alive)
    update(each);
  for (const auto& each : std::vector(nodes_))
    if (std::ranges::find(alive, each.name, &node_description::name) == alive.end())
      remove(each.name);
}

void allocator::on(link_id job, want_slots&& request) {
  if (granted_.contains({job, request.id}))
    return; // The request was sent again before its grant arrived.
  const auto known = std::ranges::find_if(
      waiting_, [&](const auto& each) { return each.job == job && each.request.id == request.id; });
  if (known == waiting_.end())
    return waiting_.push_back({job, std::move(request)});
  known->untried = known->untried || known->request.offers != request.offers;
  known->request = std::move(request);
}

void allocator::on(link_id job, have_slots&& news) {
  const std::pair key{job, news.id};
  waiting_.remove_if([&](const auto& each) { return std::pair(each.job, each.request.id) == key; });
  if (news.counts.empty())
    granted_.erase(key);
  else
    granted_[key] = std::move(news);
  retry_all();
}

void allocator::release(link_id job) {
  waiting_.remove_if([&](const auto& each) { return each.job == job; });
  if (std::erase_if(granted_, [&](const auto& each) { return each.first.first == job; }) > 0)
    retry_all();
}

void allocator::retry_all() {
  for (auto& each : waiting_)
    each.untried = true;
}

std::vector<account> allocator::accounts_for(const want_slots& request) const {
  std::vector<account> all;
  std::map<std::string_view, std::size_t> places;
  for (std::size_t step = 0; step < nodes_.size(); ++step) {
    const auto& node = nodes_[(cursor_ + step) % nodes_.size()];
    if (const auto offer = request.offers.find(node.name);
        offer != request.offers.end() && node.drain == 0) {
      places[node.name] = all.size();
      all.push_back({node, offer->second.held, 0, offer->second.busy});
    }
  }
  for (const auto& [key, allocation] : granted_)
    for (const auto& [node, count] : allocation.counts)
      if (const auto place = places.find(node); place != places.end())
        all[place->second].take(count, allocation.each);
  return all;
}

void allocator::grant(const waiting_request& to, const std::vector<std::string>& nodes) {
  auto& kept = granted_[{to.job, to.request.id}] = {to.request.id, to.request.wish.each};
  for (const auto& node : nodes)
    ++kept.counts[node];
  // A list of hosts has an order of its own.
  if (to.request.wish.hosts.empty()) {
    cursor_ = (place_of(nodes.back()) + 1) % nodes_.size();
    cursor_set_ = true;
  }
}

allocator::answers allocator::serve() {
  answers all;
  waiting_.remove_if([&](waiting_request& each) {
    if (!std::exchange(each.untried, false))
      return false;
    const auto& request = each.request;
    const auto found = map_slots(request.wish, accounts_for(request));
    const bool fits = found.problem.empty();
    if (fits && !request.wish.preview)
      grant(each, found.nodes);
    if (fits || std::exchange(each.problem, found.problem) != found.problem)
      all.emplace_back(each.job,
                       slots_answer{request.id, request.round, found.nodes, found.problem});
    return fits;
  });
  return all;
}

} // namespace troupe::slots

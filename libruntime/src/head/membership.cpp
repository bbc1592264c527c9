#include "head/membership.hpp"

#include "observe/log.hpp"

namespace troupe::head {

void membership::on(link_id from, protocol::join&& request) {
  observe::log(level::info, "node {} joined", request.node.name);
  std::erase_if(nodes_, [&](const auto& item) { return item.second.name == request.node.name; });
  nodes_[from] = std::move(request.node);
  listeners_.insert(from);
  stale_ = listeners_;
}

void membership::on(link_id from, protocol::subscribe&&) {
  listeners_.insert(from);
  stale_.insert(from);
}

void membership::link_lost(link_id link) {
  listeners_.erase(link);
  stale_.erase(link);
  if (const auto lost = nodes_.extract(link)) {
    observe::log(level::warn, "node {} is lost", lost.mapped().name);
    stale_ = listeners_;
  }
}

protocol::members membership::current() const {
  protocol::members all;
  for (const auto& [link, node] : nodes_)
    all.nodes.push_back(node);
  return all;
}

} // namespace troupe::head

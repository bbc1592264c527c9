#include "head/membership.hpp"

#include <algorithm>

#include "observe/log.hpp"

namespace troupe::head {

std::optional<std::string> membership::join(link_id from, protocol::node_description node) {
  const auto namesake =
      std::ranges::find_if(nodes_, [&](const auto& item) { return item.second.name == node.name; });
  if (namesake == nodes_.end())
    observe::log(level::info, "node {} joined", node.name);
  else if (namesake->first != from)
    return fmt::format("a node named {} is at {} already, and names must differ", node.name,
                       namesake->second.address);
  nodes_[from] = std::move(node);
  // A node hears only that it has joined. Telling all of each would take the cube of their number.
  stale_.insert(from);
  stale_.insert(listeners_.begin(), listeners_.end());
  return std::nullopt;
}

void membership::subscribe(link_id from) {
  listeners_.insert(from);
  stale_.insert(from);
}

void membership::link_lost(link_id link) {
  listeners_.erase(link);
  stale_.erase(link);
  if (const auto lost = nodes_.extract(link)) {
    if (lost.mapped().drain != 0)
      observe::log(level::info, "node {} has left", lost.mapped().name);
    else
      observe::log(level::warn, "node {} is lost", lost.mapped().name);
    stale_.insert(listeners_.begin(), listeners_.end());
  }
}

protocol::members membership::current() const {
  protocol::members all;
  for (const auto& [link, node] : nodes_)
    all.nodes.push_back(node);
  if (const auto own = nodes_.find(link_id::self); own != nodes_.end())
    all.head = own->second.name;
  return all;
}

} // namespace troupe::head

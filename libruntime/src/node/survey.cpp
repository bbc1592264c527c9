#include "node/survey.hpp"

#include <algorithm>

#include "node/description.hpp"

namespace troupe::node {

using namespace protocol;

node_report ask_node(const net::dialler& dialler, const config::node& node) {
  try {
    auto status = call(dialler, node, get_status{});
    if (status.name != node.name && !node.name.empty())
      return {node, std::nullopt, "node " + status.name + " answers at that address", status.name};
    node_report report{node};
    report.node.name = status.name;
    report.status = std::move(status);
    return report;
  } catch (const std::exception& problem) {
    return {node, std::nullopt, problem.what()};
  }
}

std::vector<node_report> survey(const net::dialler& dialler, const config::cluster& cluster) {
  const auto ask = [&](const config::node& node) { return ask_node(dialler, node); };
  auto reports = side_by_side(cluster.nodes, ask);
  const auto* head = head_among(reports);
  if (head == nullptr)
    return reports;
  std::vector<config::node> others;
  for (const auto& each : head->status->head->members)
    if (std::ranges::none_of(reports, [&](const auto& known) {
          return known.node.name == each.name &&
                 (known.status || to_string(known.node.address) == each.address);
        }))
      others.push_back(config_of(each));
  std::ranges::sort(others, {}, &config::node::name);
  for (auto& each : side_by_side(others, ask)) {
    const auto namesake = std::ranges::find_if(
        reports, [&](const auto& known) { return known.node.name == each.node.name; });
    (namesake != reports.end() ? *namesake : reports.emplace_back()) = std::move(each);
  }
  return reports;
}

const node_report* head_among(const std::vector<node_report>& reports) {
  const auto found = std::ranges::find_if(
      reports, [](const auto& each) { return each.status && each.status->head; });
  return found == reports.end() ? nullptr : &*found;
}

} // namespace troupe::node

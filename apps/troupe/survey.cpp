#include "survey.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <poll.h>

namespace troupe::cli {

using namespace protocol;

node_report ask_node(const net::dialler& dialler, const config::node& node) {
  try {
    auto status = dialler.dial(node.address, net::purpose::status)->receive<node_status>();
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
    if (std::none_of(reports.begin(), reports.end(), [&](const auto& known) {
          return known.node.name == each.name &&
                 (known.status || to_string(known.node.address) == each.address);
        }))
      others.push_back({.name = each.name,
                        .address = config::parse_address(each.address).value_or(config::address{}),
                        .cpus = each.total.cpus,
                        .gpus = each.total.gpus,
                        .resources = each.total.custom});
  std::sort(others.begin(), others.end(),
            [](const auto& a, const auto& b) { return a.name < b.name; });
  for (auto& each : side_by_side(others, ask)) {
    const auto namesake = std::find_if(reports.begin(), reports.end(), [&](const auto& known) {
      return known.node.name == each.node.name;
    });
    (namesake != reports.end() ? *namesake : reports.emplace_back()) = std::move(each);
  }
  return reports;
}

const node_report* head_among(const std::vector<node_report>& reports) {
  const auto found = std::find_if(reports.begin(), reports.end(), [](const auto& each) {
    return each.status && each.status->head;
  });
  return found == reports.end() ? nullptr : &*found;
}

void require_answer(const config::cluster& cluster, const std::vector<node_report>& reports,
                    bool any_will_do) {
  if (head_among(reports) != nullptr ||
      (any_will_do && !cluster.file.empty() &&
       std::any_of(reports.begin(), reports.end(), [](const auto& each) { return each.status; })))
    return;
  const auto& head = reports[static_cast<std::size_t>(&head_of(cluster) - cluster.nodes.data())];
  throw error(
      fmt::format("cannot reach {}: {}", describe_head(cluster),
                  head.status ? "node " + head.node.name + " is not the head" : head.problem));
}

std::unique_ptr<net::stream> give_order(const net::dialler& dialler, const config::node& node,
                                        const order& wish, const std::string& trouble) try {
  auto connection = dialler.dial(node.address, net::purpose::order);
  connection->patience = limits::driver_silence;
  connection->send(wish);
  if (const auto problem = connection->receive<std::string>(); !problem.empty())
    throw net::link_error(problem);
  return connection;
} catch (const net::link_error& problem) {
  throw error(trouble + ": " + problem.what());
}

bool await_exit(net::stream& node) {
  return net::interrupter().wait(node.socket(), POLLRDHUP,
                                 steady_clock::now() + std::chrono::seconds(6));
}

} // namespace troupe::cli

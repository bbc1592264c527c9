#include "asking.hpp"

#include "core/text.hpp"
#include "protocol/host_setup.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <poll.h>

namespace troupe::cli {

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

std::vector<node_report> answered_survey(const net::dialler& dialler,
                                         const config::cluster& cluster, bool any_will_do) {
  auto reports = node::survey(dialler, cluster);
  require_answer(cluster, reports, any_will_do);
  return reports;
}

node::program troupe_program_in(const std::filesystem::path& file) {
  // Anything else would be run on a node as it is.
  if (const node::program_file opened(file);
      !opened.bytes().starts_with("\177ELF") ||
      opened.bytes().find(protocol::host_variable) == std::string_view::npos)
    throw error(printable(file.string()) + " is not a program that is linked with Troupe");
  return node::program(file, libraries_of(file));
}

bool await_exit(net::stream& node) {
  return net::interrupter().wait(node.socket(), POLLRDHUP,
                                 steady_clock::now() + std::chrono::seconds(6));
}

} // namespace troupe::cli

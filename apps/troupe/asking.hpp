/// What the verbs that ask nodes how they are, or give them orders, have in common.
#pragma once

#include <fmt/core.h>

#include "config/secret.hpp"
#include "node/executables.hpp"
#include "node/head_dialling.hpp"
#include "node/row_stream.hpp"
#include "node/survey.hpp"

namespace troupe::cli {

using node::ask_node;
using node::head_among;
using node::node_report;
using node::side_by_side;

/// Throws `error` if the head, or with `any_will_do` every node, has failed to answer.
void require_answer(const config::cluster& cluster, const std::vector<node_report>& reports,
                    bool any_will_do);
/// Asks all nodes, and throws likewise.
std::vector<node_report> answered_survey(const net::dialler& dialler,
                                         const config::cluster& cluster, bool any_will_do);

/// Gives the connection, which may bring more. Throws `error`, whose text starts with `trouble`.
template <class Order>
std::unique_ptr<net::stream> give_order(const net::dialler& dialler, const config::node& node,
                                        const Order& order, const std::string& trouble) try {
  auto connection = dialler.dial(node.address, net::purpose::call);
  connection->patience = limits::driver_silence;
  net::call<node::calls>(*connection, order);
  return connection;
} catch (const error& problem) {
  throw error(trouble + ": " + problem.what());
}

/// Gives the head an order for rows, and those to `visit`. Throws likewise.
template <class Order>
void read_rows(const net::dialler& dialler, const config::cluster& cluster, const Order& order,
               const std::string& trouble, const storage::table::visitor& visit) try {
  const auto head = give_order(dialler, head_of(cluster), order, trouble);
  // It may have to read a whole file before it has anything to send.
  head->patience = limits::longest_scan;
  node::receive_rows(*head, visit);
} catch (const net::link_error& problem) {
  throw error(trouble + ": " + problem.what());
}

/// Makes one of the `job_calls`. Throws `error`.
template <class Request>
typename Request::answer ask_head(const config::cluster& cluster, const Request& request) try {
  const net::dialler dialler(load_secret(cluster));
  return node::job_line(dialler, cluster).call(request);
} catch (const net::link_error& problem) {
  throw error(fmt::format("cannot reach {}: {}", describe_head(cluster), problem.what()));
}

/// With its libraries. Throws `error` for any other file.
node::program troupe_program_in(const std::filesystem::path& file);

/// Waits for a node to exit after `quit_node` or a drain. False if it takes over a few seconds.
bool await_exit(net::stream& node);

} // namespace troupe::cli

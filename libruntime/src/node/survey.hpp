/// Asking nodes how they are.
#pragma once

#include <future>

#include "config/cluster.hpp"
#include "net/call.hpp"
#include "net/tcp.hpp"
#include "node/job_calls.hpp"
#include "observe/recent.hpp"
#include "protocol/batch.hpp"
#include "protocol/status.hpp"

namespace troupe::node {

/// The lines of a node's own log that are later than that.
struct read_log {
  using answer = std::vector<observe::logged_line>;
  std::int64_t after = 0;
};

/// Answered by nothing on any other node.
struct name_if_head {
  using answer = std::string;
};
// For the head. Each answer is followed by rows.

struct take_backup {
  using answer = protocol::accepted;
};

struct fetch_program {
  using answer = protocol::accepted;
  std::string hash;
};

/// From the table of durable actors.
struct read_state {
  using answer = protocol::accepted;
  std::string prefix;
  bool keys_only;
};

using calls =
    protocol::channel<protocol::get_status, protocol::set_draining, protocol::quit_node,
                      protocol::stop_work, protocol::remove_group, read_log,
                      protocol::upgrade_group, protocol::save_durable, take_backup,
                      protocol::remove_entity, fetch_program, read_state, name_if_head, run_driver>;

/// Throws `error`.
template <class Request>
auto call(const net::dialler& dialler, const config::node& node, const Request& request) {
  return net::call<calls>(*dialler.dial(node.address, net::purpose::call), request);
}

/// A node's answer, or why there is none.
struct node_report {
  config::node node;
  std::optional<protocol::node_status> status{};
  std::string problem{};
  /// The name that answered, if it was another than the config's.
  std::string answered_as{};
};

/// A node without a name takes the one that answers.
node_report ask_node(const net::dialler& dialler, const config::node& node);

/// The config's nodes in its order, and then those that have joined without being in it.
std::vector<node_report> survey(const net::dialler& dialler, const config::cluster& cluster);

/// Null if it has not answered as the head.
const node_report* head_among(const std::vector<node_report>& reports);

/// Calls `action` for all items at once, so that slow ones cost one wait together.
template <class Item, class Action>
auto side_by_side(const std::vector<Item>& items, Action action) {
  using result = decltype(action(items.front()));
  std::vector<std::future<result>> running;
  running.reserve(items.size());
  for (const auto& each : items)
    running.push_back(std::async(std::launch::async, [&] { return action(each); }));
  std::vector<result> results;
  results.reserve(items.size());
  for (auto& each : running)
    results.push_back(each.get());
  return results;
}

} // namespace troupe::node

// `up` and `down`.
#include <algorithm>
#include <deque>
#include <numeric>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include "asking.hpp"
#include "config/secret.hpp"
#include "core/text.hpp"
#include "local_nodes.hpp"
#include "node/description.hpp"
#include "node/lock.hpp"
#include "remote_host.hpp"
#include "verbs.hpp"

namespace troupe::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto longest_join = 20s;

/// An ssh destination, and the names of its nodes.
using host_share = std::pair<std::string, std::vector<std::string>>;

void add_to_its_host(std::vector<host_share>& hosts, const config::node& node) {
  const auto found = std::ranges::find(hosts, node.ssh, &host_share::first);
  (found != hosts.end() ? *found : hosts.emplace_back(node.ssh, std::vector<std::string>()))
      .second.push_back(node.name);
}

bool is_here(const config::node& node) {
  return net::is_local(node.listen) && net::is_local(node.address);
}

/// Makes two `up`s of one cluster take turns.
descriptor take_turn(const fs::path& path) {
  std::error_code ignored;
  fs::create_directories(path, ignored);
  auto folder = checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC),
                        "cannot open " + printable(path.string()));
  ::flock(folder.get(), LOCK_EX);
  return folder;
}

/// Stores the secret. Throws if nodes are running here with another one.
void adopt_secret(const config::cluster& cluster, const std::string& secret) {
  std::error_code missing;
  if (fs::exists(cluster.secret_file, missing) && load_secret(cluster) == secret)
    return;
  if (const auto running = running_nodes(cluster); !running.empty())
    throw error(fmt::format("node {} runs from {} with another secret; stop it, or give this "
                            "cluster another name or remote_dir",
                            printable(running.front().name),
                            printable(cluster.state_dir.string())));
  install_secret(cluster, secret);
}

/// False if it is running and answers. Throws if it only runs, or could not start.
bool is_missing_here(const config::cluster& cluster, const node_report& report) {
  const auto& node = report.node;
  const auto pid = node::running_pid(cluster, node);
  if (pid && !report.status)
    throw error(
        why_foreign(cluster, node)
            .value_or(fmt::format("node {} is running as process {}, but does not answer at {}: "
                                  "{}; `troupe down` stops it",
                                  node.name, *pid, to_string(node.address), report.problem)));
  if (!report.status)
    net::listen_on(node.listen); // Fails now, and plainly, if the port is in use.
  return !report.status;
}

/// For a node that `up` leaves as it is.
void warn_if_amiss(const config::node& node, const protocol::node_status& status) {
  if (status.left)
    fmt::print(stderr, "troupe: node {} is draining; run `troupe up` again once it has left\n",
               node.name);
  else if (const auto wanted = node::describe(node, status.total.cpus).total;
           wanted != status.total)
    fmt::print(
        stderr,
        "troupe: node {0} has {1}, and its config says {2}; `troupe drain {0}` and `troupe up` "
        "restart it\n",
        node.name, describe(status.total), describe(wanted));
}

/// Stops the config's nodes on this host, and also those that it has since renamed or dropped.
std::size_t stop_own_nodes(const config::cluster& cluster) {
  auto nodes = running_nodes(cluster);
  std::erase_if(nodes, [&](const auto& each) {
    std::error_code ignored;
    return !fs::equivalent(node::started_from(cluster, each), cluster.file, ignored);
  });
  for (const auto& each : cluster.nodes) {
    if (const auto reason = why_foreign(cluster, each))
      fmt::print(stderr, "troupe: {}\n", *reason);
    else if (std::ranges::count(nodes, each.name, &config::node::name) == 0)
      nodes.push_back(each);
  }
  return stop_nodes(cluster, nodes);
}

/// `unready` gives what a node still lacks, or an empty text once it is ready.
template <class Check> void await_nodes(const std::vector<config::node>& nodes, Check unready) {
  const auto deadline = steady_clock::now() + longest_join;
  for (const auto& each : nodes) {
    for (;; std::this_thread::sleep_for(10ms)) {
      const std::string problem = unready(each);
      if (problem.empty())
        break;
      if (steady_clock::now() > deadline)
        throw error(fmt::format("node {} ({}) has not joined in {} s: {}", each.name,
                                to_string(each.address), longest_join.count(), problem));
    }
  }
}

/// Starts them on this host, and waits until they answer. If one fails, all are stopped again.
void start_nodes(const net::dialler& dialler, const config::cluster& cluster,
                 const std::vector<config::node>& nodes) {
  std::deque<started_node> started;
  for (const auto& each : nodes)
    started.emplace_back(cluster, each);
  await_nodes(nodes, [&](const config::node& each) {
    for (auto& process : started)
      process.require_alive();
    return ask_node(dialler, each).problem;
  });
  for (auto& process : started)
    process.keep();
}

/// Gives 1 if it was running and has gone.
std::size_t ask_to_quit(const net::dialler& dialler, const node_report& report) try {
  if (!report.status)
    return 0;
  return await_exit(*give_order(dialler, report.node, protocol::quit_node{}, {})) ? 1 : 0;
} catch (const error&) {
  return 0; // The caller then stops its process by other means.
}

/// While their nodes still run. One that cannot be saved replays its calls when it comes back.
void save_durable_actors(const net::dialler& dialler, const config::cluster& cluster) try {
  const auto head = ask_node(dialler, head_of(node::at_present_head(cluster)));
  if (head.status && head.status->head)
    give_order(dialler, head.node, protocol::save_durable{}, "cannot save the durable actors");
} catch (const error& problem) {
  fmt::print(stderr, "troupe: {}\n", problem.what());
}

} // namespace

void up(const config::cluster& cluster) {
  check_standbys(cluster);
  make_secret(cluster);
  const auto secret = load_secret(cluster);
  const net::dialler dialler(secret);
  const auto turn = take_turn(cluster.state_dir);
  std::vector<config::node> missing;
  std::vector<host_share> hosts;
  for (const auto& report :
       side_by_side(cluster.nodes, [&](const auto& each) { return ask_node(dialler, each); })) {
    if (!is_here(report.node) && !report.status)
      add_to_its_host(hosts, report.node);
    else if (is_missing_here(cluster, report))
      missing.push_back(report.node);
    else
      warn_if_amiss(report.node, *report.status);
  }
  if (environment("TROUPE_DATABASE") && std::ranges::any_of(cluster.nodes, [&](const auto& each) {
        return may_be_head(cluster, each.name) && !is_here(each);
      }))
    throw error("TROUPE_DATABASE would not reach the head's host; set database in the config");
  // The nodes that have started stay, whatever becomes of another host.
  start_nodes(dialler, cluster, missing);
  const auto counts = side_by_side(hosts, [&](const host_share& each) {
    const remote_host host(cluster, each.first);
    host.equip();
    host.start(each.second, secret);
    return each.second.size();
  });
  await_nodes(cluster.nodes, [&](const config::node& each) -> std::string {
    const auto report = ask_node(dialler, each);
    if (!report.status)
      return report.problem;
    return report.status->joined ? "" : "it cannot reach the head: " + report.status->join_problem;
  });
  fmt::print("cluster {} is up with {} ({} started)\n", cluster.name,
             counted(std::ssize(cluster.nodes), "node"),
             std::accumulate(counts.begin(), counts.end(), missing.size()));
}

void start_here(const config::cluster& cluster, const std::vector<std::string>& names) {
  const auto secret =
      config::parse_secret(read_all(STDIN_FILENO, 4096, "cannot read the secret"), "that was sent");
  const net::dialler dialler(secret);
  // Not the folder that `up` holds, which may be this very one.
  const auto turn = take_turn(cluster.state_dir / "nodes");
  adopt_secret(cluster, secret);
  std::vector<config::node> missing;
  for (const auto& name : names) {
    // Its own host may not reach it by the address that others use.
    auto node = node_named(cluster, name);
    node.address = config::nearby(node.listen);
    if (is_missing_here(cluster, ask_node(dialler, node)))
      missing.push_back(node);
  }
  start_nodes(dialler, cluster, missing);
}

void stop_here(const config::cluster& cluster, const std::vector<std::string>& names) {
  for (const auto& name : names)
    if (stop_nodes(cluster, {{.name = name}}) > 0)
      fmt::print("stopped node {}\n", name);
}

void down(const config::cluster& cluster) {
  const net::dialler dialler(has_secret(cluster) ? load_secret(cluster) : "none");
  save_durable_actors(dialler, cluster);
  auto stopped = stop_own_nodes(cluster);
  auto reports =
      side_by_side(cluster.nodes, [&](const auto& each) { return ask_node(dialler, each); });
  for (auto& each : reports)
    if (!each.answered_as.empty()) // It was started from an earlier version of the config.
      each = ask_node(
          dialler,
          {.address = each.node.address, .listen = each.node.listen, .ssh = each.node.ssh});
  const auto gone =
      side_by_side(reports, [&](const auto& each) { return ask_to_quit(dialler, each); });
  std::vector<host_share> hosts;
  std::optional<config::address> stranger;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const auto& [node, status, problem, answered_as] = reports[i];
    stopped += gone[i];
    if (problem == net::secret_refused)
      stranger = node.address;
    else if (gone[i] == 0 && !is_here(node))
      add_to_its_host(hosts, node);
    else if (gone[i] == 0 && status)
      throw error(fmt::format("node {} ({}) does not end", node.name, to_string(node.address)));
  }
  const auto counts = side_by_side(hosts, [&](const host_share& each) {
    return remote_host(cluster, each.first).stop(each.second);
  });
  if (stranger)
    throw error(
        fmt::format("a node at {} has another secret, and is left running; if it is of this "
                    "cluster, send its process SIGTERM",
                    to_string(*stranger)));
  fmt::print("cluster {} is down ({} stopped)\n", cluster.name,
             std::accumulate(counts.begin(), counts.end(), stopped));
}

} // namespace troupe::cli

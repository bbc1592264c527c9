#include "node/head_history.hpp"

#include "node/status_json.hpp"
#include "observe/log.hpp"

namespace troupe::node {

head_history::head_history(config::cluster cluster, const std::filesystem::path& folder,
                           const config::address& own, const std::string& secret,
                           history::inquirer ask)
    : cluster_(std::move(cluster)), dialler_(secret),
      store_(folder / "history", std::move(ask), {}) {
  if (!cluster_.dashboard.on)
    return;
  try {
    start_dashboard(own, secret);
  } catch (const error& problem) {
    // The address may be another host's, or still the last head's.
    if (cluster_.standby.empty())
      throw;
    observe::log(level::warn, "this head serves no dashboard: {}", problem.what());
  }
}

void head_history::start_dashboard(const config::address& own, const std::string& secret) {
  const auto& shown = dashboard_.emplace(cluster_.dashboard, secret, store_, [this, own] {
    // Its own host may not reach the head by the address that others use.
    auto from_here = cluster_;
    for (auto& each : from_here.nodes)
      each.address = each.name == cluster_.head ? own : each.address;
    auto reports = survey(dialler_, from_here);
    for (auto& each : reports)
      if (each.node.name == cluster_.head)
        each.node.address = head_of(cluster_).address;
    return status_json(cluster_, reports);
  });
  observe::log(level::info, "the dashboard listens on {}", to_string(shown.address()));
}

void head_history::serve(net::purpose why, net::stream& caller) {
  if (why == net::purpose::history_reader)
    return history::serve(store_, caller);
  caller.patience = limits::driver_silence;
  // Each receipt follows the excerpt's effect, so the last follows the job's file.
  bool owes_receipt = false;
  store_.follow([&] {
    if (std::exchange(owes_receipt, true))
      caller.send(true);
    return history::receive_excerpt(caller);
  });
  caller.send(true);
}

} // namespace troupe::node

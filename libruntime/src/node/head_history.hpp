#pragma once

#include "config/cluster.hpp"
#include "dashboard/server.hpp"
#include "history/history_store.hpp"
#include "net/tcp.hpp"

namespace troupe::node {

/// The head's history store, and the dashboard that shows it. Thread-safe.
class head_history {
public:
  /// `cluster` has this node as its head. `own` is where this process reaches the head. Throws
  /// `error` if the dashboard's address cannot be had, unless it has standbys.
  head_history(config::cluster cluster, const std::filesystem::path& folder,
               const config::address& own, const std::string& secret, history::inquirer ask);
  ~head_history() { dialler_.stop()->fire(); }

  /// Serves a driver or a reader until it has finished.
  void serve(net::purpose why, net::stream& caller);
  std::string trouble() { return store_.trouble(); }

  /// Where the dashboard is bound, or empty.
  std::string dashboard() const { return dashboard_ ? to_string(dashboard_->address()) : ""; }

private:
  void start_dashboard(const config::address& own, const std::string& secret);

  config::cluster cluster_;
  net::dialler dialler_;
  history::history_store store_;
  std::optional<dashboard::server> dashboard_;
};

} // namespace troupe::node

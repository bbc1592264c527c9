#pragma once

#include "node/head_history.hpp"
#include "node/head_services.hpp"
#include "node/submissions.hpp"

namespace troupe::node {

/// All that a node has as the head, from its start or from when it takes over. Thread-safe.
class head_role {
public:
  /// Loads what is stored. `cluster` has this node as its head, and the seat has been taken. Throws
  /// `error`.
  head_role(config::cluster cluster, const head_seat& seat, const net::dialler& dialler,
            executable_cache& programs, net::network& net);

  /// `own` is where this process reaches itself. Throws `error`.
  void start(const config::address& own, const std::string& secret);
  /// Call it with the dialler's interrupter fired, and before the network stops.
  void stop();

  head_services& services() { return services_; }
  protocol::head_status status();
  /// Each serves a connection until it ends.
  void serve_history(net::purpose why, net::stream& caller) { history_.value().serve(why, caller); }
  void serve_jobs(net::stream& caller);

private:
  config::cluster cluster_;
  const head_seat& seat_;
  executable_cache& programs_;
  net::network& net_;
  head_services services_;
  std::optional<submissions> submissions_;
  std::optional<head_history> history_;
};

} // namespace troupe::node

#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "config/cluster.hpp"
#include "head/head_actor.hpp"
#include "net/tcp.hpp"

namespace troupe::node {

/// Keeps a node joined to the head. Jobs carry on without the head, so it tries for ever.
/// Thread-safe.
class joiner final : public head::observer {
public:
  /// Gives the node's description, on the network's thread. `host` is the node's own end of its
  /// link to the head, or empty.
  using describer = std::function<protocol::node_description(const std::string& host)>;

  struct standing {
    bool joined = false;
    bool has_ever_joined = false;
    std::string problem;
  };

  joiner(const config::cluster& cluster, const net::dialler& dialler)
      : cluster_(cluster), dialler_(dialler) {}

  void start(net::network& net, bool is_head, describer describe);
  /// Fire the dialler's interrupter first.
  void stop() { threads_.stop(); }

  /// Tells the head of a change. Only on the network's thread.
  void announce(const std::string& host = {});
  standing status();

  void on(protocol::members news) override;
  void on(protocol::join_refused news) override;
  void link_lost(link_id link) override;

private:
  void stay_joined();
  void note_problem(const std::string& problem, level severity);

  const config::cluster& cluster_;
  const net::dialler& dialler_;
  net::network* net_ = nullptr;
  describer describe_;
  std::mutex mutex_;
  std::optional<link_id> link_;
  standing standing_;
  thread_pool threads_;
};

} // namespace troupe::node

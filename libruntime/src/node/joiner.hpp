#pragma once

#include "config/cluster.hpp"
#include "head/head_actor.hpp"
#include "net/reconnecting_link.hpp"
#include "net/tcp.hpp"
#include "scheduler/scheduler_actor.hpp"

namespace troupe::node {

/// Keeps a node joined to the head. Jobs carry on without the head, so it tries for ever.
/// Thread-safe.
class joiner final : public head::observer {
public:
  struct join_status {
    bool joined = false;
    bool has_ever_joined = false;
    std::string problem;
  };

  /// `port` is the one that the node has bound.
  joiner(const config::cluster& cluster, const config::node& self, std::uint16_t port,
         const net::dialler& dialler, net::network& net)
      : cluster_(cluster), self_(self), port_(port), dialler_(dialler), net_(net) {}

  /// The node's scheduler must be running, and if it `is_head` the head too.
  void start(bool is_head);
  /// This node has become the head, whose actors are running.
  void join_self();
  /// Fire the dialler's interrupter first.
  void stop();

  /// Tells the scheduler, and then the head.
  void set_draining(bool on);
  join_status status();

  void on(protocol::members news) override;
  void on(protocol::join_refused news) override;
  void link_lost(link_id link) override;

private:
  void join();
  /// Gives the node's description, as changed.
  protocol::node_description update(const scheduler::update_node& change);
  void note_problem(const std::string& problem, level severity);

  const config::cluster& cluster_;
  const config::node& self_;
  std::uint16_t port_;
  const net::dialler& dialler_;
  net::network& net_;
  net::reconnecting_link link_;
  std::atomic<bool> is_head_ = false;
  /// Keeps the node's descriptions in order on their way to the head.
  std::mutex announcing_;
  std::mutex mutex_;
  join_status status_;
  /// As it was last sent to the head.
  protocol::node_description about_;
  thread_pool threads_;
};

} // namespace troupe::node

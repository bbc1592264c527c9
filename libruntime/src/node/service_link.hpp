#pragma once

#include "config/cluster.hpp"
#include "coordination/coordination_actor.hpp"
#include "net/reconnecting_link.hpp"
#include "net/tcp.hpp"

namespace troupe::node {

/// A session with one of the head's services, and its link to the head, which it dials again when
/// that is lost. Thread-safe, but not for destroying on its own network's thread.
template <class Channel> class service_link {
public:
  /// Throws `cluster_unreachable`, or `error` if the secret cannot be read. A process that runs
  /// `inside` the cluster knows that there is a head, so if that is down its calls wait for it.
  service_link(config::cluster cluster, bool inside);
  /// To the service of an embedded node, at its Unix socket.
  explicit service_link(std::string local_name);
  ~service_link() { stop(); }

  /// Never blocks. The destructor lets the session carry out all that is posted.
  void post(coordinator::session_command<Channel> command) { net_.tell(std::move(command)); }

private:
  void start_session();
  void dial();
  void keep_dialled();
  void stop();

  config::cluster cluster_;
  std::string local_name_;
  net::dialler dialler_;
  object_id id_ = random_id();
  net::reconnecting_link link_;
  /// Set at the first word from the service, or at the first loss of its link.
  std::promise<void> heard_;
  std::once_flag heard_once_;
  net::network net_;
  thread_pool threads_;
};

} // namespace troupe::node

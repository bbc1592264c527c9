#pragma once

#include <condition_variable>
#include <mutex>

#include "config/cluster.hpp"
#include "coordination/coordination_actor.hpp"
#include "net/tcp.hpp"

namespace troupe::node {

/// A session with one of the head's services, and its link to the head, which it dials again when
/// that is lost. Thread-safe, but not for destroying on its own network's thread.
template <class Channel> class service_link {
public:
  using session = coordinator::basic_session<Channel>;

  /// Throws `cluster_unreachable`, or `error` if the secret cannot be read. A process that runs
  /// `inside` the cluster knows that there is a head, so if that is down its calls wait for it.
  service_link(config::cluster cluster, bool inside);
  /// To the service of an embedded node, at its Unix socket.
  explicit service_link(std::string local_name);
  service_link(const service_link&) = delete;
  service_link& operator=(const service_link&) = delete;
  ~service_link() { stop(); }

  /// Runs `action` later, on the network's thread. The destructor lets those that are posted run.
  /// Never blocks, as that thread may be waiting for the caller.
  void post(std::function<void(session&)> action);

private:
  void start_session();
  void dial();
  void keep_dialled();
  void stop();

  config::cluster cluster_;
  std::string local_name_;
  net::dialler dialler_;
  std::mutex mutex_;
  std::condition_variable changed_;
  /// `self` while there is none.
  link_id link_ = link_id::self;
  bool heard_ = false;
  bool stopping_ = false;
  std::vector<std::function<void(session&)>> posted_;
  net::network net_;
  coordinator::session_access<Channel> session_;
  thread_pool threads_;
};

} // namespace troupe::node

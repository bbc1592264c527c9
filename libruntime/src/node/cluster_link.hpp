#pragma once

#include "config/cluster.hpp"
#include "head/head_actor.hpp"
#include "net/reconnecting_link.hpp"
#include "net/tcp.hpp"
#include "node/executables.hpp"
#include "node/head_dialling.hpp"
#include "store/transfers.hpp"

namespace troupe::node {

/// What keeps an earlier driver of a resumable job from coming back in place of a later one.
struct driver_claim {
  /// From zero.
  int run;
  /// Comes before each dial, and throws `error` unless this driver still has the job.
  std::function<void()> confirm;
  /// It waits for a head for as long as that takes, as a submitted driver has nobody to try again.
  bool is_patient = false;
};

/// A driver's links to a cluster. It opens the job on every node that the head calls alive, now or
/// later, and dials again when a link is lost. Thread-safe.
class cluster_link final : public head::observer {
public:
  /// Throws `error` if the secret cannot be read. `job` gets its program's hash here.
  /// A resumable job gives its `claim`.
  cluster_link(config::cluster cluster, protocol::open_job job, store::object_store& store,
               std::optional<driver_claim> claim = {});

  store::transfers& transfers() { return transfers_; }

  /// Returns once the job is open on every live node, or has had a few seconds to be. Throws
  /// `cluster_unreachable` if the head does not answer. `listed` hears of each change of members.
  void connect(net::network& net, std::function<void(const protocol::members&)> listed);

  /// Waits until the job is open on that node, but no longer than it takes a node to join.
  void await_node(const std::string& name);
  /// For a host: tells the owner on that node, and calls `lost` once that link is gone, or at once
  /// if there is none.
  void serve_owner(const std::string& node, protocol::host_ready record, void (*lost)());

  /// Closes every link, and dials no more. Does not wait.
  void hang_up() { end(true); }
  /// Call before the network stops.
  void stop();

  void job_opened(link_id link);
  void on(protocol::members news) override;
  void on(protocol::join_refused) override {}
  void link_lost(link_id link) override;

private:
  struct peer {
    net::reconnecting_link link;
    /// The connection on which it pulls objects, or -1.
    int offer_socket = -1;
    bool listed = false;
    bool attended = false;
    /// The latest link on which the job has opened.
    std::optional<link_id> opened;
    /// Why the last dial failed.
    std::string problem;
    config::address address;
  };

  void end(bool close_links);
  /// These three need the lock. The first gives the node.
  peer& choose_head(const present_head& found);
  void start_attending(const std::string& name, peer& node);
  void subscribe_by(link_id link);
  /// Finds the head again whenever it is lost, until `stop`.
  void follow_head();
  void reach_first_head();
  void dial(const std::string& name, peer& node, const config::address& where);
  /// Keeps a node dialled, and answers its pulls, until `stop`.
  void attend(const std::string& name, peer& node);
  /// Closes a link on which the job does not open in time. The node's heartbeats would keep up one
  /// that is stalled only on the way there.
  void await_opening(peer& node);
  void offer_objects(peer& node, const config::address& where);

  config::cluster cluster_;
  net::dialler dialler_;
  program program_;
  protocol::open_job job_;
  std::optional<driver_claim> claim_;
  store::transfers transfers_;
  std::function<void(const protocol::members&)> listed_;
  net::network* net_ = nullptr;

  std::mutex mutex_;
  std::condition_variable changed_;
  /// By name.
  std::map<std::string, peer> peers_;
  std::optional<link_id> owner_link_;
  void (*owner_lost_)() = nullptr;
  bool heard_members_ = false;
  bool has_had_head_ = false;
  bool stopping_ = false;
  /// Empty while the head is being looked for.
  std::string head_name_;
  std::optional<link_id> head_link_;
  pacer head_search_;
  thread_pool threads_;
};

} // namespace troupe::node

/// Nodes and drivers, and how they find each other.
#pragma once

#include <deque>

#include "sim/head.hpp"
#include "sim/node.hpp"
#include "sim/tracker.hpp"

namespace sim {

class cluster;

/// One run of `troupe node`.
class daemon final : public station {
public:
  daemon(cluster& all, host& machine, const protocol::node_description& self,
         std::uint64_t store_bytes, bool is_head);

  node* work = nullptr;
  /// Null unless it is the head.
  head* role = nullptr;
  /// It has ended of its own accord.
  bool drained = false;

private:
  void be_head();
  void join_head();

  cluster& all_;
  protocol::node_description self_;
  mailbox queue_{*this};
  std::optional<link_id> head_;
};

/// A user's program. With no cluster around it, its own node runs the work.
class driver final : public station {
public:
  struct settings {
    protocol::node_description own;
    std::uint64_t store_bytes;
    std::uint64_t lineage_bytes;
    std::function<void(const std::string&)> warned;
    /// Set for the driver of a detached actor.
    std::optional<protocol::driver_ready> detached{};
  };

  driver(cluster& all, host& machine, const settings& chosen);

  protocol::open_job job;
  node* work = nullptr;
  tracker* records = nullptr;

private:
  void dial();
  void await_opening(link_id link, failure_detector patience);

  cluster& all_;
  mailbox queue_{*this};
  std::set<std::string> listed_;
  std::map<std::string, link_id> linked_;
  /// Until it is sent.
  std::optional<protocol::driver_ready> detached_;
};

class cluster {
public:
  struct member {
    host machine;
    protocol::node_description about;
    std::uint64_t store_bytes;
    daemon* running = nullptr;
  };

  /// The first is the head.
  std::deque<member> members;
  std::vector<driver*> drivers;
  /// Of detached actors.
  std::vector<driver*> detached_drivers;
  disk head_disk;
  disk coordination_disk;
  disk data_disk;
  troupe::data::service_config data_rules;

  /// Does nothing if the node is running.
  void start(member& which);
  /// The live ones, those in drivers included.
  std::vector<node*> nodes() const;
  node::directory directory();
};

} // namespace sim

/// Nodes and drivers, and how they find each other.
#pragma once

#include <deque>

#include "sim/node.hpp"
#include "sim/shards.hpp"
#include "sim/tracker.hpp"

namespace sim {

class cluster;

/// One run of `troupe node`.
class daemon final : public station {
public:
  daemon(cluster& all, host& machine, const protocol::node_description& self,
         std::uint64_t store_bytes, bool is_head);

  node* work = nullptr;
  owner* shards = nullptr;
  /// Null unless it is the head.
  registry* groups = nullptr;
  /// It has ended of its own accord.
  bool drained = false;

  void set_draining(bool on);

private:
  void be_head();
  void join_head();
  station& start_host(const troupe::durable::host_order& order);

  cluster& all_;
  protocol::node_description self_;
  mailbox queue_{*this};
  std::optional<link_id> head_;
};

/// A user's program. With no cluster around it, its own node runs the work.
class driver final : public station {
public:
  /// What makes it a host of durable actors.
  struct hosting {
    troupe::object_id job;
    std::uint64_t run;
    std::string node;
  };

  struct settings {
    protocol::node_description own;
    std::uint64_t store_bytes;
    std::uint64_t lineage_bytes;
    std::function<void(const std::string&)> warned;
    std::optional<hosting> hosts{};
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
  std::optional<hosting> hosts_;
  std::optional<link_id> owner_;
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
  /// Of durable actors.
  std::vector<driver*> hosts;
  database durable_state;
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

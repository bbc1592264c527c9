/// Nodes and drivers, and how they find each other.
#pragma once

#include <deque>

#include "sim/job_disk.hpp"
#include "sim/node.hpp"
#include "sim/shards.hpp"
#include "sim/tracker.hpp"

namespace sim {

class cluster;

enum class rank { member, head, standby };

/// One run of `troupe node`.
class daemon final : public station {
public:
  daemon(cluster& all, host& machine, const protocol::node_description& self,
         std::uint64_t store_bytes, rank configured);

  node* work = nullptr;
  owner* shards = nullptr;
  /// Null unless it is the head.
  registry* groups = nullptr;
  /// It has ended of its own accord.
  bool drained = false;

  void set_draining(bool on);
  bool is_sure_to_be_head() const { return groups != nullptr && world::now() < held_until_; }

private:
  /// Takes the lease if it is free, renews it, or steps down.
  void mind_lease(rank configured);
  void be_head();
  void join_head();
  station& start_host(const troupe::durable::host_order& order);

  cluster& all_;
  protocol::node_description self_;
  mailbox queue_{*this};
  std::optional<link_id> head_;
  instant held_until_ = instant::max();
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
    /// Null unless its job can resume.
    job_disk* record = nullptr;
  };

  driver(cluster& all, host& machine, const settings& chosen);

  protocol::open_job job;
  node* work = nullptr;
  tracker* records = nullptr;

private:
  void dial();
  void subscribe_by(link_id link);
  void await_opening(link_id link, failure_detector patience);

  cluster& all_;
  mailbox queue_{*this};
  /// Empty while it has none.
  std::string head_;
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
    rank configured = rank::member;
    daemon* running = nullptr;
  };

  std::deque<member> members;
  bool has_standby = false;
  /// The last that has become the head, and when its lease runs out.
  daemon* head = nullptr;
  instant lease_end{};
  std::function<void(const daemon&)> on_step_down = [](const daemon&) {};
  std::vector<driver*> drivers;
  /// Of durable actors.
  std::vector<driver*> hosts;
  database durable_state;
  disk coordination_disk;
  disk data_disk;
  troupe::data::service_config data_rules;

  /// Null if that process could reach none now.
  daemon* find_head(const station& asker) const;
  /// Does nothing if the node is running.
  void start(member& which);
  /// The live ones, those in drivers included.
  std::vector<node*> nodes() const;
  node::directory directory();
};

} // namespace sim

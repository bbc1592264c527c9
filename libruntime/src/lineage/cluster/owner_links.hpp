#pragma once

#include <list>

#include "lineage/cluster/head_link.hpp"
#include "lineage/cluster/node_table.hpp"

namespace troupe::lineage {

/// A tracker's requests to durable actors. Each is kept until it is answered, and sent again, in
/// order, to every new owner of its shard and by every new link. Does no I/O and reads no clock.
class owner_links {
public:
  explicit owner_links(const node_table& nodes) : nodes_(nodes) {}

  service_link<protocol::to_registry> registry;
  std::map<link_id, protocol::outbox<protocol::to_owner>> out;

  /// Why the registry cannot store anything, if so.
  const std::string& registry_trouble() const { return registry_trouble_; }
  bool registry_answers() const { return registry.link() && registry_trouble_.empty(); }
  bool idle() const { return requests_.empty(); }
  /// Continues a sentence about an unanswered request that no owner is serving. Otherwise empty.
  std::string obstacle_of(task_id id) const;
  bool has_obstacles() const { return may_have_unserved_ || is_stale_; }

  /// `type` is empty for a detached actor.
  void send(protocol::request asked, std::string_view type, instant now);
  void send(protocol::detach asked, instant now);
  /// Ends a request, and gives what would confirm it, if it was one to an owner.
  std::optional<protocol::confirm> finish(task_id id);
  bool is_pending(task_id id) const { return places_.contains(id); }
  /// Whether that ends a request: not if it has been sent to another owner, who may run it again.
  bool awaits(const protocol::answered& reply) const;
  void send(const protocol::confirm& record);
  /// To every owner that has had a request.
  template <class Record> std::set<link_id> broadcast(const Record& record) {
    std::set<link_id> links;
    for (auto& [link, records] : out) {
      records.add(record);
      links.insert(link);
    }
    return links;
  }
  /// Whether any has been sent since this was last asked.
  bool take_news() { return std::exchange(has_sent_, false); }

  void on(link_id from, protocol::registry_reached&& record);
  /// Gives the requests that it dooms, if it tells of an `absence`.
  std::vector<task_id> on(protocol::shard_map&& record);
  void on(const protocol::disowned& record);
  void on(link_id from, protocol::owner_trouble&& record);
  void link_lost(link_id link);
  void nodes_changed() { is_stale_ = true; }

  /// Sends what has come to have a new owner or link.
  void refresh(instant now, protocol::wall_time wall);
  /// Those that have waited too long for an owner. No durable caller's ever has.
  std::vector<task_id> overdue(instant now) const;

private:
  struct destination {
    link_id link{};
    protocol::grant_id grant{};
    friend bool operator==(const destination&, const destination&) = default;
  };

  struct group_map {
    std::string type;
    protocol::shard_map told{};
    /// For each shard, with no grant if it cannot be reached.
    std::vector<destination> owners{};
  };

  struct pending {
    protocol::request asked;
    protocol::shard_index shard = 0;
    /// In place of `asked`, which then has only its id.
    std::unique_ptr<protocol::detach> spawn{};
    std::optional<destination> sent_to{};
    std::optional<instant> unserved_since{};
    /// Its receipt may have been dropped, so it must not be sent again.
    bool has_lapsed = false;
  };

  void ask_for(protocol::group_id group, const group_map& known);
  void resolve(group_map& known) const;
  std::optional<destination> destination_of(protocol::group_id group,
                                            protocol::shard_index shard) const;
  void add(pending&& made, instant now);
  void forward(pending& each, instant now);

  const node_table& nodes_;
  std::string registry_trouble_;
  std::map<link_id, std::string> troubles_;
  std::map<protocol::group_id, group_map> maps_;
  std::list<pending, pool_allocator<pending>> requests_;
  id_map<decltype(requests_)::iterator> places_;
  protocol::wall_time last_refresh_ = 0;
  /// Some destination may have changed since the last `refresh`.
  bool is_stale_ = false;
  bool may_have_unserved_ = false;
  bool has_sent_ = false;
};

} // namespace troupe::lineage

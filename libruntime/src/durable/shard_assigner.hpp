#pragma once

#include "durable/group_table.hpp"

namespace troupe::durable {

/// The owners, and who has which shard. A shard has one owner at a time: it is granted only once
/// the last has released it, or in the commit that closes that one's epoch.
class shard_assigner {
public:
  struct settings {
    /// Empty for SQLite.
    std::string database{};
    /// The nodes that are likely to join at the start.
    std::vector<std::string> configured{};
    /// Whether the shards of such a group are to have an owner. Null for all.
    std::function<bool(const protocol::actor_origin&)> can_run{};
  };

  shard_assigner(settings chosen, group_table& groups, commitment& next, instant now)
      : settings_(std::move(chosen)), groups_(groups), next_(next), started_(now) {}

  std::set<protocol::epoch> open_epochs() const;
  /// Null unless that link is an owner's.
  const std::string* name_of(link_id owner) const;

  void on(link_id from, const protocol::owner_joined& record);
  void on(link_id from, const protocol::granted& record);
  void on(link_id from, const protocol::released& record);
  void link_lost(link_id link);

  /// Whatever decides its owners or its program has changed.
  void reconsider(group_id id) { unsettled_.insert(id); }
  void reconsider_all();
  /// Has all of its shards released, with that long for their running work.
  void revoke_all(group& target, instant::duration patience);
  /// While it is set, no shard is to have an owner.
  bool is_closed = false;
  /// Whether it is waiting for the nodes that start together with the head.
  bool is_gathering() const { return is_gathering_; }

  protocol::shard_map map_of(const group& which) const;
  /// Makes the moves that are due, and tells the watchers of any changes.
  void flush(instant now);

private:
  struct owner {
    protocol::node_description node;
    protocol::epoch writer;
  };

  std::vector<link_id> takers_for(const group& target) const;
  std::optional<link_id> place_detached(const group& target,
                                        const std::vector<link_id>& takers) const;
  void revoke(group& target, const shard_lists& shards, instant::duration patience);
  void settle(group& target);
  void vacate(group& target, seat& place, std::string because);

  settings settings_;
  group_table& groups_;
  commitment& next_;
  instant started_;
  bool is_gathering_ = true;
  std::map<link_id, owner> owners_;
  std::uint64_t last_grant_ = random_id().high >> 1U;
  std::set<group_id> unsettled_;
  std::set<group_id> remapped_;
};

} // namespace troupe::durable

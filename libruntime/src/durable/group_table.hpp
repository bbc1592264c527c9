#pragma once

#include <deque>

#include "core/time.hpp"
#include "durable/formats.hpp"
#include "durable/placement.hpp"
#include "protocol/batch.hpp"
#include "protocol/status.hpp"

namespace troupe::durable {

/// Changes to the stored groups, and all that may be done only once they are stored.
struct commitment {
  /// It is given nothing, or else the problem.
  using reply = std::function<void(const std::string&)>;

  std::vector<storage::change> changes;
  /// The open epochs or the programs to keep have changed, which takes a commit too.
  bool must_commit = false;
  std::map<link_id, protocol::outbox<protocol::to_tracker>> to_trackers;
  std::map<link_id, protocol::outbox<protocol::to_owner>> to_owners;
  std::vector<reply> replies;
  /// Set when it may have shrunk: the executables that are still needed.
  std::optional<std::set<std::string>> executables;

  bool has_sequel() const {
    return !to_trackers.empty() || !to_owners.empty() || !replies.empty() || executables;
  }
};

struct upgrade {
  protocol::upgrade_group wish;
  std::function<void(protocol::upgrade_outcome)> done;
  instant began;
  /// All of its shards have been released, and a detached actor's is given to the new program.
  bool is_on_probation = false;
  /// No owner has said whether the detached actor is saved.
  bool has_lost_owner = false;
  /// As `protocol::released` has them.
  std::uint64_t logged_calls = 0;
  std::string why_unsaved{};
};

struct group {
  group_id id;
  stored_group about;
  std::vector<seat> seats = std::vector<seat>(shards_of(about.origin));
  /// As `protocol::grant` has it.
  std::string because = "when the head restarted";
  /// The trackers that follow its `shard_map`.
  std::set<link_id> watchers{};
  std::map<link_id, protocol::group_usage> usage{};
  /// By owners that no longer have it.
  std::uint64_t calls_finished_elsewhere = 0;
  std::optional<upgrade> upgrading{};

  bool is_entity() const { return about.origin.is_entity; }
  bool is_live() const { return !about.end && !about.is_removed; }
  bool is_vacant() const;
};

/// The types of entities and the detached actors that a cluster has, and their names.
class group_table {
public:
  explicit group_table(commitment& next) : next_(next) {}

  /// Throws `codec::malformed`.
  void load(std::string_view key, std::string_view value);
  std::map<group_id, group>& all() { return groups_; }
  const std::map<group_id, group>& all() const { return groups_; }
  /// Null if there is none.
  group* find(group_id id);

  /// Why no such group can be added, or nothing.
  std::string refusal_of(const protocol::actor_origin& origin) const;
  group& add(group_id id, stored_group about);
  void store(const group& changed);
  /// Erases all of its rows.
  void erase(group_id id);
  /// Why that group has gone, if it was one of the last few.
  std::optional<protocol::failure> end_of(group_id id) const;

  protocol::directory directory() const;
  /// Whether that has changed since this was last asked. If so, the next commitment says which
  /// executables are needed.
  bool take_change();

private:
  commitment& next_;
  std::map<group_id, group> groups_;
  std::deque<std::pair<group_id, protocol::failure>> recent_ends_;
  bool has_changed_ = true;
};

} // namespace troupe::durable

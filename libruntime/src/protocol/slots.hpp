/// The records by which slots are reserved, and by which a gang's ranks learn of each other.
///
/// A job's tracker asks the head, which chooses nodes. The tracker then has each of those hold its
/// `share`. The nodes have the last word, so a head with a stale view can cause a retry, but never
/// give a slot twice. That is why the head need store none of this.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "protocol/task.hpp"

namespace troupe::protocol {

/// As `allocation_options`. It travels as the arguments of `allocate`, whose result is each slot's
/// node.
struct slot_wish {
  int slots = 0;
  int nodes = 0;
  map_by order = map_by::slot;
  bool oversubscribe = false;
  resources each{.cpus = 1};
  std::vector<host> hosts{};
  bool wait = false;
  std::uint64_t timeout_ns = 0;
  /// It only asks where the slots would be.
  bool preview = false;
};

// Between a scheduler and a tracker.

/// Sent whenever it changes.
struct node_usage {
  /// The GPUs and custom resources that actors have for life.
  resources held{};
  /// What has been in use by running work for a while.
  resources busy{};
  /// The shares of other jobs.
  resources reserved{};
  int reserved_slots = 0;

  friend bool operator==(const node_usage&, const node_usage&) = default;
};

struct hold_share {
  object_id id;
  /// Counts the tries to place the allocation.
  std::uint32_t round;
  int slots;
  resources each;
  /// It may take more CPUs than the node has.
  bool overcommits;
  /// The slots that a list of hosts has given the node, in place of its CPUs.
  std::optional<int> listed_cpus{};
};

struct drop_share {
  object_id id;
};

/// The share is empty and ready, or the node has given it up.
struct share_news {
  object_id id;
  std::uint32_t round;
  std::string problem{};
};

// Between a tracker and the head.

/// It waits until it is granted or withdrawn. Sent again, it keeps its place.
struct want_slots {
  object_id id{};
  std::uint32_t round = 0;
  slot_wish wish{};
  /// The nodes that the job can use.
  std::map<std::string, node_usage> offers{};
};

/// What an allocation has now, by node. With nothing, it is freed or withdrawn.
struct have_slots {
  object_id id{};
  resources each{};
  std::map<std::string, int> counts{};
};

struct slots_answer {
  object_id id{};
  std::uint32_t round = 0;
  /// Empty while it must wait.
  std::vector<std::string> nodes{};
  /// Why it must.
  std::string problem{};
};

// Between a gang and its board in the tracker.

struct rank_failure {
  int rank = 0;
  /// Continues the sentence that "rank 3" starts.
  std::string text{};
  /// Another generation might do better.
  bool by_chance = true;
};

enum class gang_verb : std::uint8_t { look, announce, finish, fail, save, restore, wait };

struct gang_note {
  gang_verb verb = gang_verb::look;
  int generation = 0;
  int size = 0;
  int rank = 0;
  /// The rank that the answer is about.
  int peer = 0;
  std::string address{};
  /// For `finish` and `wait`: how many messages it has sent to each other rank. Under its own rank,
  /// a `wait` has how many have come from `peer`.
  std::map<int, std::uint64_t> sent{};
  rank_failure failure{};
  object_id state{};
};

struct gang_news {
  /// The first of that generation.
  std::optional<rank_failure> failure{};
  /// Empty until the peer has announced it.
  std::string address{};
  /// Set once the peer has returned: how many messages it sent to the asker.
  std::optional<std::uint64_t> last_message{};
  /// For `restore`. Zero if nothing is saved.
  object_id state{};
  /// How often all ranks have saved something new, in all generations.
  std::uint64_t saves = 0;
};

} // namespace troupe::protocol

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lineage/cluster/head_link.hpp"
#include "lineage/cluster/node_table.hpp"
#include "slots/mapping.hpp"

namespace troupe::lineage {

/// A job's allocations: getting their slots, and sending work to them. While there is no head, it
/// chooses nodes by itself. Does no I/O and reads no clock.
class allocations {
public:
  struct outcome {
    object_id id;
    slots::slot_map result;
  };

  /// `now` refers to the tracker's time, which advances.
  allocations(node_table& nodes, head_link& head, const instant& now)
      : nodes_(nodes), head_(head), now_(now) {}

  void begin(object_id id, protocol::slot_wish wish);
  /// For one that an earlier run of the job had, and whose slots have gone with that.
  void restore(object_id id, int slots) { of_earlier_runs_[id] = slots; }
  /// Does nothing for an unknown allocation.
  void release(object_id id);

  void on(const protocol::slots_answer& answer);
  void on(node_index from, const protocol::share_news& news);
  /// Call it before the node is removed from the table.
  void node_lost(node_index node);
  /// The link to the head has come or gone.
  void head_changed();
  void tick();

  /// Asks for what is due to be asked. Call it when all that can be freed has been.
  void ask();
  /// The allocations that have been granted or refused since the last call.
  std::vector<outcome> take_outcomes() { return std::exchange(outcomes_, {}); }

  struct destination {
    /// With neither, it is placed as ordinary work.
    std::optional<node_index> node{};
    std::optional<protocol::failure> refusal{};
  };
  destination place(const protocol::task_spec& work) const;
  std::vector<int> lost_slots(object_id id) const;
  /// What an allocation that is not ready waits for.
  std::string describe_wait(object_id id) const;

private:
  enum class phase : std::uint8_t {
    /// It holds nothing until the next tick, so that the work that it was blocking gets a turn.
    resting,
    asking,
    /// Its nodes are making room.
    clearing,
    ready,
  };

  struct part {
    node_index node = 0;
    int slots = 0;
    bool ready = false;
  };

  struct record {
    protocol::slot_wish wish;
    instant begun;
    phase at = phase::asking;
    instant since = begun;
    std::uint32_t round = 0;
    /// When it would last have fitted the live nodes, had they been idle.
    instant last_possible = begun;
    std::string problem = "has had no answer from the head";
    /// Each slot's node, and the nodes that still have a share.
    std::vector<std::string> nodes{};
    std::map<std::string, part> parts{};
  };

  std::vector<slots::account> accounts() const;
  std::string why_not_live(const protocol::slot_wish& wish) const;
  void ask(object_id id, record& asker);
  void claim(object_id id, record& claimant, std::vector<std::string> nodes);
  /// Frees what it has, and starts its next round at the next tick.
  void back_off(object_id id, record& holder, std::string problem);
  void declare(object_id id, const record& holder);
  std::optional<node_index> spare_node(const record& beside, const resources& needs) const;

  node_table& nodes_;
  head_link& head_;
  const instant& now_;
  std::map<object_id, record> records_;
  /// How many slots each had.
  std::map<object_id, int> of_earlier_runs_;
  /// The allocations that are not ready, oldest first.
  std::vector<object_id> unready_;
  bool asking_due_ = false;
  std::vector<outcome> outcomes_;
};

} // namespace troupe::lineage

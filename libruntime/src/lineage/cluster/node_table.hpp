#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lineage/records/task_record.hpp"
#include "protocol/batch.hpp"

namespace troupe::lineage {

/// What a job's tracker knows of one node.
struct node_record {
  bool alive = false;
  link_id link{};
  protocol::node_description about;
  protocol::outbox<protocol::from_tracker> out;

  /// The node's last report, and what the tracker has done since.
  protocol::node_load load;
  std::uint64_t assigned = 0;
  /// This job's unfinished tasks and live actors there, and the GPUs and custom resources that
  /// they need.
  std::uint64_t occupants = 0;
  resources promised;
  std::map<object_id, std::uint64_t> occupants_of_share;
  protocol::node_usage usage;

  /// It gets only the work that fits no other node.
  bool impaired = false;

  /// The idle node for which this one has been asked to shed work.
  std::optional<node_index> shedding_for;
  bool stealing = false;
  /// The nodes that were asked since the last tick to shed work for this one, and had none.
  std::vector<node_index> tried;

  /// While it drains: what it was last told, and the links of the nodes that are copying from it.
  protocol::drain_report left;
  id_map<link_id> copies_leaving;
  /// At the last tick it had work, and ran none.
  bool stalled = false;

  double work_for_a_cpu(std::uint64_t more = 0) const {
    return static_cast<double>(occupants + load.others + more) / std::max(about.total.cpus, 1);
  }
  bool is_draining() const { return about.drain != 0; }
  bool wants_relief() const { return impaired || is_draining(); }
  bool takes_work() const { return alive && about.runs_work && !is_draining(); }
  bool has_drained() const { return is_draining() && left.drain == about.drain && left.clear(); }
};

/// The nodes of a job, and what is to be sent to each. It chooses nodes for work: by health, then
/// preference, then room, then where the inputs are, then load.
class node_table {
public:
  /// Bytes of a task's inputs that each node has already.
  using locality = std::map<node_index, std::uint64_t>;

  /// `configured` lists the nodes that may come, whether or not they are up.
  explicit node_table(std::vector<protocol::node_description> configured)
      : configured_(std::move(configured)) {}

  struct departure {
    std::string name;
    bool drained;
  };
  /// The nodes that have left, oldest first.
  std::vector<departure> departures;

  node_index add(link_id link, protocol::node_description about);
  void remove(node_index node);
  [[gnu::always_inline]] std::optional<node_index> index_of(link_id link) const {
    // Records come in batches, so the link is usually the one that was asked about last.
    if (last_found_ < nodes_.size() && nodes_[last_found_].alive &&
        nodes_[last_found_].link == link)
      return last_found_;
    const auto found = by_link_.find(link);
    return found == by_link_.end() ? std::nullopt : std::optional(last_found_ = found->second);
  }
  /// Finds only a live node that runs work.
  std::optional<node_index> index_of(const std::string& name) const;

  node_record& operator[](node_index node) { return nodes_[node]; }
  std::vector<node_record>& all() { return nodes_; }
  const std::vector<node_record>& all() const { return nodes_; }
  const std::string& name_of(node_index node) const { return nodes_[node].about.name; }
  bool is_driver(node_index node) const { return nodes_[node].link == link_id::self; }

  template <class Answer>
  void reply(const requester<Answer>& to, const std::type_identity_t<Answer>& payload) {
    if (const auto node = index_of(to.node))
      nodes_[*node].out.add(protocol::answer{to.client, to.token, codec::encode(payload)});
  }
  /// Sends a record to every node, and gives their links.
  template <class Record> std::set<link_id> broadcast(const Record& record) {
    std::set<link_id> links;
    for (const auto& [link, node] : by_link_) {
      nodes_[node].out.add(record);
      links.insert(link);
    }
    return links;
  }

  std::optional<node_index> choose(const protocol::task_settings& options, const locality& inputs);
  /// Whether a node that takes work fits `needs`, beside this job's GPUs and custom resources.
  bool has_room_for(const resources& needs) const;
  /// A node that is draining, and fits.
  std::optional<node_index> last_resort(const resources& needs) const;
  void occupy(node_index node, const protocol::task_settings& work);
  void vacate(node_index node, const protocol::task_settings& work);

  /// Why no configured node could ever fit `needs`, or nothing if one could.
  std::optional<std::string> why_never(const resources& needs) const;
  bool is_configured(const std::string& name) const;
  const std::vector<protocol::node_description>& configured() const { return configured_; }
  std::vector<protocol::node_description> working() const;

  /// Asks the busiest nodes to shed work for those that are idle, and draining or impaired ones for
  /// any.
  void balance();
  /// Ends a request of `balance`, and gives the node that the work is for, if it still lives.
  std::optional<node_index> end_shed(node_index victim, bool got_any);
  void forget_refusals();

private:
  /// For work that any node with a CPU suits as well as another. Looks at all nodes only once for
  /// as many tasks as an eighth of them.
  std::optional<node_index> next_of_lightest();

  std::vector<protocol::node_description> configured_;
  std::vector<node_record> nodes_;
  std::map<link_id, node_index> by_link_;
  /// Those that are next for such work in the present batch, last first.
  std::vector<node_index> lightest_;
  mutable node_index last_found_ = 0;
};

} // namespace troupe::lineage

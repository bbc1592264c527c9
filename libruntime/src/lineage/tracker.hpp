#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/time.hpp"
#include "lineage/placement.hpp"
#include "lineage/records.hpp"
#include "protocol/batch.hpp"

namespace troupe::lineage {

/// What the tracker needs done outside itself, besides sending records.
class effects {
public:
  /// Must lead to `output_printed` on that link.
  virtual void print(link_id node, protocol::output&& text) = 0;
  virtual void node_opened(link_id node) = 0;
  virtual void warn(const std::string& text) = 0;

protected:
  ~effects() = default;
};

/// A job's home: every unfinished task, live object and actor of the job. It alone retries tasks,
/// orders actor calls and frees objects. Does no I/O and reads no clock.
///
/// Give it records and events, then `flush`. Its parts are in tracker_*.cpp.
class tracker {
public:
  tracker(std::vector<protocol::node_description> configured, effects& outside)
      : nodes_(std::move(configured)), outside_(outside) {}

  /// Records from a link that is not, or no longer, a node of the job are dropped here.
  template <class Record> void receive(link_id link, Record&& record) {
    if constexpr (std::is_same_v<Record, protocol::job_opened>)
      open_node(link, std::move(record.node));
    else if (const auto from = nodes_.index_of(link))
      on(*from, std::forward<Record>(record));
  }

  void link_lost(link_id link);
  void set_time(instant now) { now_ = now; }
  /// Call a few times a second.
  void tick();

  /// Follows through on what has happened, then calls `send(link, outbox&)` for each node with
  /// news.
  template <class Send> void flush(Send&& send) {
    propagate();
    nodes_.balance();
    for (auto& node : nodes_.all())
      if (!node.out.empty())
        send(node.link, node.out);
  }

  std::size_t object_count() const { return objects_.size(); }

private:
  // Objects.
  void on(node_index from, protocol::hold&& record);
  void on(node_index from, protocol::release&& record);
  void on(node_index from, protocol::watch&& record);
  void on(node_index from, protocol::stored&& record);
  void on(node_index from, protocol::copied&& record);
  void on(node_index from, protocol::locate&& record);
  void on(node_index from, protocol::error_read&& record);
  object_record* find(object_id id) const { return lookup(objects_, id); }
  /// The record, and whether it is new (or was only a placeholder).
  std::pair<object_record&, bool> create(object_id id);
  object_record& find_or_lost(object_id id);
  void watch_from(node_index node, object_record& object);
  void pin(object_id id) { ++find_or_lost(id).pins; }
  void unpin(object_id id);
  void note_if_unused(const object_record& object);
  protocol::value_ptr loss_of(object_id id) const;
  void add_copy(node_index node, object_id id, protocol::copy_serial serial);
  /// `knows` is a node that has settled the object for itself.
  void settle(object_record& object, protocol::value_ptr contents,
              std::optional<node_index> knows = {});
  void propagate();
  void collect(object_id id);
  void report_unread(object_record& object);

  // Tasks.
  void on(node_index from, protocol::submitted&& record);
  void on(node_index from, protocol::finished&& record);
  void on(node_index from, protocol::interrupted&& record);
  void on(node_index from, protocol::surrendered&& record);
  object_record* task_on(node_index node, task_id id) const;

  /// False if the task has failed for an input's error.
  bool await_inputs(object_record& object);
  void input_settled(task_id dependant, object_record& input);
  void schedule(object_record& object, std::optional<node_index> target = {});
  void assign_to(node_index node, const task_record& task);
  void take_back(task_record& task);
  void retry(object_record& object, protocol::blame verdict, const protocol::value_ptr& cause);
  void abort(object_record& object, const protocol::failure& cause);
  void fail(object_record& object, protocol::value_ptr cause);
  void retire_task(object_record& object);

  // Reruns.
  /// Null unless it is an unfinished task that may be run again.
  task_record* rerunnable(task_id id) const;
  /// False if the parent will never need it.
  bool retain_for_rerun(task_id parent, object_id child);
  void charge_for_rerun(task_id parent, std::uint64_t bytes);
  /// Pins what an attempt that was cut short is about to release.
  void hold_for_rerun(task_record& task);
  void note_spawned(const object_record& actor);
  /// Whether the record of an actor that nobody holds must stay, as that of a dead one.
  bool keep_for_rerun(object_record& actor);
  void diverged(task_id parent, const std::string& how);
  static protocol::value_ptr cannot_rerun(const task_record& task,
                                          const protocol::value_ptr& cause);

  // Actors.
  void on(node_index from, protocol::actor_ended&& record);
  void on(node_index from, protocol::call_aborted&& record);
  void create_actor(object_record& object);
  void place_actor(actor_record& actor, node_index node);
  void unplace_actor(actor_record& actor);
  void order_call(object_record& call);
  void admit(actor_record& actor, task_record& call);
  void send_calls(actor_record& actor);
  void release_calls(actor_id id, object_id caller);
  void call_ended(const task_record& call);
  void end_actor(object_record& object, const protocol::value_ptr& death);
  void end_actor(object_record& object, protocol::failure cause, bool crashed);

  // Nodes.
  void on(node_index from, protocol::node_load&& record);
  void on(node_index from, protocol::output&& record);
  void open_node(link_id link, protocol::node_description about);
  void place_unplaced();

  // Questions and reports.
  void on(node_index from, protocol::query&& record);
  void on(node_index from, protocol::event_logged&& record);
  void on(node_index from, protocol::overdue&& record);
  void on(node_index from, protocol::explanation&& record);
  template <class Payload> void reply(const asker& to, const Payload& payload) {
    if (const auto node = nodes_.index_of(to.node))
      nodes_[*node].out.add(protocol::answer{to.client, to.token, codec::encode(payload)});
  }
  void cancel(const asker& by, task_id id);
  void answer_cancellers(task_record& task, bool cancelled);
  bool stalled();
  void report_wait(object_id awaited, const object_record& root, const std::string& reason);
  /// Keeps a flood of one trouble from burying the log.
  void warn_sparingly(const std::string& text);

  placement nodes_;
  effects& outside_;
  instant now_{};
  id_map<std::unique_ptr<object_record>> objects_;
  std::map<std::string, actor_id> names_;

  std::map<std::string, std::vector<protocol::event_logged>> events_;
  std::vector<task_id> unplaced_;
  std::set<std::string> unknown_nodes_;
  std::vector<std::string> lost_nodes_;

  // Work lists, so that a long chain costs no stack.
  std::vector<object_id> newly_settled_;
  std::vector<std::pair<actor_id, object_id>> unblocked_callers_;
  std::vector<object_id> maybe_unused_;

  /// Each message is logged once, however many refs hold it.
  std::set<std::string> unread_errors_;
  instant warnings_since_{};
  int warnings_ = 0;
};

} // namespace troupe::lineage

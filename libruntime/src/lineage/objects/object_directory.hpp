#pragma once

#include <set>

#include "core/id_table.hpp"
#include "lineage/cluster/job_context.hpp"
#include "lineage/records/object_record.hpp"

namespace troupe::lineage {

/// The job's one table of ids: each object's value, who holds it, and who waits for it.
class object_directory {
public:
  explicit object_directory(job_context& job) : job_(job) {}

  // Work lists, which the tracker drains.
  /// Objects whose dependants must look at them again.
  std::vector<object_id> changed;
  std::vector<object_id> maybe_unused;
  /// Each of the first goes to the second when it settles.
  id_set awaited;
  std::vector<object_id> arrived;
  /// Some tasks may be abandoned that are not on that list.
  bool has_new_orphans = false;
  /// Some passive builtins are kept only as lineage may name them, which a sweep would settle.
  bool has_idle_builtins = false;

  // For a resumable job.
  /// Stands for `main`, as the taker of its steps. It is not in the table.
  std::unique_ptr<object_record> main;
  /// The ids of what may have changed since the job's last commit. Whatever changes a record has
  /// first found it, so while `touches_all` is set, `find` adds to this.
  mutable std::vector<object_id> touched;
  bool touches_all = false;
  void touch(object_record& object) const {
    if (main && !std::exchange(object.is_touched, true))
      touched.push_back(object.id);
  }
  /// Its taker may be a recipe that has no record.
  void touch(const journal& changed) const;
  bool is_main(const object_record* taker) const { return main && taker == main.get(); }
  bool is_journal_of_main(const journal& any) const { return main && any.taker == main->id; }
  /// As `object_record::is_hosted`.
  bool is_hosted(object_id id) const {
    const auto* object = main ? find(id) : nullptr;
    return object != nullptr && object->is_hosted;
  }
  /// Its rerun puts that again.
  bool is_put_of_main(const object_record& object) const;

  /// Dormant ones included.
  const id_table<std::unique_ptr<object_record>>& all() const { return table_; }
  std::uint64_t dormant_count() const { return dormant_; }
  object_record& at(object_id id) const { return *find(id); }
  object_record* find(object_id id) const {
    auto* const found = table_.find(id);
    if (touches_all && found != nullptr)
      touch(*found);
    return found;
  }
  /// Null unless it has a task that has yet to end.
  object_record* find_unfinished(task_id id) const {
    auto* object = find(id);
    return object != nullptr && object->task ? object : nullptr;
  }
  /// Null unless it still depends on its actor's log.
  object_record* find_product(object_id id) const;
  /// Both give null unless that node has the present attempt or incarnation. This is the one place
  /// where a message from an earlier one is dropped.
  object_record* task_on(node_index node, task_id id) const;
  object_record* actor_on(node_index node, actor_id id) const;

  /// The record, and whether it is new (or was only a placeholder).
  std::pair<object_record&, bool> create(object_id id);
  /// For an id about to be held or pinned. Wakes a dormant record, or makes a placeholder if none.
  object_record& find_or_lost(object_id id);
  void release(node_index node, object_record& object);
  void watch(node_index node, object_record& object);
  void pin(object_id id) {
    auto& object = find_or_lost(id);
    ++object.pins;
    object.passed_on = true;
  }
  void unpin(object_id id);
  void note_if_unused(const object_record& object) {
    if (object.unused() || object.abandoned())
      maybe_unused.push_back(object.id);
    else if (object.retained && object.pins == 0 && object.holders.empty() && object.is_passive())
      has_idle_builtins = true;
  }

  /// Gives it its one value. `knows` is a node that has settled the object for itself.
  void settle(object_record& object, protocol::value_ptr contents,
              std::optional<node_index> knows = {});
  /// Gives it another value in place of one that nobody has seen.
  void replace(object_record& object, protocol::value_ptr contents);
  /// The error of an object that has no copy. `sequel` says why it cannot be rebuilt.
  protocol::value_ptr loss_of(object_id id, const std::string& sequel = {}) const;
  /// Logs its error, if nobody has read that.
  void report_unread(object_record& object);
  /// Reports all, and from then on none, since what fails once the job is ending does so for that.
  void report_last_unread();

  /// Notes that some lineage names it.
  void retain(object_id id);
  void make_dormant(object_record& object);
  void wake(object_record& object);
  void erase(object_record& object);

private:
  job_context& job_;
  id_table<std::unique_ptr<object_record>> table_;
  std::uint64_t dormant_ = 0;
  /// Each message is logged once, however many refs hold it.
  std::set<std::string> unread_errors_;
  bool reports_unread_ = true;
};

} // namespace troupe::lineage

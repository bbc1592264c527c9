#pragma once

#include "lineage/tasks/descendants.hpp"
#include "lineage/tasks/placer.hpp"
#include "lineage/tasks/progress_board.hpp"
#include "lineage/tasks/step_matcher.hpp"

namespace troupe::lineage {

/// The error of a task or call whose rerun cannot stand. `how` continues a sentence about it.
protocol::failure divergence_of(const protocol::task_spec& spec, const std::string& how);

/// A task's attempts: the first, its retries, and the reruns that rebuild lost objects. Calls and
/// constructors begin and end here too, and the actors' layer sees to what lies between.
class task_manager {
public:
  task_manager(object_layer& job, placer& placement, step_matcher& steps)
      : job_(job), placer_(placement), steps_(steps) {}

  /// For each `task_spec::root`: how much of its work is unfinished.
  id_map<std::uint64_t> open_roots;
  /// A work list, which the tracker drains: those that have none left.
  std::vector<object_id> ended_roots;

  /// Tasks and calls, in all runs of the job.
  std::uint64_t finished_count = 0;

  std::uint64_t next_serial() { return ++last_serial_; }
  task_record& begin(object_record& object, std::shared_ptr<task_record> task);
  /// Ends it with a result or an error, which its ref takes unless that has a value already.
  /// `knows` is as in `settle`. Gives the task.
  std::shared_ptr<task_record> end(object_record& object, protocol::value_ptr outcome,
                                   std::optional<node_index> knows = {});
  /// Ends it and leaves its ref alone.
  std::shared_ptr<task_record> discard(object_record& object, const protocol::value_ptr& outcome) {
    return retire(object, outcome, false);
  }
  /// Has the node that runs it decide between its result and `cause`.
  void abort_on(node_index node, object_record& object, const protocol::failure& cause);
  void answer_cancellers(task_record& task, bool cancelled);

  /// Stops the tasks that come from those steps, so that they might as well never have been taken.
  /// False, and it does nothing, if somebody could tell.
  bool throw_away(const step_range& range);

  // These are for plain tasks only.
  /// Fails it, or if a node has it, does as `abort_on`.
  void abort(object_record& object, const protocol::failure& cause);
  /// Stops a run that has gone another way. `how` continues a sentence about the task.
  void diverged(object_record& object, const std::string& how);
  void disown(object_record& object);
  void schedule(object_record& object, std::optional<node_index> target = {});
  void finished(node_index from, object_record& object, protocol::finished&& record);
  void retry(object_record& object, protocol::blame verdict, const protocol::value_ptr& cause);
  /// Takes up one that the job's last driver has left unfinished.
  void resume(object_record& object);
  /// Reruns the task that made a lost object. It is not for the products of actors.
  void rebuild(object_record& lost);

private:
  void assign(node_index node, task_record& task);
  /// Has the record of a resumable job take its large objects, if they took longer to make than
  /// they take to write.
  void weigh_products(const std::shared_ptr<task_record>& task, std::uint64_t took_ns);
  /// Finds the ways of differing from an earlier run that show only at the end.
  void compare_runs(object_record& object, protocol::finished& record);
  /// Whether it has seen so many deaths that it is to have a process to itself.
  bool is_too_often_near(const task_record& bystander);
  /// Runs a task that has diverged afresh, if nobody can tell.
  bool start_over(object_record& object);
  /// `first` is whether `outcome` has just settled the object.
  std::shared_ptr<task_record> retire(object_record& object, const protocol::value_ptr& outcome,
                                      bool first);
  void end_recipe_run(task_record& task, const protocol::value_ptr& outcome, bool first);

  object_layer& job_;
  placer& placer_;
  step_matcher& steps_;
  int coroutines_set_apart_ = 0;
  std::uint64_t last_serial_ = 0;
};

struct task_layer : object_layer {
  using object_layer::object_layer;
  placer placement{*this};
  step_matcher steps{*this};
  task_manager tasks{*this, placement, steps};
  progress_board progress{objects};
};

} // namespace troupe::lineage

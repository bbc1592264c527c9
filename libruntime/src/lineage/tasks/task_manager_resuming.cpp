// The tasks of a job that can resume.
#include "lineage/tasks/task_manager.hpp"

namespace troupe::lineage {

using namespace protocol;

void task_manager::weigh_products(const std::shared_ptr<task_record>& task, std::uint64_t took_ns) {
  std::uint64_t inputs_ns = 0;
  for (const auto id : task->spec.inputs)
    if (const auto& made = job_.objects.at(id).lineage; made && made->recipe && !made->replicating)
      inputs_ns = std::max(inputs_ns, made->recipe->more().cost_ns);
  const auto cost_ns = task->more().cost_ns = took_ns + inputs_ns;

  std::vector<object_record*> products;
  double write_ns = 0;
  const auto add = [&](object_id id) {
    if (auto* each = job_.objects.find(id);
        each != nullptr && each->lineage && each->lineage->recipe == task)
      write_ns += job_.gate.write_ns_for_a_byte *
                  static_cast<double>(products.emplace_back(each)->contents->stored_size);
  };
  add(task->spec.id);
  for (id_source children(task->spec.id); children.step() < task->cursor.high;)
    add(children.next());
  if (static_cast<double>(cost_ns) > write_ns)
    for (auto* each : products)
      job_.copies.replicate(*each);
}

void task_manager::resume(object_record& object) {
  auto& task = *object.task;
  if (task.cursor.diverged && start_over(object))
    return;
  // Its claim has given it a journal.
  const bool has_had_its_start = settings_of(task.spec).retries == 0 && task.steps;
  if (!task.aborted() && (has_had_its_start || task.lost_journal())) {
    end(object,
        failed_value(failure_of(task.spec, failure_kind::driver_lost,
                                std::string("was lost with the job's last driver, and ") +
                                    (has_had_its_start ? "has no retries left (retries = 0)"
                                                       : "its journal has passed the limit"))));
    return;
  }
  steps_.pin_for_rerun(task.cursor, object.id, task.first_step());
  schedule(object);
}

} // namespace troupe::lineage

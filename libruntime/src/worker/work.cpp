#include "worker/work.hpp"

namespace troupe::worker {

void work::prepare_context() {
  const auto& settings = settings_of(order.spec);
  running.children = id_source(order.spec.id);
  running.children.seek(order.again ? order.again->first_step : 0);
  running.depth = order.spec.depth;
  running.attempt = order.attempt;
  running.replaying = order.attempt > 0 || order.again;
  running.may_queue = !order.alone && settings.needs.cpus == 1;
  running.journaled = settings.retries > 0;
  running.recorded = order.again ? order.again->recorded : 0;
  running.finished_before = order.again && order.again->finished_before;
  if (settings.retry_exceptions)
    running.dropped_refs = linger::while_unwinding;
}

parked_task::parked_task(work& waiting)
    : settings_(std::move(waiting.order.spec.settings)), again_(std::move(waiting.order.again)),
      coroutine_(std::move(waiting.running.coroutine)),
      belongings_(waiting.running.has_any() ? std::make_unique<belongings>(std::exchange(
                                                  static_cast<belongings&>(waiting.running), {}))
                                            : nullptr),
      slot_(waiting.running.slot), step_(waiting.running.children.step()),
      run_serial_(waiting.run_serial), function_(waiting.order.spec.function),
      depth_(waiting.order.spec.depth), attempt_(waiting.order.attempt), kept_(waiting.kept),
      has_left_job_(waiting.running.has_left_job), cancelled_(waiting.cancelled_at.has_value()),
      muted_(waiting.running.muted) {}

void parked_task::restore(task_id id, work& resumed) {
  resumed.order = {
      .spec = {.id = id, .function = function_, .depth = depth_, .settings = std::move(settings_)},
      .inputs = {},
      .attempt = attempt_,
      .alone = false,
      .again = std::move(again_)};
  resumed.kept = kept_;
  resumed.run_serial = run_serial_;
  // Its time to stop begins only now.
  if (cancelled_)
    resumed.cancelled_at = steady_clock::now();
  resumed.prepare_context();
  auto& running = resumed.running;
  if (belongings_)
    static_cast<belongings&>(running) = std::move(*belongings_);
  running.children.seek(step_);
  running.coroutine = std::move(coroutine_);
  running.slot = slot_;
  running.has_left_job = has_left_job_;
  running.cancelled = cancelled_;
  running.muted = muted_;
}

} // namespace troupe::worker

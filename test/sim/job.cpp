#include "sim/job.hpp"

#include "sim/threads.hpp"

namespace sim {

void job::launch(cluster& all, host& machine) {
  process = &make<driver>(all, machine, settings);
  if (judge != nullptr)
    process->records->on_record = std::bind_front(&referee::tracked, judge);
  thread::start(*process, [this] {
    const auto* record = settings.record;
    auto& client = *process->client;
    if (record != nullptr)
      client.main.begin(record->job(), record->run());
    try {
      main();
    } catch (const troupe::cancelled& problem) {
      if (record == nullptr)
        world::violation(problem.what());
      // It lacks an object that it had before, for a cause that is allowed.
      settings.record = nullptr;
      process->kill();
      thread::hang();
    }
    if (record != nullptr)
      client.main.end();
  });
}

bool job::interrupt(cluster& all, span away) {
  if (earlier.is_over || !process->alive())
    return false;
  world::trace("{} is killed", process->name);
  process->kill();
  if (judge != nullptr)
    judge->driver_lost();
  world::after(away, [this, &all] { resume(all); });
  return true;
}

/// A driver that has no room for its record would refuse to start.
void job::resume(cluster& all) {
  if (auto& machine = process->machine; machine.disk_full + machine.memory_full > 0)
    world::after(100ms, [this, &all] { resume(all); });
  else
    launch(all, machine);
}

} // namespace sim

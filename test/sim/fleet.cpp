#include "sim/fleet.hpp"

#include <troupe/troupe.hpp>

#include "core/limits.hpp"
#include "sim/cluster.hpp"
#include "sim/threads.hpp"

namespace sim {
namespace {

constexpr int cpus = 2;

int compute(std::int64_t ticks, int number) {
  thread::spend(span(ticks));
  return number;
}

void run_tasks(int count, span task_time) {
  std::vector<troupe::ref<int>> results;
  results.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i)
    results.push_back(troupe::submit<compute>(task_time.count(), i));
  for (int i = 0; const int each : troupe::get(results))
    if (each != i++)
      world::violation("a task gave another's result");
}

void measure(int nodes, span task_time) {
  constexpr int tasks_for_a_cpu = 30;
  while (std::ssize(troupe::nodes()) < nodes)
    thread::spend(100ms);
  run_tasks(nodes * cpus, 100ms); // Starts the workers.
  const auto began = world::now();
  const auto before = world::tally().messages;
  const int count = nodes * cpus * tasks_for_a_cpu;
  run_tasks(count, task_time);
  fmt::print("sample messages {:.3f}\nsample efficiency {:.3f}\n",
             static_cast<double>(world::tally().messages - before) / count,
             troupe::duration(tasks_for_a_cpu * task_time) / (world::now() - began));
  world::end();
}

} // namespace

void simulate_fleet(int nodes, span task_time) {
  using namespace troupe::limits;
  world::begin(1, false);
  world::make_calm();
  auto& all = make<cluster>();
  for (int i = 0; i < nodes; ++i) {
    const auto name = fmt::format("n{}", i);
    all.start(all.members.emplace_back(cluster::member{{name}, {name, name + ":1", {cpus}}, gib}));
  }
  auto& job = make<driver>(
      all, make<host>(host{"driver"}),
      driver::settings{{"driver", {}, {}, false}, gib, lineage_bytes, [](const std::string&) {}});
  thread::start(job, [=] { measure(nodes, task_time); });
  world::run();
}

} // namespace sim

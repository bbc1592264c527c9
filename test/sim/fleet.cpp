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
  const auto began = world::now();
  const auto before = world::tally().messages;
  const int count = nodes * cpus * tasks_for_a_cpu;
  run_tasks(count, task_time);
  fmt::print("sample messages {:.3f}\nsample efficiency {:.3f}\n",
             static_cast<double>(world::tally().messages - before) / count,
             troupe::duration(tasks_for_a_cpu * task_time) / (world::now() - began));
}

std::string make_object() { return std::string(16 * troupe::limits::mib, 'x'); }
bool is_whole(std::string_view object) { return object.find_first_not_of('x') == object.npos; }

span time_to_copy(int readers) {
  const auto object = troupe::submit<make_object>({.node = "n0"});
  troupe::wait({object}, 1);
  const auto began = world::now();
  std::vector<troupe::ref<bool>> checks;
  for (int each = 1; each <= readers; ++each)
    checks.push_back(troupe::submit<is_whole>({.node = fmt::format("n{}", each)}, object));
  for (const bool each : troupe::get(checks))
    if (!each)
      world::violation("a copy differs from its object");
  return world::now() - began;
}

/// Its calls take turns on their node's CPUs.
struct meter {
  int calls = 0;

  int count() {
    static std::map<std::string, instant> busy_until;
    auto& end = busy_until[troupe::this_task::node()];
    end = std::max(end, world::now()) + span(1ms) / cpus;
    thread::spend(end - world::now());
    return ++calls;
  }
};

/// Gives how long it takes each node's entities to answer that many calls, as one front end makes
/// them all at once.
span time_for_calls(int nodes, int entities_on_a_node, int round) {
  const auto began = world::now();
  std::vector<troupe::ref<int>> results;
  results.reserve(static_cast<std::size_t>(nodes) * entities_on_a_node);
  for (int key = 0; key < nodes * entities_on_a_node; ++key)
    results.push_back(troupe::entity<meter>(std::to_string(key)).call<&meter::count>());
  for (const int each : troupe::get(results))
    if (each != round)
      world::violation("an entity has lost its count");
  return world::now() - began;
}

/// Runs `program` once every worker has started.
void run_on_fleet(int nodes, const action& program) {
  using namespace troupe::limits;
  world::begin(1, false);
  world::make_calm();
  auto& all = make<cluster>();
  all.durable_state.is_remote = true;
  for (int i = 0; i < nodes; ++i) {
    const auto name = fmt::format("n{}", i);
    const host machine{.name = name, .chunk_time = transfer_chunk * 8 / 10 * 1ns};
    all.start(
        all.members.emplace_back(cluster::member{machine,
                                                 {name, name + ":1", {cpus}},
                                                 gib,
                                                 all.members.empty() ? rank::head : rank::member}));
  }
  auto& job = make<driver>(
      all, make<host>(host{"driver"}),
      driver::settings{{"driver", {}, {}, false}, gib, lineage_bytes, [](const std::string&) {}});
  thread::start(job, [=] {
    while (std::ssize(troupe::nodes()) < nodes)
      thread::spend(100ms);
    run_tasks(nodes * cpus, 100ms);
    program();
    world::end();
  });
  world::run();
}

} // namespace

void simulate_fleet(int nodes, span task_time) {
  run_on_fleet(nodes, [=] { measure(nodes, task_time); });
}

void simulate_entities(int nodes) {
  run_on_fleet(nodes, [=] {
    constexpr int entities_on_a_node = 500;
    time_for_calls(nodes, entities_on_a_node, 1);
    const troupe::duration took = time_for_calls(nodes, entities_on_a_node, 2);
    fmt::print("sample rate {:.0f}\n", nodes * entities_on_a_node / took.count());
  });
}

void simulate_broadcast(int nodes) {
  run_on_fleet(nodes + 1, [=] {
    const troupe::duration to_one = time_to_copy(1);
    fmt::print("sample slowdown {:.3f}\n", time_to_copy(nodes) / to_one);
  });
}

} // namespace sim

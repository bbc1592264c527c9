// Allocations, and the account that they share with ordinary work.
#include <future>

#include "support/test_cluster.hpp"

using namespace test;
using namespace troupe;

namespace {

using names = std::vector<std::string>;

std::string node_name() { return this_task::node(); }

void hold_on(const tally& started, const tally& gate) {
  started.add();
  gate.wait_for();
}

struct resident {
  int calls = 0;
  int count() { return ++calls; }
  std::string node() const { return this_task::node(); }
  std::vector<int> gpus() const { return this_task::gpu_ids(); }
};

std::string refusal(const allocation_options& options) {
  return message_of<unschedulable>([&] { allocate(options); });
}

} // namespace

BOOST_AUTO_TEST_SUITE(slots_test)

BOOST_AUTO_TEST_CASE(work_runs_on_the_node_of_its_slot) {
  const cluster nodes;
  const runtime job(nodes.options());
  const auto slots = allocate({.slots = 4, .map_by = map_by::node});
  BOOST_TEST(slots.nodes() == (names{"a", "b", "c", "a"}));
  for (int index = 0; index < slots.size(); ++index)
    BOOST_TEST(submit<node_name>({.slot = slots[index]}).get() == slots.nodes().at(index));
  BOOST_TEST(spawn<resident>({.slot = slots[2]}).call<&resident::node>().get() == "c");
  const auto nested = [](const allocation& given) {
    return submit<node_name>({.slot = given[1]}).get();
  };
  BOOST_TEST(submit<nested>(slots).get() == "b");
  BOOST_TEST(nodes.status("a")["reserved_slots"] == 2);
  BOOST_TEST(nodes.status("b")["free"]["cpus"] == 1);
}

BOOST_AUTO_TEST_CASE(slots_are_freed_by_release_or_by_the_last_handle) {
  const runtime job(alone(2));
  const auto first = allocate({});
  BOOST_TEST(refusal({.slots = 1}) == "an allocation needs 1 slot, and finds 0 free");
  first.release();
  first.release();
  BOOST_TEST(submit<node_name>({.slot = first[0]}).get() == "local");
  for (int times = 0; times < 20; ++times)
    BOOST_TEST(allocate({.slots = 2}).size() == 2);
}

BOOST_AUTO_TEST_CASE(bad_requests_are_refused_by_name) {
  const runtime job(alone(2));
  const auto complaint = [](const allocation_options& options) {
    return message_of<error>([&] { allocate(options); });
  };
  BOOST_TEST(contains(complaint({.slots = -1}), "cannot be negative"));
  BOOST_TEST(contains(complaint({.nodes = -1}), "cannot be negative"));
  BOOST_TEST(contains(complaint({.slots = 1, .nodes = 2}), "1 slot cannot be on 2 nodes"));
  BOOST_TEST(contains(complaint({.slots = 100'001, .oversubscribe = true}), "limit of 100000"));
  BOOST_TEST(contains(complaint({.cpus = 0}), "needs at least a cpu"));
  BOOST_TEST(contains(refusal({.slots = 3, .wait = true}), "needs 3 slots, and finds 2"));
  BOOST_TEST(contains(refusal({.hosts = {{"far"}}}), "'far', which is not a node"));
  const auto slots = allocate({.slots = 1});
  BOOST_TEST(
      contains(error_in<unschedulable>(submit<node_name>({.slot = slots[1]})), "has 1 slot"));
  BOOST_TEST(contains(error_in<unschedulable>(submit<node_name>({.cpus = 2, .slot = slots[0]})),
                      "needs 2 cpus, but its slot has 1 cpu"));
  BOOST_TEST(contains(message_of<error>([] { allocation().any(); }), "is empty"));
}

BOOST_AUTO_TEST_CASE(ordinary_work_stays_out_of_slots_and_slots_wait_for_it) {
  const folder files;
  const tally started{files / "started"};
  const tally gate{files / "gate"};
  const runtime job(alone(2));
  auto slots = allocate({.slots = 1});
  const std::vector ordinary{submit<hold_on>(started, gate), submit<hold_on>(started, gate)};
  started.wait_for(1);
  BOOST_TEST(submit<node_name>({.slot = slots[0]}).get() == "local");
  BOOST_TEST(started.count() == 1U);
  slots.release();
  started.wait_for(2);
  BOOST_TEST(contains(refusal({.slots = 1, .timeout = 200ms}), "running work has on node local"));
  auto later = std::async(std::launch::async, [] { return allocate({.slots = 2, .wait = true}); });
  gate.add();
  BOOST_TEST(later.get().size() == 2);
}

BOOST_AUTO_TEST_CASE(an_allocation_gets_ahead_of_a_long_queue) {
  const runtime job(alone(2));
  std::vector<ref<void>> queue(20'000);
  for (auto& each : queue)
    each = submit<[] { std::this_thread::sleep_for(20ms); }>();
  queue[10].get();
  const auto slots = allocate({.slots = 1, .wait = true});
  BOOST_TEST(!wait({queue.back()}, 1, 0s).pending.empty());
}

BOOST_AUTO_TEST_CASE(a_job_that_has_every_cpu_can_still_run_ordinary_work) {
  const runtime job(alone(2));
  const auto slots = allocate({});
  BOOST_TEST(submit<node_name>().get(patience) == "local");
  const auto parent = [] { return submit<node_name>().get(); };
  for (const auto& each : {submit<parent>({.slot = slots[0]}), submit<parent>({.slot = slots[1]})})
    BOOST_TEST(each.get(patience) == "local");
}

BOOST_AUTO_TEST_CASE(gpus_are_counted_once_between_actors_and_slots) {
  const runtime job({.cluster = "", .cpus = 2, .gpus = 2});
  const auto outside = spawn<resident>({.gpus = 1});
  const auto taken = outside.call<&resident::gpus>().get();
  BOOST_TEST(contains(refusal({.slots = 2, .gpus = 1}), "finds 1 free"));
  const auto slots = allocate({.gpus = 1});
  const auto queued = submit<this_task::gpu_ids>({.gpus = 1});
  const auto inside = spawn<resident>({.gpus = 1, .slot = slots.any()});
  BOOST_TEST((inside.call<&resident::gpus>().get() != taken));
  BOOST_TEST(wait({queued}, 1, 0s).ready.empty());
  outside.stop();
  BOOST_TEST(queued.get(patience) == taken);
}

BOOST_AUTO_TEST_CASE(a_job_that_is_killed_frees_its_slots_for_one_that_waits) {
  const cluster nodes;
  process other({"troupe", "launch", "-n", "4", "sh", "-c", "echo up; exec sleep 600"},
                nodes.environment());
  BOOST_REQUIRE(eventually([&] { return other.out().size() == 4 * std::size("[0] up"); }));
  const runtime job(nodes.options());
  BOOST_TEST(contains(refusal({.slots = 4}), "needs 4 slots, and finds 2 free"));
  auto waiting =
      std::async(std::launch::async, [] { return allocate({.slots = 6, .wait = true}); });
  BOOST_TEST(submit<node_name>({.node = "c"}).get() == "c");
  other.signal(SIGKILL);
  BOOST_TEST(waiting.get().size() == 6);
}

BOOST_AUTO_TEST_CASE(a_job_is_told_of_lost_slots_and_their_work_goes_elsewhere) {
  cluster nodes({"cpus = 1\ngpus = 1", "cpus = 1\ngpus = 1", "cpus = 1\ngpus = 1"});
  const runtime job(nodes.options());
  const auto slots = allocate({.slots = 2, .gpus = 1});
  const std::vector residents{spawn<resident>({.gpus = 1, .slot = slots[0]}),
                              spawn<resident>({.gpus = 1, .slot = slots[1]})};
  BOOST_TEST(residents[1].call<&resident::count>().get() == 1);
  BOOST_TEST(slots.lost().empty());
  nodes.kill("b");
  BOOST_TEST(residents[1].call<&resident::count>().get(patience) == 2);
  BOOST_TEST(residents[1].call<&resident::node>().get() == "c");
  BOOST_TEST(slots.lost() == std::vector{1});
}

BOOST_AUTO_TEST_CASE(slots_stay_taken_across_a_restart_of_the_head_and_are_given_without_one) {
  cluster nodes({"cpus = 0", "cpus = 2", "cpus = 2"});
  const runtime job(nodes.options());
  const auto before = allocate({.slots = 2});
  nodes.kill("a");
  const auto meanwhile = allocate({.slots = 1, .wait = true});
  BOOST_TEST(meanwhile.nodes() == names{"c"});
  nodes.start("a");
  const auto other =
      run({"troupe", "launch", "-n", "2", "--timeout", "2s", "true"}, nodes.environment());
  BOOST_TEST(other.status == 1);
  const auto last = run({"troupe", "launch", "-n", "1", "--wait", "printenv", "TROUPE_NODE"},
                        nodes.environment());
  BOOST_TEST(last.out == "[0] c\n");
}

BOOST_AUTO_TEST_SUITE_END()

#include <atomic>
#include <future>

#include "cluster/work.hpp"

using namespace test;
using troupe::runtime;
using troupe::spawn;
using troupe::submit;
using work::counter;

namespace {

/// Its state is large and never saved of its own accord, so that any loss would mean a replay.
struct witness {
  tally runs;
  std::vector<long> ballast = work::numbers(20'000);
  long total = 0;

  long add(std::span<const long> all) {
    runs.add();
    return total += work::sum(all);
  }
};

std::vector<long> counted_numbers(const tally& runs) {
  runs.add();
  return work::numbers(20'000);
}

long nested(const tally& runs) {
  runs.add();
  return submit<work::sum>(submit<counted_numbers>(runs)).get();
}

struct asker {
  troupe::actor<counter> target;
  long ask(const tally& started, const tally& gate) const {
    return target.call<&counter::add>(work::hold(started, gate)).get();
  }
};

void drain(cluster& nodes, const std::string& name) {
  const auto done = nodes.troupe({"drain", name, "--timeout", "2min"});
  BOOST_REQUIRE_MESSAGE(done.status == 0, done.err);
  BOOST_TEST(nodes.node(name).wait().status == 0);
}

} // namespace

BOOST_AUTO_TEST_SUITE(drain_test)

BOOST_AUTO_TEST_CASE(a_rolling_restart_under_load_fails_no_call_and_runs_nothing_twice) {
  cluster nodes;
  const folder files;
  const tally runs{files / "runs"};
  const tally calls{files / "calls"};
  const runtime job(nodes.options());
  std::vector<troupe::actor<witness>> actors;
  std::vector<troupe::ref<std::vector<long>>> kept;
  for (const char* node : {"a", "b", "c"}) {
    actors.push_back(
        spawn<witness>(troupe::actor_options{.node = node, .checkpoint_every = 1'000'000}, calls));
    kept.push_back(work::settled(
        submit<counted_numbers>(troupe::task_options{.node = node, .retries = 0}, runs)));
  }
  const auto outsider = spawn<counter>(troupe::actor_options{.detached = true, .node = "b"});
  std::atomic<long> rounds = 0;
  std::atomic<bool> enough = false;
  constexpr long each_sum = work::sum_to(20'000);
  auto load = std::async(std::launch::async, [&] {
    for (; !enough; ++rounds) {
      std::vector<troupe::ref<long>> results{submit<nested>(runs)};
      for (const auto& each : actors)
        results.push_back(each.call<&witness::add>(submit<counted_numbers>(runs)));
      const long total = (rounds + 1) * each_sum;
      if (outsider.call<&counter::add>(1).get(patience) != rounds + 1 ||
          troupe::get(results) != std::vector<long>{each_sum, total, total, total})
        throw std::logic_error("a result is wrong");
    }
  });
  for (const std::string name : {"b", "c", "a", "b"}) {
    const long before = rounds;
    eventually(
        [&] { return rounds > before + 3 || load.wait_for(0s) == std::future_status::ready; });
    drain(nodes, name);
    nodes.start(name);
  }
  enough = true;
  load.get();
  for (const auto& each : kept)
    BOOST_TEST(submit<work::sum>(each).get(patience) == each_sum);
  BOOST_TEST(runs.count() == static_cast<std::size_t>(3 + 5 * rounds));
  BOOST_TEST(calls.count() == static_cast<std::size_t>(3 * rounds));
}

BOOST_AUTO_TEST_CASE(a_running_task_finishes_and_queued_ones_go_elsewhere) {
  cluster nodes({"cpus = 1", "cpus = 1"});
  const folder files;
  const tally started{files / "started"}, gate{files / "gate"};
  const runtime job(nodes.options());
  const auto held =
      submit<work::hold>(troupe::task_options{.node = "b", .retries = 0}, started, gate);
  started.wait_for();
  process draining({"troupe", "drain", "b"}, nodes.environment());
  BOOST_REQUIRE(
      eventually([&] { return nodes.status("b").value("note", "") == "still has 1 task"; }));
  BOOST_TEST(nodes.status("b")["state"] == "draining");
  BOOST_TEST(submit<work::node>(troupe::task_options{.node = "b"}).get(patience) == "a");
  gate.add();
  BOOST_TEST(held.get(patience) == 7);
  BOOST_TEST(draining.wait().out == "node b has drained and left\n");
}

BOOST_AUTO_TEST_CASE(an_actor_that_cannot_move_is_named_and_the_drain_can_be_cancelled) {
  cluster nodes({"cpus = 1", "cpus = 1"});
  const runtime job(nodes.options());
  const auto fixed = spawn<counter>(
      troupe::actor_options{.name = "fixed", .node = "b", .recover = troupe::recover::none});
  fixed.call<&counter::add>(1).get(patience);
  BOOST_TEST(eventually([&] {
    return contains(nodes.troupe({"drain", "b", "--timeout", "100ms"}).err,
                    "actor fixed cannot move");
  }));
  BOOST_TEST(nodes.troupe({"drain", "b", "--cancel"}).status == 0);
  BOOST_TEST(eventually(
      [] { return submit<work::node>(troupe::task_options{.node = "b"}).get(patience) == "b"; }));
  BOOST_TEST(fixed.call<&counter::add>(1).get(patience) == 2);
  BOOST_TEST(contains(nodes.troupe({"drain", "z"}).err, "no node 'z'; its nodes are a, b"));
}

BOOST_AUTO_TEST_CASE(what_fits_no_other_node_waits_for_its_return) {
  cluster nodes({"cpus = 1", "cpus = 1\ngpus = 1"});
  const runtime job(nodes.options());
  const auto sum = spawn<counter>(troupe::actor_options{.gpus = 1});
  sum.call<&counter::add>(1).get(patience);
  drain(nodes, "b");
  const auto waiting = sum.call<&counter::add>(1);
  nodes.start("b");
  BOOST_TEST(waiting.get(patience) == 2);
}

BOOST_AUTO_TEST_CASE(a_node_still_runs_what_its_last_work_waits_for_and_has_room_nowhere_else) {
  for (const int gpus_on_a : {0, 1}) {
    cluster nodes({"cpus = 1\ngpus = " + std::to_string(gpus_on_a), "cpus = 1\ngpus = 2"});
    const folder files;
    const tally started{files / "started"}, gate{files / "gate"};
    const runtime job(nodes.options());
    const auto hog = spawn<counter>(troupe::actor_options{.gpus = gpus_on_a, .node = "a"});
    const troupe::actor_options on_b{.gpus = 1, .node = "b"};
    const auto sum = spawn<counter>(on_b);
    for (const auto& each : {hog, sum})
      each.call<&counter::value>().get(patience);
    const auto asked = spawn<asker>(on_b, sum).call<&asker::ask>(started, gate);
    started.wait_for();
    process draining({"troupe", "drain", "b"}, nodes.environment());
    BOOST_REQUIRE(
        eventually([&] { return nodes.status("b").value("note", "") == "still has 1 actor"; }));
    gate.add();
    BOOST_TEST(asked.get(patience) == 7);
    BOOST_TEST(draining.wait().status == 0);
  }
}

BOOST_AUTO_TEST_CASE(an_actor_whose_gpu_is_taken_elsewhere_goes_back_and_a_fresh_one_starts_over) {
  cluster nodes({"cpus = 1\ngpus = 1", "cpus = 1\ngpus = 1"});
  const runtime job(nodes.options());
  const std::array all{
      spawn<counter>(troupe::actor_options{.gpus = 1, .node = "a"}),
      spawn<counter>(troupe::actor_options{.gpus = 1, .node = "b"}),
      spawn<counter>(troupe::actor_options{.node = "b", .recover = troupe::recover::fresh})};
  for (const auto& each : all)
    each.call<&counter::add>(1).get(patience);
  drain(nodes, "b");
  nodes.start("b");
  BOOST_TEST(all[1].call<&counter::value>().get(patience) == 1);
  BOOST_TEST(all[2].call<&counter::value>().get(patience) == 0);
}

BOOST_AUTO_TEST_CASE(sigterm_drains_first_if_so_configured_and_the_driver_takes_what_no_node_can) {
  cluster_files nodes({"cpus = 1"});
  process only({"troupe", "node", "--name", "a", "--drain-on-stop", "5min"}, nodes.environment());
  BOOST_REQUIRE(eventually([&] { return nodes.status("a").value("joined", false); }));
  const runtime job(nodes.options());
  const auto made =
      work::settled(submit<work::numbers>(troupe::task_options{.retries = 0}, 100'000));
  only.signal(SIGTERM);
  BOOST_TEST(contains(only.wait().err, "stops now that it has drained"));
  BOOST_TEST(made.get(patience).size() == 100'000U);
}

BOOST_AUTO_TEST_SUITE_END()

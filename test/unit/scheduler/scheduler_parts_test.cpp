// The scheduler's parts, each by itself.
#include "scheduler/local_work.hpp"
#include "scheduler/output_relay.hpp"
#include "scheduler/resource_ledger.hpp"
#include "support/stops.hpp"
#include "unit/scheduler/node_rig.hpp"

using namespace troupe;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(scheduler_parts_test, node_rig)

using namespace troupe::scheduler;

BOOST_AUTO_TEST_CASE(
    the_ledger_makes_a_share_ready_only_once_the_work_that_had_its_cpus_has_ended) {
  resource_ledger ledger(node);
  worker.lease.needs = {.cpus = 1};
  worker.status.running = 1;
  ledger.on(owner, hold_share{id(1), 0, 2, {.cpus = 1}, false});
  ledger.recount();
  BOOST_TEST(told_tracker<share_news>().empty());
  BOOST_TEST(!ledger.has_room(owner, {.needs = {.cpus = 1}}));
  worker.status.running = 0;
  ledger.recount();
  BOOST_TEST(told_tracker<share_news>().at(0).problem.empty());
  BOOST_TEST(ledger.has_room(owner, {.needs = {.cpus = 2}, .share = id(1)}));
}

BOOST_AUTO_TEST_CASE(the_ledger_keeps_a_restarting_actors_gpu_for_work_that_is_entitled) {
  resource_ledger ledger(node);
  owner.reserve(id(1), {.needs = {.gpus = 1}});
  ledger.recount();
  BOOST_TEST(!ledger.has_room(owner, {.needs = {.gpus = 1}}));
  BOOST_TEST(ledger.has_room(owner, {.needs = {.gpus = 1}, .entitled = true}));
}

BOOST_AUTO_TEST_CASE(the_cache_holds_an_object_at_the_tracker_until_its_last_client_lets_go) {
  client other;
  other.owner = &owner;
  for (auto* each : {&worker, &other})
    object_cache::on(*each, hold{id(1)});
  BOOST_TEST(told_tracker<hold>().size() == 1U);
  object_cache::on(worker, release{id(1)});
  BOOST_TEST(told_tracker<release>().empty());
  object_cache::release_all(other);
  BOOST_TEST(told_tracker<release>().size() == 1U);
}

BOOST_AUTO_TEST_CASE(the_cache_asks_again_after_a_failed_pull_and_gives_up_in_the_end) {
  object_cache cache(node);
  object_cache::start_fetch(owner, id(1), 100, 0).tasks.push_back(id(2));
  object_cache::ended_fetch ended;
  while (!told_tracker<locate>().empty()) {
    cache.located(owner, {id(1), "a:1", nullptr});
    ended = cache.pulled(owner, id(1), nullptr, "no answer", false);
  }
  BOOST_TEST(pulls.size() == 16U);
  BOOST_TEST(ended.tasks.size() == 1U);
  BOOST_TEST(contains(failure_in(*ended.loss).text, "no answer"));
}

BOOST_AUTO_TEST_CASE(the_relay_pauses_a_worker_until_its_driver_has_printed) {
  output_relay relay(node);
  relay.printed({}, {1, std::string(2 * limits::mib, '\n')});
  BOOST_TEST(paused);
  relay.on(owner, output_printed{2 * limits::mib, 1});
  BOOST_TEST(!paused);
  BOOST_TEST(!relay.printed({}, {1, "to a closed pipe\n"}));
}

BOOST_AUTO_TEST_CASE(a_local_task_is_with_one_worker_at_a_time) {
  object_cache cache(node);
  lender loans(node);
  local_work work(node, cache, loans);
  work.on(owner, assign{spec(1), {}, 0, false});
  auto& only = owner.tasks.at(id(1));
  work.send_task(worker, only);
  BOOST_TEST((only.is_with(worker.link) && worker.tasks == 1U));
  BOOST_TEST(contains(broken_by([&] { work.advance(owner, only); }), "one place at a time"));
  work.worker_lost(worker, {});
  BOOST_TEST((only.state() == task_state::ready && worker.tasks == 0U));
}

BOOST_AUTO_TEST_SUITE_END()

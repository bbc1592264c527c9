#include "lineage/actors/exit_judge.hpp"

#include "lineage/actors/actor_manager.hpp"
#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

namespace {

struct judging : layer_rig<actor_layer> {
  object_record& object = serving(1);
  actor_record& actor = *object.actor;
  exit_judge judge{job, job.actors.logs, job.actors.calls};
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(exit_judge_test, judging)

BOOST_AUTO_TEST_CASE(a_call_fails_at_its_second_crash_and_what_it_had_put_is_copied_to_the_driver) {
  auto& call = begin(call_spec(2, 1));
  job.actors.calls.enqueue(actor, *call.task);
  auto& put = stored_on_a(3);
  put.step = actor.cursor.high = 1;
  actor_logs::add_product(object, put, 0);
  const actor_ended news{id(1), ending::crashed, {}, blame::culprit, id(2), true};
  BOOST_TEST((judge.judge(actor, news, &call, false) == exit_kind::failed));
  BOOST_TEST(!call.contents);
  BOOST_TEST(told<replicate_object>(driver).empty());
  judge.judge(actor, news, &call, false);
  BOOST_TEST(contains(error_of(call), "for the second time"));
  BOOST_TEST(told<replicate_object>(driver).at(0).id.low == 3U);
}

BOOST_AUTO_TEST_CASE(what_a_poison_call_had_put_and_is_lost_says_that_the_call_is_left_out) {
  auto& call = begin(call_spec(2, 1));
  job.actors.calls.enqueue(actor, *call.task);
  auto& put = held(3, in_store(100));
  put.step = actor.cursor.high = 1;
  actor_logs::add_product(object, put, 0);
  job.copies.request_rebuild(put);
  put.lineage->owed = true;
  for (int crash = 0; crash < 2; ++crash)
    judge.judge(actor, {id(1), ending::crashed, {}, blame::culprit, id(2), true}, &call, false);
  BOOST_TEST(contains(error_of(put), "its actor carries on without this call"));
}

BOOST_AUTO_TEST_CASE(a_bystander_and_a_lost_node_are_only_interruptions) {
  for (const auto how : {ending::crashed, ending::node_lost})
    BOOST_TEST((judge.judge(actor, {id(1), how, {}}, nullptr, true) == exit_kind::interrupted));
  BOOST_TEST(warnings.empty());
}

BOOST_AUTO_TEST_CASE(a_replay_for_a_lost_object_is_not_charged_with_its_actors_earlier_crashes) {
  const actor_ended killed{id(1), ending::crashed, {}, blame::suspect, {}, true};
  for (int i = 0; i < 10; ++i)
    judge.judge(actor, killed, nullptr, false);
  auto& product = held(2, in_store(100));
  actor_logs::add_product(object, product, 0);
  product.lineage->owed = true;
  judge.judge_replay_only(actor, killed, false);
  BOOST_TEST(!product.obstacle());
}

BOOST_AUTO_TEST_SUITE_END()

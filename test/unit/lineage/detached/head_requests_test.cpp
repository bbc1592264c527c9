#include "lineage/detached/head_requests.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(head_requests_test, layer_rig<actor_layer>)

BOOST_AUTO_TEST_CASE(a_callers_requests_leave_in_order_and_end_with_the_heads_answers) {
  head_requests requests(job);
  requests.on(b, head_reached{});
  const auto target = detached_id(id(9));
  auto& input = held(1);
  auto& first = begin({.id = id(2), .kind = task_kind::stop, .actor = target, .inputs = {id(1)}});
  requests.order_call(first);
  requests.order_call(begin({.id = id(3), .kind = task_kind::stop, .actor = target}));
  requests.flush();
  BOOST_TEST(sent.take<request>(b).empty());
  job.objects.settle(input, carried());
  job.placement.check_input(first, input, input_need::on_driver);
  requests.release_calls(target, {});
  requests.flush();
  BOOST_TEST(sent.numbers<request>(b) == (list{2, 3}));
  requests.on(b, answered{id(2), crash()});
  BOOST_TEST(is_failure(first.contents));
}

BOOST_AUTO_TEST_CASE(a_find_waits_for_the_heads_echo_or_for_its_loss) {
  head_requests requests(job);
  requests.on(b, head_reached{});
  requests.on(b, directory{{{"clerk", {id(9), "type"}}}});
  requests.find({a, {}, 1}, "clerk");
  BOOST_TEST(told<answer>(a).empty());
  requests.head_lost();
  BOOST_TEST(codec::decode<found_actor>(told<answer>(a).at(0).payload).id.low == 9U);
}

BOOST_AUTO_TEST_SUITE_END()

#include "lineage/hosting/durable_requests.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

namespace {

struct hosting_rig : layer_rig<actor_layer> {
  collector garbage{job};
  durable_host host{job, garbage};
  durable_requests requests{job, host};
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(durable_requests_test, hosting_rig)

BOOST_AUTO_TEST_CASE(a_callers_requests_leave_in_order_and_end_with_their_answers) {
  requests.on(b, registry_reached{});
  const auto target = detached_id(id(9));
  const auto nothing = codec::encode(portable_arguments{});
  auto& input = held(1);
  auto& first = begin({.id = id(2),
                       .kind = task_kind::stop,
                       .actor = target,
                       .inputs = {id(1)},
                       .arguments = nothing});
  requests.order_call(first);
  requests.order_call(
      begin({.id = id(3), .kind = task_kind::stop, .actor = target, .arguments = nothing}));
  BOOST_TEST(job.owners.idle());
  job.objects.settle(input, carried());
  job.placement.check_input(first, input, input_need::on_driver);
  requests.release_calls(target, {});
  requests.on(b, shard_map{group_of(target), {"a"}, {{0, grant_id{1}}}});
  requests.advance();
  requests.flush();
  const auto all = sent.take<request>(a);
  BOOST_TEST((all.size() == 2 && all[0].asked.id == id(2) && all[1].asked.id == id(3)));
  requests.on(a, answered{id(2), crash()});
  BOOST_TEST(is_failure(first.contents));
}

BOOST_AUTO_TEST_CASE(a_find_waits_for_the_registrys_echo_or_for_its_loss) {
  requests.on(b, registry_reached{});
  requests.on(b, directory{{{"clerk", {id(9), "type"}}}});
  requests.find({a, {}, 1}, "clerk");
  BOOST_TEST(told<answer>(a).empty());
  requests.link_lost(b);
  BOOST_TEST(codec::decode<found_actor>(told<answer>(a).at(0).payload).id.low == 9U);
}

BOOST_AUTO_TEST_CASE(a_host_whose_program_lacks_the_constructor_tells_its_owner) {
  host.on(a, host_group{{}, {"5clerk", {task_kind::construct, {"N5clerkE", 1, "clerk"}}}, "a"});
  host.on(a, adopt{.stay = stay_id{1}, .starts = true});
  job.durable.flush();
  host.flush();
  const auto news = sent.take<progress>(a).at(0);
  BOOST_TEST((news.then == sequel::failed));
  BOOST_TEST(contains(describe(news.cause), "actor clerk is never spawned by its program"));
}

BOOST_AUTO_TEST_SUITE_END()

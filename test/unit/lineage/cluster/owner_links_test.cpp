#include "lineage/cluster/owner_links.hpp"

#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

namespace {

struct owner_links_rig : layer_rig<job_context> {
  owner_links& links = job.owners;

  owner_links_rig() {
    links.on(a, registry_reached{});
    for (const int each : {1, 2, 3})
      links.send({.asked = {id(each)}}, "", {});
    give_shard_to("a", 1);
  }

  void give_shard_to(const std::string& node, std::uint64_t grant, wall_time wall = 0) {
    links.on(shard_map{{}, {node}, {{0, grant_id{grant}}}});
    links.refresh({}, wall);
  }

  list requests_to(link_id node) {
    sent(node, links.out[node]);
    list numbers;
    for (const auto& each : sent.take<request>(node))
      numbers.push_back(static_cast<int>(each.asked.id.low));
    return numbers;
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(owner_links_test, owner_links_rig)

BOOST_AUTO_TEST_CASE(a_new_owner_gets_all_that_is_unanswered_in_order) {
  BOOST_TEST(requests_to(a) == (list{1, 2, 3}));
  BOOST_TEST(links.finish(id(2)).has_value());
  BOOST_TEST(!links.finish(id(2)));
  links.on(disowned{{}, 0, grant_id{1}});
  links.send({.asked = {id(4)}}, "", {});
  give_shard_to("b", 2);
  BOOST_TEST(requests_to(a).empty());
  BOOST_TEST(requests_to(b) == (list{1, 3, 4}));
}

BOOST_AUTO_TEST_CASE(an_answer_is_void_once_its_request_has_gone_to_the_next_owner) {
  const answered first{id(1), carried(), grant_id{1}};
  links.on(disowned{{}, 0, grant_id{1}});
  links.refresh({}, 0);
  BOOST_TEST(links.awaits(first));
  give_shard_to("a", 2);
  BOOST_TEST(!links.awaits(first));
  BOOST_TEST(links.awaits({id(1), carried(), grant_id{2}}));
}

BOOST_AUTO_TEST_CASE(requests_expire_only_while_no_owner_can_store_them) {
  BOOST_TEST(links.overdue(instant(1h)).empty());
  links.on(a, owner_trouble{"the disk is full"});
  links.refresh(instant(1h), 0);
  BOOST_TEST(links.overdue(instant(1h + 29s)).empty());
  BOOST_TEST(links.overdue(instant(1h + 30s)).size() == 3U);
  BOOST_TEST(links.obstacle_of(id(1)) == "the disk is full");
}

BOOST_AUTO_TEST_CASE(a_job_that_was_away_for_long_does_not_risk_running_a_call_twice) {
  give_shard_to("b", 2, std::chrono::nanoseconds(2h).count());
  BOOST_TEST(requests_to(b).empty());
  BOOST_TEST(contains(links.obstacle_of(id(1)), "was away"));
}

BOOST_AUTO_TEST_SUITE_END()

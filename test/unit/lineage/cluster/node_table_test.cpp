#include "lineage/cluster/node_table.hpp"

#include "lineage/objects/copy_manager.hpp"
#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

BOOST_FIXTURE_TEST_SUITE(node_table_test, layer_rig<object_layer>)

BOOST_AUTO_TEST_CASE(work_goes_by_preference_then_by_its_inputs_then_by_load) {
  const auto chosen = [&](const task_settings& options, const node_table::locality& inputs) {
    return job.nodes.choose(options, inputs).value();
  };
  job.nodes.occupy(on_a, {});
  BOOST_TEST(chosen({}, {}) == on_b);
  BOOST_TEST(chosen({}, {{on_a, 100}}) == on_a);
  BOOST_TEST(chosen({.node = "b"}, {{on_a, 100}}) == on_b);
  job.nodes[on_b].about.drain = 1;
  BOOST_TEST(chosen({.node = "b"}, {}) == on_a);
  BOOST_TEST(job.nodes.last_resort({.gpus = 1}).value() == on_b);
}

BOOST_AUTO_TEST_CASE(on_a_large_cluster_plain_work_spreads_evenly_over_the_nodes_that_take_it) {
  node_table many({});
  for (std::uint64_t each = 0; each < 100; ++each)
    many.add(static_cast<link_id>(each + 1),
             {std::to_string(each), "", {.cpus = each == 0 ? 4 : 2}});
  many[1].about.drain = 1;
  many[2].impaired = true;
  for (int left = (97 * 2 + 4) * 10; left > 0; --left)
    many.occupy(many.choose({}, {}).value(), {});
  BOOST_TEST(many[1].occupants + many[2].occupants == 0U);
  BOOST_TEST(std::abs(many[0].work_for_a_cpu() - 10) <= 1);
  for (node_index each = 3; each < 100; ++each)
    BOOST_TEST(std::abs(many[each].work_for_a_cpu() - 10) <= 1);
}

BOOST_AUTO_TEST_CASE(an_answer_for_a_lost_node_does_not_go_to_the_one_that_takes_its_index) {
  const requester<bool> asker{a, {}, 7};
  job.nodes.remove(on_a);
  BOOST_TEST(job.nodes.add(link_id{9}, {"c"}) == on_a);
  job.nodes.reply(asker, true);
  BOOST_TEST(told<answer>(link_id{9}).empty());
}

BOOST_AUTO_TEST_CASE(a_flood_of_warnings_is_cut_off_for_ten_seconds) {
  for (int i = 0; i < 100; ++i)
    job.warn_sparingly("again");
  BOOST_TEST(warnings.size() == 21U);
  job.now += 11s;
  job.warn_sparingly("later");
  BOOST_TEST(warnings.back() == "later");
}

BOOST_AUTO_TEST_SUITE_END()

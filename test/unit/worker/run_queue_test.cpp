#include "worker/run_queue.hpp"

#include "unit/transcript.hpp"

using namespace troupe;
using namespace test;

namespace {

struct queue_of_tasks {
  std::array<store::result_slot, 10> slots;
  worker::run_queue queue{std::bind_front(&queue_of_tasks::slot_of, this)};
  std::vector<task_id> bounced;

  store::result_slot& slot_of(store::block_address number) { return slots.at(number); }

  void add(int number, const list& follows = {}) {
    queue.add({spec(number, follows), std::vector<protocol::value_ptr>(follows.size()), 0, false});
  }
  /// Each task's slot has its number.
  void add_early(int number, const list& inputs) {
    const auto loan = std::make_shared<protocol::task_loan>(
        protocol::task_loan{{inputs.begin(), inputs.end()}, number});
    queue.add({.spec = spec(number, inputs),
               .inputs = std::vector<protocol::value_ptr>(inputs.size()),
               .attempt = 0,
               .alone = false,
               .loan = loan});
  }
  void keep(int number) { queue.keep({spec(number), {}, 0, false}); }

  list run_all(const protocol::value_ptr& result = carried()) {
    list order;
    while (const auto next = queue.start_next(bounced)) {
      order.push_back(static_cast<int>((*next)->order.spec.id.low));
      queue.finish(*next, result);
    }
    return order;
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(run_queue_test, queue_of_tasks)

BOOST_AUTO_TEST_CASE(kept_tasks_run_newest_first_and_before_the_nodes) {
  add(1);
  add(2);
  keep(3);
  keep(4);
  BOOST_TEST(run_all() == (list{4, 3, 1, 2}));
}

BOOST_AUTO_TEST_CASE(a_follower_takes_the_result_of_the_task_in_front) {
  add(1);
  add(2, {1});
  add(3, {2});
  BOOST_TEST(run_all() == (list{1, 2, 3}));
}

BOOST_AUTO_TEST_CASE(followers_of_a_failure_go_back_to_the_node) {
  add(1);
  add(2, {1});
  add(3, {2});
  BOOST_TEST(run_all(protocol::failed_value({})) == list{1});
  BOOST_TEST(bounced == (std::vector{id(2), id(3)}));
}

BOOST_AUTO_TEST_CASE(an_early_task_waits_for_all_its_posts_and_holds_up_no_other) {
  add_early(3, {1, 2});
  add(4);
  slots[1].post(*carried(), {});
  BOOST_TEST(run_all() == list{4});
  BOOST_TEST(queue.awaits_post());
  slots[2].post(*carried(), {});
  BOOST_TEST(run_all() == list{3});
  BOOST_TEST(bounced.empty());
}

BOOST_AUTO_TEST_CASE(an_early_task_that_has_its_posts_takes_its_turn_by_arrival) {
  add(2);
  add_early(3, {1});
  add(4);
  slots[1].post(*carried(), {});
  BOOST_TEST(run_all() == (list{2, 3, 4}));
}

BOOST_AUTO_TEST_CASE(a_withheld_input_sends_all_early_tasks_back_and_withholds_their_results) {
  add_early(2, {1});
  add_early(3, {2});
  slots[1].withhold();
  BOOST_TEST(run_all().empty());
  BOOST_TEST(bounced == (std::vector{id(2), id(3)}));
  BOOST_TEST((slots[3].now() == store::result_slot::stage::withheld));
}

BOOST_AUTO_TEST_CASE(a_recall_takes_half_from_the_back_and_leaves_followers) {
  for (int i = 1; i <= 4; ++i)
    add(i);
  add(5, {4});
  BOOST_TEST(queue.give_back(false) == (std::vector{id(4), id(3)}));
  BOOST_TEST(queue.give_back(true) == (std::vector{id(5), id(2), id(1)}));
}

BOOST_AUTO_TEST_SUITE_END()

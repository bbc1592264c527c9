#include "supervision/supervisor.hpp"

#include <deque>
#include <random>

#include "supervision/root.hpp"
#include "unit/transcript.hpp"

using namespace troupe;
using namespace troupe::protocol;
using namespace test;

namespace {

constexpr int itself = 100;

template <class Machine> struct rig {
  Machine state;
  transcript sent{};
  instant now{};

  template <class Record> void tell(const Record& record) {
    state.on(record, now);
    sent(link_id::self, state.out);
  }

  void pass(std::chrono::milliseconds time) {
    state.tick(now += time);
    sent(link_id::self, state.out);
  }

  static family child(int number) { return {id(itself), id(number)}; }

  void exit(int number, exit_kind how, const std::string& text = "") {
    tell(child_exited{child(number), how, {.text = text}});
  }

  /// Such as "halt3 start1".
  std::string orders() {
    const std::array names{"start", "halt", "end", "drain"};
    std::string all;
    for (const auto& each : sent.take<child_order>(link_id::self))
      all += (all.empty() ? "" : " ") +
             (names.at(std::size_t(each.what)) + std::to_string(each.child.low));
    return all;
  }
};

rig<supervision::supervisor> tree(strategy spread, int max_restarts) {
  const supervisor_rules rules{spread, max_restarts, 5'000'000'000, 20'000'000};
  rig<supervision::supervisor> made{supervision::supervisor({{{}, id(itself)}, rules, "boss"})};
  for (const int number : {1, 2, 3})
    made.tell(child_added{made.child(number)});
  return made;
}

} // namespace

BOOST_AUTO_TEST_SUITE(supervisor_test)

BOOST_AUTO_TEST_CASE(the_cause_of_a_stop_does_not_grow_with_the_depth_of_the_tree) {
  failure cause{failure_kind::actor_died, "has been stopped"};
  for (int depth = 0; depth < 100; ++depth) {
    auto level = tree(strategy::one_for_one, 3);
    level.tell(child_order{id(itself), command::end, cause});
    cause = level.sent.take<child_order>(link_id::self).at(0).cause;
  }
  BOOST_TEST((cause.text.size() < 500 && cause.text.ends_with("boss has been stopped")));
}

BOOST_AUTO_TEST_CASE(a_child_that_is_slow_to_start_holds_up_the_next_for_only_a_second) {
  auto boss = tree(strategy::rest_for_one, 3);
  boss.exit(2, exit_kind::failed);
  BOOST_TEST(boss.orders() == "halt3");
  boss.exit(3, exit_kind::obeyed);
  boss.pass(999ms);
  BOOST_TEST(boss.orders() == "start2");
  boss.pass(1ms);
  BOOST_TEST(boss.orders() == "start3");
}

BOOST_AUTO_TEST_CASE(a_suspended_child_starts_at_once_alone_and_for_free) {
  auto boss = tree(strategy::one_for_all, 0);
  rig<supervision::root> root;
  for (int rebuilds = 0; rebuilds < 10; ++rebuilds) {
    boss.exit(2, exit_kind::suspended);
    BOOST_TEST(boss.orders() == "start2");
    root.tell(child_exited{{{}, id(2), restart::temporary}, exit_kind::suspended});
    BOOST_TEST(root.orders() == "start2");
  }
}

BOOST_AUTO_TEST_CASE(children_that_fail_together_spend_one_restart) {
  auto boss = tree(strategy::one_for_all, 1);
  for (const int number : {1, 2, 3})
    boss.exit(number, exit_kind::failed);
  BOOST_TEST(boss.orders() == "halt3 start1");
}

BOOST_AUTO_TEST_CASE(back_off_doubles_up_to_its_limit_and_ends_with_progress) {
  auto boss = tree(strategy::one_for_one, 100);
  for (const int expected : {0, 20, 40, 80, 160, 320, 640, 1280, 1280}) {
    int waited = 0;
    for (boss.exit(1, exit_kind::failed); boss.orders().empty(); boss.pass(1ms))
      BOOST_REQUIRE_LT(waited++, expected);
    BOOST_TEST(waited == expected);
  }
  boss.tell(child_exited{.who = boss.child(1), .progressed = true});
  BOOST_TEST(boss.orders() == "start1");
}

BOOST_AUTO_TEST_CASE(failures_further_apart_than_the_window_add_up_only_if_the_child_never_starts) {
  auto boss = tree(strategy::one_for_one, 1);
  for (int round = 0; round < 3; ++round) {
    boss.exit(1, exit_kind::failed);
    BOOST_TEST(boss.orders() == "start1");
    boss.tell(child_started{boss.child(1)});
    boss.pass(6s);
  }
  boss.exit(1, exit_kind::failed, "the first");
  boss.pass(6s);
  boss.exit(1, exit_kind::failed, "the second");
  boss.exit(3, exit_kind::obeyed);
  boss.exit(2, exit_kind::obeyed);
  BOOST_TEST(boss.orders() == "start1 halt3 halt2");
  BOOST_TEST(contains(boss.sent.take<child_exited>(link_id::self).at(0).cause.text, "the first"));
}

BOOST_AUTO_TEST_CASE(however_exits_cross_orders_all_children_end_up_running_and_then_stop) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    std::mt19937 random(seed);
    auto boss = tree(static_cast<strategy>(seed % 3), static_cast<int>(seed % 5));
    std::map<int, bool> up{{1, true}, {2, true}, {3, true}};
    std::deque<child_order> orders;
    std::deque<std::optional<child_exited>> news;
    std::deque<int> starters;
    const auto go_down = [&](int number, exit_kind how, bool gone) {
      if (up.contains(number) && (std::exchange(up[number], false) || gone))
        news.emplace_back(child_exited{boss.child(number), how, {}, gone});
      if (gone)
        up.erase(number);
    };
    const auto step = [&] {
      for (auto& each : boss.sent.take<child_order>(link_id::self))
        orders.push_back(std::move(each));
      for (const auto& each : boss.sent.take<child_exited>(link_id::self))
        if (!each.gone)
          boss.tell(child_order{id(itself), command::start});
      if (!orders.empty() && random() % 2 == 0) {
        const auto number = static_cast<int>(orders.front().child.low);
        if (const auto what = orders.front().what; what != command::start) {
          go_down(number, exit_kind::obeyed, what != command::halt);
        } else if (up.contains(number) && !std::exchange(up[number], true)) {
          news.emplace_back();
          starters.push_back(number);
        }
        orders.pop_front();
      } else if (!news.empty()) {
        if (news.front()) {
          boss.tell(*news.front());
        } else {
          boss.tell(child_started{boss.child(starters.front())});
          starters.pop_front();
        }
        news.pop_front();
      }
      boss.pass(50ms);
    };
    const auto shake = [&](int steps) {
      for (int i = 0; i < steps; ++i, step())
        if (random() % 4 == 0)
          go_down(1 + static_cast<int>(random() % 3),
                  random() % 2 == 0 ? exit_kind::failed : exit_kind::interrupted, false);
    };
    shake(60);
    for (int i = 0; i < 200; ++i)
      step();
    BOOST_TEST((up == std::map<int, bool>{{1, true}, {2, true}, {3, true}}));
    shake(5);
    boss.tell(child_order{id(itself), command::drain});
    shake(100);
    BOOST_TEST(up.empty());
    BOOST_TEST(boss.sent.take<supervisor_ended>(link_id::self).size() == 1U);
  }
}

BOOST_AUTO_TEST_CASE(the_roots_budget_is_for_each_child_and_a_lost_node_spends_none) {
  rig<supervision::root> root;
  for (int round = 0; round < 3; ++round) {
    root.exit(1, exit_kind::failed, "error " + std::to_string(round));
    root.pass(10s);
    root.exit(2, exit_kind::failed);
    root.pass(10s);
    BOOST_TEST(root.orders() == "start1 start2");
  }
  root.tell(child_exited{.who = root.child(2), .excused = true});
  root.pass(10s);
  BOOST_TEST(root.orders() == "start2");
  root.exit(1, exit_kind::failed);
  const auto order = root.sent.take<child_order>(link_id::self).at(0);
  BOOST_TEST((order.what == command::end));
  BOOST_TEST(contains(order.cause.text, "error 0"));
}

BOOST_AUTO_TEST_SUITE_END()

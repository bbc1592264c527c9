// Whose turn it is: priorities, wide work among narrow, and the items of a `map`.
#include <deque>

#include "work.hpp"

using namespace test;
using troupe::submit;

namespace {

void nap(int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); }

/// Keeps narrow tasks coming, out of step with each other, until `wide` is ready.
template <class Start> bool gets_its_turn(Start start) {
  std::deque<troupe::ref<void>> flight;
  for (int i = 0; i < 16; ++i)
    flight.push_back(submit<nap>(20 + 3 * i));
  flight.front().get();
  const auto wide = start();
  int later = 0;
  return eventually([&] {
    for (; troupe::wait({flight.front()}, 1, 0s).pending.empty(); flight.pop_front())
      flight.push_back(submit<nap>(20 + later++ % 7 * 3));
    return troupe::wait({wide}, 1, 0s).pending.empty();
  });
}

std::size_t take_ticket(const tally& tickets) {
  tickets.add();
  return tickets.count();
}

} // namespace

BOOST_AUTO_TEST_SUITE(turns_test)

BOOST_AUTO_TEST_CASE(a_wide_task_or_call_starts_while_narrow_tasks_keep_coming) {
  const troupe::runtime job(alone(4));
  BOOST_TEST(gets_its_turn([] { return submit<nap>({.cpus = 3}, 0); }));
  const auto wide = troupe::spawn<work::counter>({.cpus = 3});
  wide.call<&work::counter::add>(1).get(patience);
  BOOST_TEST(gets_its_turn([&] { return wide.call<&work::counter::add>(1); }));
}

BOOST_AUTO_TEST_CASE(narrow_tasks_go_on_while_a_wide_one_waits_for_a_task_that_waits_for_them) {
  const folder files;
  const tally started{files / "started"};
  const tally gate{files / "gate"};
  const troupe::runtime job(alone(2));
  submit<work::hold>(started, gate);
  BOOST_REQUIRE(eventually([&] { return started.count() == 1; }));
  const auto wide = submit<nap>({.cpus = 2}, 0);
  BOOST_TEST(troupe::wait({wide}, 1, 300ms).ready.empty());
  submit<take_ticket>(gate).get(patience);
  wide.get(patience);
}

BOOST_AUTO_TEST_CASE(ready_tasks_start_by_priority_and_then_in_order) {
  const folder files;
  const tally started{files / "started"};
  const tally gate{files / "gate"};
  const tally tickets{files / "tickets"};
  const troupe::runtime job(alone(1));
  submit<work::hold>(started, gate);
  BOOST_REQUIRE(eventually([&] { return started.count() == 1; }));
  std::vector<troupe::ref<std::size_t>> turns;
  for (const int priority : {-1, 0, 2, -32'767, 32'767, 2, 0})
    turns.push_back(submit<take_ticket>({.priority = priority}, tickets));
  troupe::nodes(); // Its answer comes after the node has them all.
  gate.add();
  BOOST_TEST(troupe::get(turns) == (std::vector<std::size_t>{6, 4, 2, 7, 1, 3, 5}));
  BOOST_TEST(contains(message_of<troupe::error>([] { submit<nap>({.priority = 40'000}, 0); }),
                      "priority is 40000"));
}

BOOST_FIXTURE_TEST_CASE(map_gives_neighbours_and_items_that_recur_to_different_tasks, job) {
  const auto makers =
      troupe::map<[](long) { return troupe::this_task::id(); }>(work::numbers(5000));
  for (const std::size_t start : {0, 100, 2000, 4000})
    for (const std::size_t gap : {1, 10, 16}) {
      std::set<troupe::object_id> distinct;
      for (std::size_t i = 0; i < 8; ++i)
        distinct.insert(makers.at(start + i * gap));
      BOOST_TEST(distinct.size() == 8U, "from " << start << " by " << gap);
    }
}

BOOST_FIXTURE_TEST_CASE(map_gives_the_error_of_the_first_item_that_fails, job) {
  constexpr auto picky = [](long item, long first_bad) {
    return item < first_bad ? item : work::fail(std::to_string(item));
  };
  for (const long first_bad : {1, 30, 47, 700, 1234})
    BOOST_TEST(thrown<troupe::task_failed>([&] {
                 troupe::map<picky>(work::numbers(2000), first_bad);
               }).text() == std::to_string(first_bad));
}

BOOST_AUTO_TEST_CASE(a_loop_of_waits_is_told_the_same_in_a_rerun) {
  constexpr auto drain = [](const tally& deaths) {
    std::vector<troupe::ref<long>> left(300);
    for (long i = 0; auto& each : left)
      each = submit<work::square>(i++);
    std::vector<long> order;
    for (; !left.empty();) {
      auto [ready, pending] = troupe::wait(left, 1);
      order.push_back(ready.at(0).get());
      left = std::move(pending);
    }
    const auto first = troupe::once([&] { return order; });
    if (take_ticket(deaths) == 1)
      std::raise(SIGKILL);
    return first == order;
  };
  job own;
  BOOST_TEST(submit<drain>(own.new_tally()).get(patience));
}

BOOST_AUTO_TEST_CASE(an_actor_gets_its_gpu_back_while_a_wide_task_waits_for_it) {
  cluster nodes({"cpus = 2\ngpus = 1"});
  const troupe::runtime job(nodes.options());
  const auto holder = troupe::spawn<work::counter>({.gpus = 1});
  BOOST_TEST(holder.call<&work::counter::add>(1).get(patience) == 1);
  const auto wide = submit<nap>({.cpus = 2, .gpus = 1}, 0);
  BOOST_TEST(troupe::wait({wide}, 1, 300ms).ready.empty());
  BOOST_CHECK_THROW(holder.call<&work::counter::crash>().get(patience), troupe::worker_crashed);
  BOOST_TEST(holder.call<&work::counter::add>(1).get(patience) == 2);
  holder.stop();
  wide.get(patience);
}

BOOST_AUTO_TEST_CASE(two_nodes_of_one_host_have_different_gpus) {
  constexpr auto devices = [] { return std::string(std::getenv("CUDA_VISIBLE_DEVICES")); };
  cluster nodes({"cpus = 1\ngpus = 1", "cpus = 1\ngpus = 1"});
  const troupe::runtime job(nodes.options());
  BOOST_TEST(submit<devices>({.gpus = 1, .node = "a"}).get(patience) !=
             submit<devices>({.gpus = 1, .node = "b"}).get(patience));
}

BOOST_AUTO_TEST_SUITE_END()

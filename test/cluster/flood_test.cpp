// More plain tasks than the driver sends at a time, and the driver's threads doing its network's
// work.
#include <sched.h>

#include "core/limits.hpp"
#include "work.hpp"

using namespace test;
using namespace work;
using troupe::ref;
using troupe::submit;

namespace {

constexpr long past_window = troupe::limits::plain_tasks_sent + 100;

long read_inner(const ref<long>& inner) { return inner.get(); }

/// Every CPU is taken until `gate` opens, and the last hundred of `queued` are held back.
struct jam {
  folder files;
  tally started{files / "started"};
  tally gate{files / "gate"};
  std::optional<troupe::runtime> runtime{alone(1)};
  ref<long> blocker = submit<hold>({.retries = 0}, started, gate);
  std::vector<ref<long>> queued;

  jam() {
    started.wait_for();
    for (long i = 0; i < past_window; ++i)
      queued.push_back(submit<add>(i, troupe::put(i)));
  }
};

int usable_cores() {
  cpu_set_t allowed;
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  return CPU_COUNT(&allowed);
}

} // namespace

BOOST_AUTO_TEST_SUITE(flood_test)

BOOST_FIXTURE_TEST_CASE(tasks_that_are_held_back_keep_their_inputs_and_all_run, jam) {
  gate.add();
  const auto results = troupe::get(queued, patience);
  for (long i = 0; i < past_window; ++i)
    BOOST_REQUIRE_EQUAL(results[static_cast<std::size_t>(i)], 2 * i);
}

BOOST_FIXTURE_TEST_CASE(they_can_be_named_in_every_way, jam) {
  const auto held_back = [&](long which) {
    return queued[troupe::limits::plain_tasks_sent + which];
  };
  const auto value_of = [](long which) { return 2 * (past_window - 100 + which); };
  BOOST_TEST(troupe::cancel(held_back(10)));
  const auto as_input = submit<square>(held_back(20));
  const auto as_argument = submit<read_inner>(held_back(30));
  const auto in_a_value = troupe::put(held_back(40));
  const auto in_a_call = troupe::spawn<counter>().call<&counter::add>(held_back(50));
  const auto later = submit<read_inner>(in_a_value);
  queued = {held_back(10)};
  gate.add();
  BOOST_TEST(contains(error_in<troupe::cancelled>(queued[0]), "was cancelled"));
  BOOST_TEST(as_input.get(patience) == square(value_of(20)));
  BOOST_TEST(as_argument.get(patience) == value_of(30));
  BOOST_TEST(later.get(patience) == value_of(40));
  BOOST_TEST(in_a_call.get(patience) == value_of(50));
}

BOOST_FIXTURE_TEST_CASE(results_that_only_the_driver_has_can_be_named_in_every_way, jam) {
  gate.add();
  troupe::get(queued, patience);
  BOOST_TEST(!troupe::cancel(queued[10]));
  BOOST_TEST(submit<square>(queued[20]).get(patience) == square(40));
  BOOST_TEST(submit<square>(queued[20]).get(patience) == square(40));
  BOOST_TEST(submit<read_inner>(queued[30]).get(patience) == 60);
  const auto in_a_value = troupe::put(std::exchange(queued[40], {}));
  BOOST_TEST(submit<read_inner>(in_a_value).get(patience) == 80);
  BOOST_TEST(troupe::spawn<counter>().call<&counter::add>(queued[50]).get(patience) == 100);
  for (auto& each : queued)
    each = each.id() == troupe::object_id{} ? submit<square>(0) : submit<add>(each, 1);
  BOOST_TEST(troupe::get(queued, patience).back() == 2 * past_window - 1);
}

BOOST_FIXTURE_TEST_CASE(they_are_cancelled_with_their_runtime, jam) {
  runtime.reset();
  BOOST_TEST(contains(error_in<troupe::cancelled>(queued.back()), "has ended"));
}

BOOST_AUTO_TEST_CASE(a_small_backlog_is_kept_to) {
  const troupe::runtime runtime({.cluster = "", .cpus = 1, .backlog = 8192});
  std::vector<ref<long>> all(1000);
  for (auto& each : all)
    each = submit<square>(3);
  BOOST_TEST(troupe::wait(all, all.size(), 0s).pending.size() <= 20U);
}

BOOST_AUTO_TEST_CASE(a_worker_does_not_inherit_the_affinity_of_the_thread_that_submits) {
  const troupe::runtime runtime(alone(1));
  int seen = 0;
  std::thread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(::sched_getcpu(), &one);
    ::sched_setaffinity(0, sizeof one, &one);
    troupe::nodes(); // The network's own thread is then idle.
    seen = submit<usable_cores>().get();
  }).join();
  BOOST_TEST(seen == usable_cores());
}

BOOST_AUTO_TEST_SUITE_END()

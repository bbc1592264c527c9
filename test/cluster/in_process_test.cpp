// Jobs whose workers are threads of the driver.
#include <troupe/data.hpp>
#include <troupe/gang.hpp>
#include <troupe/testing.hpp>

#include "work.hpp"

namespace {

struct job_in_process {
  test::folder files;
  troupe::runtime runtime{{.cluster = "no such file", .cpus = 2, .in_process = true}};
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(in_process_test, job_in_process)

using namespace test;
using namespace work;
using troupe::submit;

BOOST_AUTO_TEST_CASE(tasks_actors_and_large_objects_need_no_other_process) {
  BOOST_TEST(submit<pid>({.retries = 0}).get(patience) == ::getpid());
  BOOST_TEST(submit<fib>(15).get(patience) == 610);
  BOOST_TEST(submit<sum>(submit<numbers>(100'000)).get(patience) == sum_to(100'000));
  const auto total = troupe::spawn<counter>({.isolated = true});
  constexpr auto add_to = [](const troupe::actor<counter>& target) {
    return target.call<&counter::add>(troupe::put(5L));
  };
  BOOST_TEST(submit<add_to>(total).get(patience).get(patience) == 5);
  BOOST_TEST(total.call<&counter::pid>().get(patience) == ::getpid());
  BOOST_TEST(contains(error_in<troupe::task_failed>(submit<fail>("no")), "threw"));
  BOOST_TEST(children_of(::getpid()).empty());
}

BOOST_AUTO_TEST_CASE(a_job_ends_with_no_word_of_killed_workers) {
  BOOST_TEST(run({"hello"}, {{"TROUPE_IN_PROCESS", "1"}}).err == "");
}

BOOST_AUTO_TEST_CASE(gangs_and_data_work_too) {
  constexpr auto add_ranks = [](troupe::gang& ranks) {
    return ranks.all_reduce(ranks.rank(), std::plus());
  };
  BOOST_TEST(troupe::run_gang<add_ranks>({.ranks = 4, .oversubscribe = true}).at(0) == 6);
  long total = 0;
  for (const long each : troupe::data::read(troupe::data::range(4).map<square>()))
    total += each;
  BOOST_TEST(total == 14);
}

BOOST_AUTO_TEST_CASE(a_killed_actor_is_rebuilt_as_it_would_be_elsewhere) {
  const auto total = troupe::spawn<counter>();
  for (long round = 1; round <= 20; ++round) {
    total.call<&counter::add>(1);
    BOOST_TEST(troupe::testing::kill(total));
    BOOST_TEST(total.call<&counter::value>().get(patience) == round);
  }
}

BOOST_AUTO_TEST_CASE(a_task_that_is_killed_while_it_waits_is_rerun) {
  const tally gate{files / "gate"};
  constexpr auto parent = [](const std::vector<troupe::ref<long>>& later) {
    return later[0].get() + troupe::this_task::attempt();
  };
  const auto slow = submit<hold>({.retries = 0}, tally{files / "started"}, gate);
  const auto waiting = submit<parent>(std::vector{slow});
  BOOST_TEST(troupe::testing::kill(waiting));
  gate.add();
  BOOST_TEST(waiting.get(patience) == 8);
}

BOOST_AUTO_TEST_CASE(a_task_past_its_timeout_fails_though_it_runs_on) {
  const tally gate{files / "gate"};
  const auto late = submit<hold>({.timeout = 50ms}, tally{files / "started"}, gate);
  BOOST_CHECK_THROW(late.get(patience), troupe::timed_out);
  BOOST_TEST(submit<square>(3).get(patience) == 9);
  gate.add();
}

BOOST_AUTO_TEST_CASE(a_crash_is_the_programs_own) {
  BOOST_TEST(run({"test_driver", "forget"}, {{"TROUPE_IN_PROCESS", "1"}}).status == 128 + SIGABRT);
}

BOOST_AUTO_TEST_SUITE_END()

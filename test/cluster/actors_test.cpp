#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>

#include "work.hpp"

using namespace test;
using namespace work;
using troupe::actor;
using troupe::ref;
using troupe::spawn;
using troupe::submit;

namespace {

struct journal {
  std::vector<long> entries;
  void append(long entry) { entries.push_back(entry); }
  const std::vector<long>& all() const { return entries; }
  void refuse() const { throw std::invalid_argument("refused"); }
};

/// Cannot be serialised, for its mutex and its array.
class resource {
public:
  resource(std::string name, tally closed) : name_(std::move(name)), closed_(std::move(closed)) {
    if (name_.empty())
      throw std::invalid_argument("needs a name");
  }
  ~resource() { closed_.add(); }
  std::string name() const { return name_ + padding_[0]; }
  int pid() const { return work::pid(); }

private:
  std::mutex mutex_;
  char padding_[4] = "!";
  std::string name_;
  tally closed_;
};

struct go_between {
  actor<counter> next;
  ref<long> bonus;
  long pass(long n) const { return next.call<&counter::add>(submit<add>(n, bonus)).get(); }
};

struct doubled_counter : counter {};

/// How often CAF's clock thread has run in a process.
long clock_turns(int pid) {
  long turns = 0;
  for (const auto& thread :
       std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/task")) {
    std::string name;
    long nanoseconds = 0;
    if (std::ifstream(thread.path() / "comm") >> name && name == "caf.clock")
      std::ifstream(thread.path() / "schedstat") >> nanoseconds >> nanoseconds >> turns;
  }
  return turns;
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(actors_test, job)

BOOST_AUTO_TEST_CASE(calls_from_one_caller_run_in_order_even_when_an_argument_is_late) {
  const auto log = spawn<journal>();
  const auto gate = new_tally();
  log.call<&journal::append>(submit<hold>(new_tally(), gate));
  std::vector<long> expected{7};
  for (long i = 0; i < 5000; ++i)
    troupe::call<&journal::append>(log, expected.emplace_back(i));
  const auto result = log.call<&journal::all>();
  gate.add();
  BOOST_TEST(result.get() == expected);
}

BOOST_AUTO_TEST_CASE(a_late_argument_holds_up_only_its_own_caller) {
  const auto sum = spawn<counter>();
  constexpr auto add_one = [](const actor<counter>& target) {
    return target.call<&counter::add>(1).get();
  };
  BOOST_TEST(sum.call<&counter::add>(submit<add_one>(sum)).get(patience) == 2);
}

BOOST_AUTO_TEST_CASE(calls_from_many_tasks_each_count_once) {
  const auto sum = spawn<counter>();
  constexpr auto add_many = [](const actor<counter>& target) {
    for (int i = 1; i < 100; ++i)
      target.call<&counter::add>(1);
    target.call<&counter::add>(1).get();
  };
  std::vector<ref<void>> callers(200);
  std::generate(callers.begin(), callers.end(), [&] { return submit<add_many>(sum); });
  troupe::get(callers);
  BOOST_TEST(sum.call<&counter::value>().get() == 20'000);
}

BOOST_AUTO_TEST_CASE(an_exception_or_a_failed_argument_leaves_the_actor_alive) {
  const auto log = spawn<journal>();
  log.call<&journal::append>(1);
  const auto refused = log.call<&journal::refuse>();
  const auto lacking = log.call<&journal::append>(submit<fail>("no value"));
  log.call<&journal::append>(2);
  BOOST_TEST(log.call<&journal::all>().get() == (std::vector<long>{1, 2}));
  BOOST_TEST(contains(error_in<troupe::task_failed>(refused),
                      "method journal::refuse threw std::invalid_argument"));
  BOOST_TEST(contains(error_in<troupe::task_failed>(lacking), "no value"));
}

BOOST_AUTO_TEST_CASE(constructors_take_values_refs_and_handles) {
  BOOST_TEST(spawn<counter>(submit<square>(3)).call<&counter::value>().get() == 9);
  BOOST_TEST(spawn<resource>("disk", new_tally()).call<&resource::name>().get() == "disk!");
  const auto chain = spawn<go_between>(spawn<counter>(), submit<square>(10));
  BOOST_TEST(chain.call<&go_between::pass>(1).get() == 101);
  BOOST_TEST(chain.call<&go_between::pass>(2).get() == 203);
  BOOST_TEST(spawn<doubled_counter>().call<&counter::add>(2).get() == 2);
}

BOOST_AUTO_TEST_CASE(a_constructor_that_throws_fails_every_call_with_its_text) {
  const auto broken = spawn<resource>("", new_tally());
  for (int i = 0; i < 2; ++i)
    BOOST_TEST(contains(error_in<troupe::actor_died>(broken.call<&resource::name>()),
                        "actor resource died: its constructor threw std::invalid_argument"));
  BOOST_TEST(contains(error_in<troupe::task_failed>(
                          spawn<counter>(submit<fail>("no start")).call<&counter::value>()),
                      "no start"));
}

BOOST_AUTO_TEST_CASE(stop_comes_after_earlier_calls_and_runs_the_destructor) {
  const auto closed = new_tally();
  const auto file = spawn<resource>("a", closed);
  const auto before = file.call<&resource::name>();
  const auto stopped = file.stop();
  const auto after = file.call<&resource::name>();
  stopped.get();
  BOOST_TEST(closed.count() == 1);
  BOOST_TEST(before.get() == "a!");
  BOOST_TEST(contains(error_in<troupe::actor_died>(after), "has been stopped"));
  file.stop().get();
}

BOOST_AUTO_TEST_CASE(an_unnamed_actor_stops_when_its_last_handle_and_call_are_gone) {
  const auto closed = new_tally();
  auto wrapped = troupe::put(spawn<resource>("a", closed));
  const int host = wrapped.get().call<&resource::pid>().get();
  BOOST_TEST(wrapped.get().call<&resource::name>().get() == "a!");
  BOOST_TEST(closed.count() == 0);
  wrapped = {};
  BOOST_TEST(eventually([&] { return closed.count() == 1 && !is_alive(host); }));
}

BOOST_AUTO_TEST_CASE(a_named_actor_is_found_from_anywhere_until_it_stops) {
  spawn<counter>({.name = "total"}, 5);
  BOOST_TEST(
      submit<[] { return troupe::find<counter>("total").call<&counter::add>(1).get(); }>().get() ==
      6);
  BOOST_TEST(contains(message_of<troupe::error>([] { spawn<counter>({.name = "total"}); }),
                      "'total' exists already"));
  BOOST_TEST(contains(message_of<troupe::error>([] { troupe::find<journal>("total"); }),
                      "is a work::counter"));
  troupe::find<counter>("total").stop().get();
  BOOST_TEST(!troupe::try_find<counter>("total"));
  BOOST_TEST(contains(message_of<troupe::error>([] { troupe::find<counter>("total"); }),
                      "no live actor is named 'total'"));
  BOOST_TEST(spawn<counter>({.name = "total"}).call<&counter::value>().get() == 0);
}

BOOST_AUTO_TEST_CASE(actors_share_processes_unless_isolated_or_not_replayable) {
  std::vector<actor<counter>> many(2000);
  std::generate(many.begin(), many.end(), [] { return spawn<counter>(); });
  std::vector<ref<int>> asked(many.size());
  std::transform(many.begin(), many.end(), asked.begin(),
                 [](auto& each) { return troupe::call<&counter::pid>(each); });
  const auto pids = troupe::get(asked);
  const std::set hosts(pids.begin(), pids.end());
  BOOST_TEST(hosts.size() <= troupe::nodes().size());
  BOOST_TEST(!hosts.contains(spawn<counter>({.isolated = true}).call<&counter::pid>().get()));
  BOOST_TEST(!hosts.contains(spawn<resource>("a", new_tally()).call<&resource::pid>().get()));
}

BOOST_AUTO_TEST_CASE(a_slow_method_holds_up_no_other_actor) {
  const auto started = new_tally();
  const auto gate = new_tally();
  std::vector<ref<long>> held(100);
  std::generate(held.begin(), held.end(),
                [&] { return spawn<counter>().call<&counter::hold>(started, gate); });
  BOOST_TEST(eventually([&] { return started.count() == held.size(); }));
  gate.add();
  BOOST_TEST(sum(troupe::get(held)) == 700);
}

BOOST_AUTO_TEST_CASE(only_a_call_that_has_not_started_can_be_cancelled) {
  const auto sum = spawn<counter>();
  const auto started = new_tally();
  const auto gate = new_tally();
  const auto running = sum.call<&counter::hold>(started, gate);
  const auto queued = sum.call<&counter::add>(100);
  const auto last = sum.call<&counter::add>(1);
  started.wait_for();
  BOOST_TEST(!troupe::cancel(running));
  BOOST_TEST(troupe::cancel(queued));
  gate.add();
  BOOST_TEST(running.get() == 7);
  BOOST_CHECK_THROW(queued.get(), troupe::cancelled);
  BOOST_TEST(last.get() == 1);
}

BOOST_AUTO_TEST_CASE(a_crashed_actor_that_does_not_recover_fails_its_calls_promptly) {
  const auto doomed = spawn<counter>({.recover = troupe::recover::none});
  const auto crash = doomed.call<&counter::crash>();
  const auto queued = doomed.call<&counter::value>();
  BOOST_TEST(contains(error_in<troupe::actor_died>(crash), "SIGABRT"));
  BOOST_TEST(contains(error_in<troupe::actor_died>(queued), "SIGABRT"));
  BOOST_CHECK_THROW(doomed.call<&counter::value>().get(patience), troupe::actor_died);
}

BOOST_AUTO_TEST_CASE(a_call_that_races_an_actors_exit_ends_either_way) {
  for (int round = 0; round < 200; ++round) {
    const auto leaving = spawn<counter>(3);
    constexpr auto ask = [](const actor<counter>& target) {
      try {
        return target.call<&counter::value>().get() == 3;
      } catch (const troupe::actor_died&) {
        return true;
      }
    };
    const auto racing = submit<ask>(leaving);
    const auto last = leaving.call<&counter::quit>();
    const auto late = leaving.call<&counter::value>();
    BOOST_TEST(last.get(patience) == 3);
    BOOST_TEST(contains(error_in<troupe::actor_died>(late), "has exited"));
    BOOST_TEST(racing.get(patience));
  }
}

// Threads that queued for it would look slow, and the worker would start more, by the thousand.
BOOST_AUTO_TEST_CASE(actors_that_end_together_do_not_queue_for_the_clock_thread) {
  const auto staying = spawn<counter>();
  const int host = staying.call<&counter::pid>().get();
  BOOST_REQUIRE(eventually([&] { return clock_turns(host) > 0; }));
  const long before = clock_turns(host);
  std::vector<ref<long>> farewells(5000);
  for (auto& each : farewells)
    each = spawn<counter>().call<&counter::quit>();
  troupe::get(farewells);
  BOOST_TEST(clock_turns(host) - before < 4);
}

BOOST_AUTO_TEST_SUITE_END()

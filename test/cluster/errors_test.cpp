#include <csignal>
#include <set>

#include "work.hpp"

using namespace test;
using namespace work;
using troupe::ref;
using troupe::submit;

namespace {

int fail_until(const tally& runs, std::size_t enough) {
  runs.add();
  if (runs.count() < enough)
    throw std::runtime_error("not yet");
  return troupe::this_task::attempt();
}

int crash_until(const tally& runs, std::size_t enough, int signal) {
  runs.add();
  if (runs.count() < enough)
    std::raise(signal);
  return troupe::this_task::attempt();
}

int overflow_stack(int depth) {
  volatile std::array<char, 1024> frame{};
  return depth < 0 ? static_cast<int>(sizeof frame) : overflow_stack(depth + 1) + 1;
}

long call_then_crash_once(const troupe::actor<counter>& target, const tally& once_only) {
  const auto own = troupe::spawn<counter>();
  own.call<&counter::add>(5).get();
  target.call<&counter::add>(1).get();
  submit<hold>({.retries = 0}, once_only, once_only).get();
  if (troupe::this_task::attempt() == 0)
    std::abort();
  return own.call<&counter::add>(5).get();
}

long diverge(const troupe::actor<counter>& target) {
  target.call<&counter::add>(troupe::this_task::attempt()).get();
  if (troupe::this_task::attempt() == 0)
    std::abort();
  return submit<square>(2).get();
}

/// Gives whether its reader has had this attempt's value.
bool put_differently(std::size_t count, const tally& gate, bool spawns) {
  const long attempt = troupe::this_task::attempt();
  if (spawns)
    troupe::spawn<counter>();
  const auto data = troupe::put(std::vector<long>(count, attempt));
  const auto reader = submit<[](std::span<const long> given, long) { return given[0]; }>(
      data, submit<hold>({.cpus = 0}, tally{}, gate));
  if (attempt == 0) {
    troupe::nodes(); // By its answer, the tracker has all of the above.
    std::abort();
  }
  gate.add();
  return reader.get() == attempt;
}

long spawn_then_throw_once() {
  const auto own = troupe::spawn<counter>();
  own.call<&counter::add>(1).get();
  if (troupe::this_task::attempt() == 0)
    throw std::runtime_error("once");
  return own.call<&counter::add>(1).get();
}

int retire() {
  troupe::this_task::retire_worker();
  return ::getpid();
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(errors_test, job)

BOOST_AUTO_TEST_CASE(an_exception_arrives_with_its_type_text_function_and_node) {
  const auto problem = thrown<troupe::task_failed>([] { submit<fail>("no {} such key").get(); });
  BOOST_TEST(problem.type() == "std::out_of_range");
  BOOST_TEST(problem.text() == "no {} such key");
  BOOST_TEST(problem.function() == "work::fail");
  BOOST_TEST(problem.what() == "task work::fail threw std::out_of_range on node " + problem.node() +
                                   ": no {} such key");
  BOOST_TEST(thrown<troupe::task_failed>([] { submit<[] { throw 1; }>().get(); }).type() == "int");
}

BOOST_AUTO_TEST_CASE(a_failure_passes_down_a_long_chain_unchanged) {
  auto last = submit<fail>("first cause");
  for (int i = 0; i < 20'000; ++i)
    last = submit<square>(last);
  BOOST_TEST(thrown<troupe::task_failed>([&] { last.get(); }).function() == "work::fail");
}

BOOST_AUTO_TEST_CASE(a_failed_argument_does_not_wait_for_the_others) {
  const auto both = submit<add>(submit<hold>(new_tally(), new_tally()), submit<fail>("early"));
  BOOST_TEST(contains(error_in<troupe::task_failed>(both), "early"));
}

BOOST_AUTO_TEST_CASE(exceptions_are_retried_only_on_request) {
  const auto plain = new_tally();
  BOOST_CHECK_THROW(submit<fail_until>(plain, 3).get(), troupe::task_failed);
  BOOST_TEST(plain.count() == 1);
  BOOST_TEST(submit<fail_until>({.retry_exceptions = true}, new_tally(), 3).get() == 2);
  const auto limited = new_tally();
  BOOST_CHECK_THROW(submit<fail_until>({.retries = 1, .retry_exceptions = true}, limited, 3).get(),
                    troupe::task_failed);
  BOOST_TEST(limited.count() == 2);
}

BOOST_AUTO_TEST_CASE(a_crashed_task_is_retried) {
  for (const int signal : {SIGSEGV, SIGABRT, SIGKILL, SIGTERM})
    BOOST_TEST(submit<crash_until>(new_tally(), 3, signal).get() == 2);
}

BOOST_AUTO_TEST_CASE(a_task_out_of_retries_names_its_signal_and_its_stack) {
  const auto runs = new_tally();
  const auto crash = thrown<troupe::worker_crashed>(
      [&] { submit<crash_until>({.retries = 2}, runs, 99, SIGSEGV).get(); });
  BOOST_TEST(runs.count() == 3);
  BOOST_TEST(crash.signal() == SIGSEGV);
  BOOST_TEST(contains(crash.what(), "task crash_until was killed by SIGSEGV"));
  BOOST_TEST(contains(crash.stack(), "crash_until"));
  BOOST_TEST(contains(crash.stack(), "errors_test.cpp:"));
  BOOST_TEST(!contains(crash.stack(), "libruntime"), crash.stack());
}

BOOST_AUTO_TEST_CASE(a_task_without_retries_starts_once) {
  const auto runs = new_tally();
  BOOST_TEST(contains(
      error_in<troupe::worker_crashed>(submit<crash_until>({.retries = 0}, runs, 99, SIGKILL)),
      "SIGKILL"));
  BOOST_TEST(runs.count() == 1);
}

BOOST_AUTO_TEST_CASE(a_stack_overflow_and_an_exit_are_crashes_too) {
  BOOST_TEST(contains(error_in<troupe::worker_crashed>(submit<overflow_stack>({.retries = 0}, 0)),
                      "at overflow_stack"));
  BOOST_TEST(
      contains(error_in<troupe::worker_crashed>(submit<[] { std::exit(0); }>({.retries = 0})),
               "exited with status 0"));
}

BOOST_AUTO_TEST_CASE(a_parent_that_shares_a_crashing_childs_process_keeps_its_retries) {
  constexpr auto parent = [](const tally& runs) {
    return submit<crash_until>(runs, 4, SIGSEGV).get();
  };
  BOOST_TEST(submit<parent>({.retries = 1}, new_tally()).get() == 3);
}

BOOST_AUTO_TEST_CASE(a_rerun_repeats_neither_its_calls_nor_its_once_only_children) {
  const auto shared = troupe::spawn<counter>();
  const auto once_only = new_tally();
  BOOST_TEST(submit<call_then_crash_once>(shared, once_only).get() == 10);
  BOOST_TEST(shared.call<&counter::value>().get() == 1);
  BOOST_TEST(once_only.count() == 1);
}

BOOST_AUTO_TEST_CASE(a_rerun_that_submits_something_else_is_an_error) {
  BOOST_TEST(contains(error_in<troupe::object_lost>(submit<diverge>(troupe::spawn<counter>())),
                      "add with other arguments, and what its first run did cannot be undone"));
}

BOOST_AUTO_TEST_CASE(a_rerun_that_puts_something_else_starts_over_or_is_an_error) {
  for (const std::size_t count : {10, 100'000}) {
    BOOST_TEST(submit<put_differently>(count, new_tally(), false).get(patience));
    BOOST_TEST(
        contains(error_in<troupe::object_lost>(submit<put_differently>(count, new_tally(), true)),
                 "put another value"));
  }
}

BOOST_AUTO_TEST_CASE(a_task_that_is_retried_for_an_exception_finds_its_actor_again) {
  for (int round = 0; round < 20; ++round)
    BOOST_TEST(submit<spawn_then_throw_once>({.retry_exceptions = true}).get() == 2);
}

BOOST_AUTO_TEST_CASE(a_worker_that_retires_completes_its_task_and_is_replaced) {
  const int first = submit<retire>({.retries = 0}).get();
  BOOST_TEST(eventually([&] { return !is_alive(first); }));
  std::vector<ref<int>> all(20);
  std::generate(all.begin(), all.end(), [] { return submit<retire>(); });
  const auto pids = troupe::get(all);
  BOOST_TEST(std::set(pids.begin(), pids.end()).size() == pids.size());
}

BOOST_AUTO_TEST_CASE(bad_options_and_empty_refs_are_refused_by_name) {
  using troupe::error;
  BOOST_TEST(contains(message_of<error>([] { submit<pid>({.cpus = -1}); }), "cpus is -1"));
  BOOST_TEST(contains(message_of<error>([] { submit<pid>({.retries = -1}); }), "retries is -1"));
  BOOST_TEST(contains(message_of<error>([] { submit<pid>({.timeout = -1s}); }), "timeout is -1"));
  BOOST_TEST(contains(message_of<error>([] { submit<pid>({.name = std::string(257, 'x')}); }),
                      "limit of 256"));
  BOOST_TEST(contains(message_of<error>([] { troupe::spawn<counter>({.checkpoint_every = 0}); }),
                      "checkpoint_every is 0"));
  BOOST_TEST(contains(message_of<error>([] { submit<square>(ref<long>()); }), "empty ref"));
  BOOST_TEST(contains(message_of<error>([] { ref<long>().get(); }), "ref is empty"));
  BOOST_TEST(contains(message_of<error>([] { troupe::exit_actor(); }), "only from an actor"));
  BOOST_TEST(contains(message_of<error>([] { troupe::runtime second; }), "exists already"));
  BOOST_TEST(contains(error_in<troupe::task_failed>(submit<[] { troupe::runtime nested; }>()),
                      "exists already"));
}

BOOST_AUTO_TEST_SUITE_END()

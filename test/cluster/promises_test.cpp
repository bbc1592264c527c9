// Later replies, and ways to learn a result without blocking.
#include <future>

#include <troupe/testing.hpp>

#include "work.hpp"

BOOST_AUTO_TEST_SUITE(promises_test)

using namespace test;
using namespace troupe;
using work::counter;

namespace {

using numbers = std::vector<long>;

struct exchange {
  /// Makes the state so large that calls are replayed.
  std::string ballast;
  std::deque<promise<numbers>> takers{};

  promise<numbers> take() { return takers.emplace_back(); }
  void give(std::size_t count) {
    takers.front().set_value(work::numbers(count));
    takers.pop_front();
  }
  void refuse() { takers.front().set_error(std::out_of_range("none left")); }
  void refuse_all() const { throw std::runtime_error("closed"); }
  void forget() { takers.clear(); }
  void forget_one(long index) { takers.erase(takers.begin() + index); }
  void forget_and_wait() {
    const auto first = takers.front().ref();
    takers.clear();
    first.get();
  }
  void reverse() { std::ranges::reverse(takers); }
  std::size_t waiting() const { return takers.size(); }
};

struct broker {
  promise<long> quote(const ref<long>& price) const {
    promise<long> reply;
    self<broker>().call_when<&broker::answer>(price, reply);
    return reply;
  }
  void answer(const ref<long>& price, const promise<long>& reply) const try {
    reply.set_value(price.get() + 1);
  } catch (const task_failed&) {
    reply.set_error(std::current_exception());
  }
  int ping() const { return 1; }
  int knot() const {
    const auto own = self<broker>();
    return own.call_when<&broker::ping>(own.call<&broker::ping>()).get();
  }
};

void set_then_die(const promise<long>& reply) {
  reply.set_value(5);
  this_task::id();
  if (this_task::attempt() == 0)
    std::raise(SIGKILL);
}

/// Whether a rerun is told what the first run was.
bool poll_then_die(const std::vector<ref<long>>& slow, const tally& gate) {
  const bool was_ready = slow.front().ready();
  this_task::id();
  gate.add();
  slow.front().get();
  if (this_task::attempt() == 0)
    std::raise(SIGKILL);
  return was_ready;
}

std::pair<long, std::string> both() {
  this_task::progress(1, 2);
  if (this_task::attempt() == 0)
    std::raise(SIGKILL);
  return {4, "four"};
}

} // namespace

BOOST_FIXTURE_TEST_CASE(an_actor_answers_later_whatever_is_killed, job) {
  for (const std::size_t ballast : {0U, 200'000U}) {
    const auto own = spawn<exchange>(std::string(ballast, 'x'));
    const auto small = own.call<&exchange::take>();
    const auto large = own.call<&exchange::take>();
    BOOST_TEST(own.call<&exchange::waiting>().get() == 2U);
    testing::kill(own);
    BOOST_TEST(!small.ready());
    own.tell<&exchange::give>(3U);
    own.tell<&exchange::give>(100'000U);
    testing::kill(own);
    BOOST_TEST(small.get(patience) == work::numbers(3));
    BOOST_TEST(submit<work::sum>(large).get(patience) == work::sum_to(100'000));
    BOOST_TEST(own.call<&exchange::waiting>().get() == 0U);
  }
}

BOOST_FIXTURE_TEST_CASE(the_first_setting_wins, job) {
  const promise<long> reply;
  const auto next = submit<work::square>(reply.ref());
  submit<set_then_die>(reply).get();
  reply.set_value(6);
  reply.set_error("too late");
  BOOST_TEST(reply.ref().get() == 5);
  BOOST_TEST(next.get() == 25);
}

BOOST_FIXTURE_TEST_CASE(a_promise_fails_with_its_error_or_its_last_holder, job) {
  const auto own = spawn<exchange>("");
  const auto refused = own.call<&exchange::take>();
  const auto forgotten = own.call<&exchange::take>();
  own.tell<&exchange::refuse>();
  own.tell<&exchange::forget>();
  const auto orphaned = own.call<&exchange::take>();
  own.stop();
  BOOST_TEST(contains(error_in<std::out_of_range>(refused), "none left"));
  BOOST_TEST(contains(error_in<broken_promise>(forgotten), "exchange::take gave a promise that"));
  BOOST_TEST(contains(error_in<broken_promise>(orphaned), "never set"));
  BOOST_CHECK_THROW(own.call<&exchange::take>().get(patience), actor_died);
}

BOOST_FIXTURE_TEST_CASE(a_saved_state_holds_just_the_promises_that_it_has_now, job) {
  const auto own = spawn<exchange>("");
  std::vector<ref<numbers>> taken(5);
  for (auto& each : taken)
    each = own.call<&exchange::take>();
  for (const long index : {4, 2}) {
    own.tell<&exchange::forget_one>(index);
    BOOST_CHECK_THROW(taken[index].get(patience), broken_promise);
  }
  own.call<&exchange::reverse>().get(patience);
  BOOST_TEST(own.call<&exchange::waiting>().get(patience) == 3U);
  testing::kill(own);
  for (const std::size_t index : {3U, 1U, 0U}) {
    own.tell<&exchange::give>(index);
    BOOST_TEST(taken[index].get(patience) == work::numbers(index));
  }
}

BOOST_FIXTURE_TEST_CASE(a_dropped_promise_is_broken_without_another_save, job) {
  const auto own = spawn<exchange>("");
  const auto taken = own.call<&exchange::take>();
  BOOST_TEST(own.call<&exchange::waiting>().get(patience) == 1U);
  BOOST_TEST(contains(error_in<task_failed>(own.call<&exchange::forget_and_wait>()), "never set"));
  BOOST_CHECK_THROW(taken.get(patience), broken_promise);
}

BOOST_FIXTURE_TEST_CASE(an_error_that_is_set_by_its_base_class_arrives_whole, job) {
  const promise<long> handled;
  try {
    work::fail("none left");
  } catch (const std::exception& problem) {
    handled.set_error(problem);
  }
  BOOST_TEST(contains(error_in<std::out_of_range>(handled.ref()), "none left"));
  const promise<long> made;
  made.set_error<std::exception>(std::out_of_range("too few"));
  BOOST_TEST(contains(error_in<task_failed>(made.ref()), "too few"));
}

BOOST_FIXTURE_TEST_CASE(a_rerun_is_given_the_later_replies_that_its_first_run_had, job) {
  constexpr auto ask_then_die = [](const actor<broker>& own) {
    long sum = 0;
    for (long price = 1; price <= 100; ++price)
      sum += own.call<&broker::quote>(put(price)).get();
    this_task::id();
    if (this_task::attempt() == 0)
      std::raise(SIGKILL);
    return sum;
  };
  BOOST_TEST(submit<ask_then_die>(spawn<broker>()).get() == work::sum_to(100) + 100);
}

BOOST_FIXTURE_TEST_CASE(a_ref_that_arrives_with_its_value_is_ready_at_the_first_look, job) {
  constexpr auto look = [](const std::vector<ref<long>>& given) {
    return given.at(0).ready() && given.at(1).get(0s) == 2;
  };
  BOOST_TEST(submit<look>(std::vector{put(1L), put(2L)}).get());
}

BOOST_FIXTURE_TEST_CASE(cancelling_a_later_reply_cancels_its_call, job) {
  const auto own = spawn<exchange>("");
  const promise<> trigger;
  const auto distant = own.call_when<&exchange::take>(trigger.ref());
  BOOST_TEST(cancel(distant));
  BOOST_CHECK_THROW(distant.get(patience), cancelled);
  trigger.set_value();
  BOOST_TEST(own.call_when<&exchange::waiting>(trigger.ref()).get() == 0U);
}

BOOST_FIXTURE_TEST_CASE(an_actor_serves_others_while_it_waits, job) {
  const auto own = spawn<broker>();
  const promise<long> price;
  const auto quoted = own.call<&broker::quote>(price.ref());
  BOOST_TEST(own.call<&broker::ping>().get(patience) == 1);
  testing::kill(own);
  price.set_value(41);
  BOOST_TEST(quoted.get(patience) == 42);
  BOOST_CHECK_THROW(own.call<&broker::quote>(submit<work::fail>("no")).get(), std::out_of_range);
}

BOOST_FIXTURE_TEST_CASE(a_deferred_call_holds_up_none_even_for_its_arguments, job) {
  const auto own = spawn<counter>();
  const promise<long> amount;
  const auto added = own.call_when<&counter::add>(put(0), amount.ref());
  const auto doubled = own.call_when<&counter::add>(added);
  BOOST_TEST(own.call_after<&counter::value>(10ms).get(patience) == 0);
  BOOST_TEST(own.call<&counter::add>(1).get(patience) == 1);
  amount.set_value(2);
  BOOST_TEST(doubled.get(patience) == 6);
}

BOOST_FIXTURE_TEST_CASE(a_cycle_through_a_deferred_call_is_a_deadlock, job) {
  const auto text = error_in<task_failed>(spawn<broker>().call<&broker::knot>());
  BOOST_TEST(contains(text, "is in a deadlock"));
}

BOOST_FIXTURE_TEST_CASE(a_rerun_is_told_the_same_readiness, job) {
  const auto gate = new_tally();
  const std::vector slow{submit<work::hold>({.cpus = 0}, new_tally(), gate)};
  BOOST_TEST(!submit<poll_then_die>(slow, gate).get());
  BOOST_TEST(slow.front().ready());
}

BOOST_FIXTURE_TEST_CASE(actions_run_in_the_order_that_refs_become_ready, job) {
  const promise<long> first;
  const promise<long> second;
  std::vector<long> seen;
  std::promise<void> done;
  auto all_run = done.get_future();
  second.ref().on_ready([&](const ref<long>& own) { seen.push_back(own.get()); });
  first.ref().on_ready([&](const ref<long>& own) { seen.push_back(own.get()); });
  first.ref().on_ready([] { throw std::runtime_error("it holds up no other"); });
  first.set_value(1);
  second.set_value(2);
  second.ref().get();
  second.ref().on_ready([&] { done.set_value(); });
  all_run.get();
  BOOST_TEST(seen == (numbers{1, 2}));
  const auto in_task = submit<[] { put(1).on_ready([] {}); }>();
  BOOST_TEST(contains(error_in<task_failed>(in_task), "on_ready is for the driver"));
}

BOOST_AUTO_TEST_CASE(an_action_that_waits_does_not_keep_a_runtime_from_ending) {
  std::promise<void> waiting;
  auto has_begun = waiting.get_future();
  bool was_cancelled = false;
  bool ran_late = false;
  std::optional<promise<>> never;
  {
    const runtime own(alone(1));
    const auto pending = never.emplace().ref();
    pending.on_ready([&] { ran_late = true; });
    put(1).on_ready([&, pending] {
      waiting.set_value();
      try {
        pending.get();
      } catch (const cancelled&) {
        was_cancelled = true;
      }
    });
    has_begun.get();
  }
  BOOST_TEST(was_cancelled);
  BOOST_TEST(!ran_late);
}

BOOST_FIXTURE_TEST_CASE(a_pair_is_unpacked_and_heard_of_once_though_its_task_is_killed, job) {
  const auto [number, word] = unpack(submit<both>());
  std::promise<std::string> told;
  auto heard = told.get_future();
  word.on_ready([&](const ref<std::string>& own) { told.set_value(own.get()); });
  BOOST_TEST(submit<work::square>(number).get() == 16);
  BOOST_TEST(heard.get() == "four");
}

BOOST_AUTO_TEST_CASE(the_program_can_take_the_log) {
  const runtime own(alone(1));
  std::promise<std::string> heard;
  auto first = heard.get_future();
  set_log_handler([&](level severity, std::string_view line) {
    if (severity != level::warn)
      return;
    set_log_handler({});
    heard.set_value(std::string(line));
  });
  spawn<exchange>("").tell<&exchange::refuse_all>();
  BOOST_TEST(contains(first.get(), "an error that nobody read"));
}

BOOST_AUTO_TEST_SUITE_END()

// An actor's own handle, calls without a ref, timers, monitors and deadlines.
#include <troupe/testing.hpp>

#include "work.hpp"

BOOST_AUTO_TEST_SUITE(timers_test)

using namespace test;
using namespace troupe;
using work::counter;

namespace {

struct diary {
  std::vector<int> entries;
  ref<void> beat;
  ref<int> pending;

  int note(int entry) { return entries.emplace_back(entry); }
  std::vector<int> read() const { return entries; }
  actor<diary> whoami() const { return self<diary>(); }
  void pose() const { self<counter>(); }
  long hold(const tally& started, const tally& gate) const { return work::hold(started, gate); }

  void count_down(int left) {
    note(left);
    if (left > 0)
      self<diary>().tell<&diary::count_down>(left - 1);
  }
  void remind(int entry, const tally& runs) {
    self<diary>().call_after<&diary::note>(200ms, entry);
    this_task::id(); // The driver has the timer by now.
    runs.add();
    if (runs.count() == 1)
      std::raise(SIGKILL);
  }
  void note_when(const std::vector<ref<void>>& trigger) {
    pending = self<diary>().call_when<&diary::note>(trigger.front(), 1);
  }
  void await_own_kind(const tally& refusals) const try {
    // In a loop, as the job may have yet to begin its end.
    for (const auto other = spawn<diary>();;)
      other.call_after<&diary::read>(1ms).get();
  } catch (const cancelled& problem) {
    if (std::string_view(problem.what()).find("came due") != std::string_view::npos)
      refusals.add();
  }
  bool call_off(const tally& started, const tally& gate) {
    this_task::id();
    work::hold(started, gate);
    return cancel(pending);
  }
  void start_beating() { beat = self<diary>().call_every<&diary::tick>(1ms); }
  void tick() {
    if (note(static_cast<int>(entries.size()) + 1) == 50)
      cancel(beat);
  }
};

/// Its default constructor also runs whenever it is restored.
struct metronome {
  ref<void> beat = self<metronome>().call_every<&metronome::tick>(2ms);
  long ticks = 0;

  template <class Archive> void serialize(Archive& ar) { ar(beat, ticks); }
  void tick() { ++ticks; }
  long count() const { return ticks; }
  bool hush() const { return cancel(beat); }
};

/// Each call sets the next, so a second chain would show as a call from an earlier life.
struct relay {
  int life = 0;
  int strays = 0;
  int legs = 0;

  relay() = default;
  explicit relay(const tally& starts) {
    self<relay>().call_after<&relay::pass>(0s, life = static_cast<int>(starts.count()));
    starts.add();
    if (starts.count() == 1)
      throw std::runtime_error("not this time");
  }
  template <class Archive> void serialize(Archive& ar) { ar(life, strays, legs); }
  void pass(int from) {
    ++(from == life ? legs : strays);
    self<relay>().call_after<&relay::pass>(1ms, from);
  }
  std::pair<int, int> count() const { return {legs, strays}; }
  void crash() const {
    std::this_thread::sleep_for(20ms);
    std::abort();
  }
};

struct founded {
  founded() = default;
  explicit founded(const tally& foundings) { foundings.add(); }
  template <class Archive> void serialize(Archive&) {}
  void greet() const {}
  void leave() const { exit_actor(); }
};

actor<founded> join_club(const tally& foundings) {
  return find_or_spawn<founded>({.name = "club"}, foundings);
}

/// Waits for a timer that is set after all those before it, and so is due after them.
template <class Actor, auto Method> auto read_later(const actor<Actor>& target, duration delay) {
  return target.template call_after<Method>(delay).get(patience);
}

} // namespace

BOOST_FIXTURE_TEST_CASE(an_actor_knows_itself, job) {
  const auto own = spawn<diary>();
  BOOST_TEST((own.call<&diary::whoami>().get() == own));
  BOOST_TEST(contains(error_in<task_failed>(own.call<&diary::pose>()), "not a work::counter"));
  BOOST_TEST(contains(message_of<error>([] { self<diary>(); }), "only on the thread of an actor"));
}

BOOST_FIXTURE_TEST_CASE(what_an_actor_tells_itself_happens_once_under_kills, job) {
  const auto own = spawn<diary>();
  own.tell<&diary::count_down>(2000);
  testing::kill(own);
  BOOST_REQUIRE(eventually([&] { return own.call<&diary::read>().get().back() == 0; }));
  std::vector<int> wanted(2001);
  std::iota(wanted.rbegin(), wanted.rend(), 0);
  BOOST_TEST(own.call<&diary::read>().get() == wanted);
}

BOOST_FIXTURE_TEST_CASE(timers_hold_up_no_call_and_are_never_early, job) {
  const auto own = spawn<diary>();
  const auto never = own.call_after<&diary::note>(1h, 9);
  own.call<&diary::note>(1).get();
  const auto start = std::chrono::steady_clock::now();
  own.call_after<&diary::note>(50ms, 2);
  BOOST_TEST(own.call_after<&diary::note>(50ms, 3).get() == 3);
  BOOST_TEST((std::chrono::steady_clock::now() - start >= 50ms));
  BOOST_TEST(cancel(never));
  BOOST_CHECK_THROW(never.get(), cancelled);
  BOOST_TEST(own.call<&diary::read>().get() == (std::vector{1, 2, 3}));
}

BOOST_FIXTURE_TEST_CASE(a_timer_that_a_rerun_sets_again_fires_once, job) {
  const auto own = spawn<diary>();
  own.call<&diary::remind>(7, new_tally()).get();
  testing::kill(own);
  BOOST_TEST((read_later<diary, &diary::read>(own, 200ms) == std::vector{7}));
}

BOOST_FIXTURE_TEST_CASE(an_actor_that_cancels_its_own_beat_gets_no_further_one, job) {
  const auto own = spawn<diary>();
  own.call<&diary::start_beating>().get();
  testing::kill(own);
  BOOST_REQUIRE(eventually([&] { return own.call<&diary::read>().get().size() >= 50; }));
  BOOST_TEST((read_later<diary, &diary::read>(own, 50ms).size() == 50U));
}

BOOST_AUTO_TEST_CASE(a_rerun_can_cancel_its_actors_timer_that_had_reached_a_lost_node) {
  cluster three;
  const runtime own(three.options());
  const folder files;
  const tally started{files / "started"};
  const tally gate{files / "gate"};
  const auto keeper = spawn<diary>({.node = "b"});
  const promise<> trigger;
  keeper.call<&diary::note_when>(std::vector{trigger.ref()}).get();
  const auto called_off = keeper.call<&diary::call_off>(started, gate);
  started.wait_for();
  trigger.set_value();
  trigger.ref().get();
  work::lose(three, {"b"});
  three.start("b");
  gate.add();
  BOOST_TEST(called_off.get(patience));
  BOOST_TEST(keeper.call<&diary::read>().get().empty());
}

BOOST_AUTO_TEST_CASE(a_timer_that_comes_due_as_the_job_ends_holds_nothing_up) {
  const folder files;
  const tally refusals{files / "refusals"};
  {
    const runtime own(alone(1));
    spawn<diary>().tell<&diary::await_own_kind>(refusals);
  }
  BOOST_TEST(refusals.count() == 1U);
}

BOOST_FIXTURE_TEST_CASE(a_restart_does_not_double_a_constructors_timer, job) {
  for (const auto how : {recover::state, recover::fresh}) {
    const auto own = spawn<metronome>({.recover = how});
    BOOST_REQUIRE(eventually([&] { return own.call<&metronome::count>().get() > 3; }));
    testing::kill(own);
    // One of these may be the call that a fresh start costs.
    wait({own.call<&metronome::count>()}, 1);
    const auto before = own.call<&metronome::count>().get();
    BOOST_REQUIRE(eventually([&] { return own.call<&metronome::count>().get() > before; }));
    BOOST_TEST(own.call<&metronome::hush>().get());
    const auto last = own.call<&metronome::count>().get();
    BOOST_TEST((read_later<metronome, &metronome::count>(own, 50ms) == last));
  }
}

BOOST_FIXTURE_TEST_CASE(a_constructor_that_starts_anew_has_no_timer_of_the_one_before, job) {
  for (const auto how : {recover::state, recover::fresh}) {
    const auto own = spawn<relay>({.recover = how}, new_tally());
    const auto has_run = [&] { return own.call<&relay::count>().get().first > 5; };
    BOOST_REQUIRE(eventually(has_run));
    if (how == recover::fresh)
      BOOST_CHECK_THROW(own.call<&relay::crash>().get(), worker_crashed);
    BOOST_REQUIRE(eventually(has_run));
    BOOST_TEST(own.call<&relay::count>().get().second == 0);
  }
}

BOOST_FIXTURE_TEST_CASE(timers_end_with_their_actor, job) {
  const auto own = spawn<counter>();
  const auto once_only = own.call_after<&counter::add>(1h, 1);
  const auto again = own.call_every<&counter::add>(1h, 1);
  own.stop().get();
  BOOST_TEST(contains(error_in<actor_died>(once_only), "has been stopped"));
  BOOST_TEST(contains(error_in<actor_died>(again), "has been stopped"));
  BOOST_CHECK_THROW(own.call_every<&counter::add>(1h, 1).get(patience), actor_died);
  BOOST_TEST(contains(message_of<error>([&] { own.call_every<&counter::add>(0s, 1); }), "1 ms"));
}

BOOST_AUTO_TEST_CASE(pending_timers_are_no_backlog) {
  const runtime small({.cluster = "", .cpus = 1, .backlog = 4096});
  const auto own = spawn<counter>();
  for (int i = 0; i < 20'000; ++i)
    own.call_after<&counter::add>(i % 2 == 0 ? duration(1h) : duration(10ms), 1);
  BOOST_TEST((read_later<counter, &counter::value>(own, 10ms) == 10'000));
}

BOOST_FIXTURE_TEST_CASE(a_monitor_tells_an_end_and_not_a_restart, job) {
  auto own = spawn<counter>();
  const auto end = monitor(own);
  testing::kill(own);
  own.call<&counter::value>().get();
  BOOST_TEST(!end.ready());
  own = {};
  BOOST_TEST(contains(end.get(patience), "its last handle was dropped"));

  const auto frail = spawn<counter>({.recover = recover::none});
  const auto crash = monitor(frail);
  wait({frail.call<&counter::crash>()}, 1);
  BOOST_TEST(contains(crash.get(patience), "SIGABRT"));
  BOOST_TEST(monitor(frail).get(patience) == crash.get());
}

BOOST_FIXTURE_TEST_CASE(callers_that_race_for_a_name_get_one_actor, job) {
  const auto foundings = new_tally();
  std::vector<ref<actor<founded>>> found(16);
  std::ranges::generate(found, [&] { return submit<join_club>(foundings); });
  for (const auto& each : get(found))
    BOOST_TEST((each == find<founded>("club")));
  find<founded>("club").call<&founded::greet>().get();
  BOOST_TEST(foundings.count() == 1U);
  BOOST_TEST(contains(message_of<error>([] { find_or_spawn<counter>({}); }), "needs a name"));
}

BOOST_FIXTURE_TEST_CASE(an_actor_that_has_exited_is_not_found_again, job) {
  const auto foundings = new_tally();
  for (int round = 0; round < 30; ++round)
    BOOST_REQUIRE_NO_THROW(join_club(foundings).call<&founded::leave>().get());
  BOOST_TEST(foundings.count() == 30U);
}

BOOST_FIXTURE_TEST_CASE(a_call_that_misses_its_deadline_in_the_queue_never_runs, job) {
  const auto own = spawn<diary>();
  const auto started = new_tally();
  const auto gate = new_tally();
  const auto slow = own.call<&diary::hold>(started, gate);
  started.wait_for();
  const auto late = own.call_within<&diary::note>(20ms, 1);
  BOOST_TEST(contains(error_in<timed_out>(late), "diary::note had no result by its deadline"));
  BOOST_CHECK_THROW(slow.within(10ms).get(patience), timed_out);
  const auto in_time = own.call_within<&diary::note>(1h, 2);
  // Its answer comes after the worker has heard of the first.
  BOOST_TEST(cancel(own.call_within<&diary::note>(1h, 3)));
  gate.add();
  BOOST_TEST(slow.get() == 7);
  BOOST_TEST(in_time.get() == 2);
  BOOST_TEST(own.call<&diary::read>().get() == std::vector{2});
}

BOOST_FIXTURE_TEST_CASE(a_deadline_passes_on_large_values_and_errors, job) {
  BOOST_TEST(work::sum(submit<work::numbers>(100'000).within(1h).get()) == work::sum_to(100'000));
  BOOST_CHECK_THROW(submit<work::fail>("no").within(1h).get(), std::out_of_range);
}

BOOST_AUTO_TEST_SUITE_END()

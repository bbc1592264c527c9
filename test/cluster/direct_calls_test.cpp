// Calls and spawns within one worker, most of which the tracker never hears of.
#include "work.hpp"

using namespace test;
using troupe::actor;
using troupe::ref;
using troupe::spawn;

namespace {

/// Enough for a class to be known for brief calls, and for a caller's calls to be direct.
constexpr long warm_up = 300;

void dies_once(const tally& deaths) {
  deaths.add();
  if (deaths.count() == 1)
    std::raise(SIGKILL);
}

struct till {
  long total = 0;
  bool in_order = true;

  long add(long expected_before) {
    in_order = in_order && total == expected_before;
    return ++total;
  }
  long count() const { return in_order ? total : -1; }
  long sum() const { return total; }
  void pass_gate(const tally& gate, bool waits) const {
    if (waits)
      gate.wait_for();
  }
  void open_gate(const tally& gate, bool opens) const {
    if (opens)
      gate.add();
  }
};

class short_lived {
public:
  short_lived() = default;
  explicit short_lived(long number) : number_(number >= 0 ? number : work::fail("negative")) {}
  long number() const { return number_; }
  template <class Archive> void serialize(Archive& archive) { archive(number_); }

private:
  long number_ = 0;
};

struct mourned {
  tally ends{};
  bool counts = false;
  ~mourned() {
    if (counts)
      ends.add();
  }
  void arm() { counts = true; }
};

struct quitter {
  long calls = 0;
  void call(bool is_last) {
    ++calls;
    if (is_last)
      troupe::exit_actor();
  }
};

struct clerk {
  actor<till> own = {};
  ref<long> kept = {};

  /// Each call waits for the one before. It dies in the middle, after a commit or two.
  long ask(long calls, const tally& deaths) const {
    long seen = 0;
    while (seen < calls) {
      seen = own.call<&till::add>(seen).get();
      if (seen == calls / 2)
        dies_once(deaths);
    }
    return seen;
  }

  long flood(long calls, const tally& deaths) const {
    for (long each = 0; each < calls; ++each) {
      own.tell<&till::add>(each);
      if (each == calls / 2)
        dies_once(deaths);
    }
    return own.call<&till::count>().get();
  }

  /// The refs are ready before anybody else hears of them.
  std::vector<ref<long>> let_out() {
    std::vector<ref<long>> all;
    for (long each = 0; each < warm_up; ++each)
      all.emplace_back(own.call<&till::add>(each)).get();
    kept = all[warm_up - 2];
    return {all.back(), troupe::submit<work::square>(all[warm_up - 3])};
  }
  long read_kept() const { return kept.get(); }

  long spawn_many(long count, const tally& deaths) const {
    long sum = 0;
    for (long each = 1; each <= count; ++each) {
      sum += spawn<short_lived>(each).call<&short_lived::number>().get();
      if (each == count / 2)
        dies_once(deaths);
    }
    return sum;
  }

  void outlive_a_child(const tally& ends, const tally& deaths) const {
    spawn<mourned>(ends).call<&mourned::arm>().get();
    while (ends.count() == 0)
      std::this_thread::yield();
    dies_once(deaths);
  }

  void call_past_its_exit(const actor<quitter>& other) const {
    for (;;) {
      try {
        other.call<&quitter::call>(false).get();
      } catch (const troupe::actor_died&) {
        return;
      }
    }
  }

  /// It is not brief, and ends a turn with its callee next in line.
  void work_and_ask(long number) const {
    std::this_thread::sleep_for(50us);
    if (number % 2 == 0)
      own.call<&till::count>().get();
    else
      own.tell<&till::count>();
  }

  /// Only other actors, which are in line for this thread, can end the loop.
  void poll() const {
    const auto flag = spawn<till>();
    for (int each = 0; each < 500; ++each)
      spawn<clerk>(flag).tell<&clerk::add_one>();
    while (flag.call<&till::sum>().get() < 500) {
    }
  }
  void add_one() const { own.tell<&till::add>(0); }

  /// Gives how many of its calls have failed.
  long call_the_stillborn(long rounds) const {
    long failed = 0;
    for (long round = 0; round < rounds; ++round) {
      const auto child = spawn<short_lived>(-1L);
      for (const auto& each :
           {child.call<&short_lived::number>(), child.call<&short_lived::number>()}) {
        try {
          each.get();
        } catch (const troupe::actor_died&) {
          ++failed;
        }
      }
    }
    return failed;
  }

  actor<till> spawn_one() const {
    auto made = spawn<till>();
    for (long each = 0; each < warm_up; ++each)
      made.call<&till::add>(each).get();
    return made;
  }

  /// The last call of one till waits for that of another, which is next in line for its thread.
  void stall(const tally& gate) const {
    const auto other = spawn<till>();
    for (long each = 0; each <= warm_up; ++each) {
      const auto first = own.call<&till::pass_gate>(gate, each == warm_up);
      other.tell<&till::open_gate>(gate, each == warm_up);
      first.get();
    }
  }

  int pid() const { return work::pid(); }
};

actor<clerk> spawn_clerk() { return spawn<clerk>(spawn<till>()); }

} // namespace

BOOST_AUTO_TEST_SUITE(direct_calls_test)

BOOST_FIXTURE_TEST_CASE(a_caller_that_dies_among_its_calls_is_told_the_same_again, job) {
  const auto own = spawn<till>();
  BOOST_TEST(spawn<clerk>(own).call<&clerk::ask>(20'000, new_tally()).get(patience) == 20'000);
  BOOST_TEST(own.call<&till::count>().get(patience) == 20'000);
}

BOOST_FIXTURE_TEST_CASE(a_flood_of_tells_counts_once_and_in_order_through_a_kill, job) {
  BOOST_TEST(spawn_clerk().call<&clerk::flood>(50'000, new_tally()).get(patience) == 50'000);
}

BOOST_FIXTURE_TEST_CASE(the_ref_of_a_finished_call_may_leave_its_worker_and_outlast_it, job) {
  const auto caller = spawn_clerk();
  const auto refs = caller.call<&clerk::let_out>().get(patience);
  work::kill_host(caller);
  BOOST_TEST(refs.at(0).get(patience) == warm_up);
  BOOST_TEST(refs.at(1).get(patience) == work::square(warm_up - 2));
  BOOST_TEST(caller.call<&clerk::read_kept>().get(patience) == warm_up - 1);
}

BOOST_FIXTURE_TEST_CASE(actors_that_come_and_go_within_a_call_give_its_rerun_their_answers, job) {
  BOOST_TEST(spawn_clerk().call<&clerk::spawn_many>(5000, new_tally()).get(patience) ==
             work::sum_to(5000));
}

BOOST_FIXTURE_TEST_CASE(an_actor_that_was_spawned_in_a_worker_outlasts_it, job) {
  const auto parent = spawn_clerk();
  const auto child = parent.call<&clerk::spawn_one>().get(patience);
  work::kill_host(parent);
  BOOST_TEST(child.call<&till::count>().get(patience) == warm_up);
}

BOOST_FIXTURE_TEST_CASE(a_brief_method_that_blocks_holds_up_no_other_actor, job) {
  const auto gate = new_tally();
  spawn_clerk().call<&clerk::stall>(gate).get(patience);
  BOOST_TEST(gate.count() == 1);
}

BOOST_FIXTURE_TEST_CASE(the_destructor_of_a_short_lived_actor_does_not_run_twice, job) {
  const auto ends = new_tally();
  const auto parent = spawn_clerk();
  parent.call<&clerk::outlive_a_child>(ends, new_tally()).get(patience);
  parent.stop().get(patience);
  BOOST_TEST(ends.count() == 1);
}

BOOST_FIXTURE_TEST_CASE(a_constructor_that_throws_on_its_parents_thread_fails_every_call, job) {
  BOOST_TEST(spawn_clerk().call<&clerk::call_the_stillborn>(20).get(patience) == 40);
}

BOOST_FIXTURE_TEST_CASE(a_call_to_an_actor_that_is_exiting_gets_an_answer, job) {
  const auto caller = spawn_clerk();
  for (int round = 0; round < 30; ++round) {
    const auto other = spawn<quitter>();
    const auto answered = caller.call<&clerk::call_past_its_exit>(other);
    for (int each = 0; each < 200; ++each)
      other.call<&quitter::call>(each == 100);
    BOOST_CHECK_NO_THROW(answered.get(patience));
  }
}

BOOST_FIXTURE_TEST_CASE(no_actor_is_left_waiting_behind_a_long_backlog_or_a_loop_of_calls, job) {
  const auto busy = spawn_clerk();
  for (long each = 0; each < 2000; ++each)
    busy.tell<&clerk::work_and_ask>(each);
  BOOST_CHECK_NO_THROW(busy.call<&clerk::poll>().get(patience));
}

BOOST_AUTO_TEST_SUITE_END()

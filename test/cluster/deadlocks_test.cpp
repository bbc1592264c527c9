// Cycles of waits, and waits that only look like them.
#include <mutex>

#include "work.hpp"

using namespace test;
using troupe::actor;
using troupe::spawn;

namespace {

struct talker {
  int heard = 0;

  int hear() { return ++heard; }
  int answer(const actor<talker>& asker) const { return asker.call<&talker::hear>().get(); }
  int ask(const actor<talker>& other, const actor<talker>& self) const {
    return other.call<&talker::answer>(self).get();
  }
  int ask_by_task(const actor<talker>& self) const {
    constexpr auto relay = [](const actor<talker>& asker) { return talker().answer(asker); };
    return troupe::submit<relay>(self).get();
  }
  bool hedge(const actor<talker>& self) const {
    const auto own = self.call<&talker::hear>();
    const auto slow = troupe::submit<[] {
      std::this_thread::sleep_for(2s);
      return 0;
    }>();
    return troupe::wait({own, slow}, 1).ready.at(0) == slow;
  }
  bool give_up(const actor<talker>& self) const {
    return troupe::wait({self.call<&talker::hear>()}, 1, 2s).ready.empty();
  }
};

long with_gpu() { return troupe::submit<work::square>({.gpus = 1}, 3).get(); }

/// A child with options goes by way of the node, whose one CPU the next task takes first.
long slow_square() {
  std::this_thread::sleep_for(50ms);
  return troupe::submit<work::square>({.retries = 1}, troupe::submit<work::square>({.cpus = 0}, 2))
      .get();
}

long from_static() {
  static const long table = slow_square();
  return table;
}

long under_mutex() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return slow_square();
}

void check_cycle(const actor<talker>& one, const actor<talker>& other) {
  const auto text = error_in<troupe::deadlock>(one.call<&talker::ask>(other, one));
  for (const char* part : {"is in a deadlock", "talker::hear", "talker::ask", "talker::answer"})
    BOOST_TEST(contains(text, part));
  BOOST_TEST(other.call<&talker::answer>(one).get(patience) == 1);
}

} // namespace

BOOST_AUTO_TEST_SUITE(deadlocks_test)

BOOST_FIXTURE_TEST_CASE(a_cycle_fails_one_call_by_name_and_its_actors_go_on, job) {
  check_cycle(spawn<talker>(), spawn<talker>());
  const auto lone = spawn<talker>();
  BOOST_TEST(
      contains(error_in<troupe::deadlock>(lone.call<&talker::answer>(lone)), "queued behind"));
  BOOST_TEST(contains(error_in<troupe::deadlock>(lone.call<&talker::ask_by_task>(lone)), "task"));
}

BOOST_AUTO_TEST_CASE(so_does_one_between_detached_actors) {
  const cluster nodes({"cpus = 1"});
  const troupe::runtime job(nodes.options());
  const troupe::actor_options apart{.detached = true};
  const auto one = spawn<talker>(apart);
  const auto other = spawn<talker>(apart);
  BOOST_TEST(contains(error_in<troupe::deadlock>(one.call<&talker::ask>(other, one)), "talker::"));
  BOOST_TEST(other.call<&talker::answer>(one).get(patience) == 1);
}

BOOST_FIXTURE_TEST_CASE(a_wait_that_can_end_in_another_way_is_left_alone, job) {
  const auto one = spawn<talker>();
  const auto other = spawn<talker>();
  const auto hedged = one.call<&talker::hedge>(one);
  BOOST_TEST(other.call<&talker::give_up>(other).get(patience));
  BOOST_TEST(hedged.get(patience));
  for (const auto& each : {one, other})
    BOOST_TEST(each.call<&talker::hear>().get(patience) == 2);
}

BOOST_AUTO_TEST_CASE(a_task_that_waits_for_what_it_holds_is_in_a_deadlock) {
  const troupe::runtime job({.cluster = "", .cpus = 2, .gpus = 1});
  BOOST_TEST(contains(error_in<troupe::deadlock>(troupe::submit<with_gpu>({.gpus = 1})),
                      "queued behind task with_gpu (for 1 gpu), which waits for task"));
  BOOST_TEST(troupe::submit<with_gpu>().get(patience) == 9);
}

BOOST_AUTO_TEST_CASE(one_that_another_holder_can_make_room_for_is_not) {
  const folder files;
  const tally started{files / "started"};
  const tally gate{files / "gate"};
  const troupe::runtime job({.cluster = "", .cpus = 3, .gpus = 2});
  troupe::submit<work::hold>({.gpus = 1}, started, gate);
  started.wait_for();
  const auto parent = troupe::submit<with_gpu>({.gpus = 1});
  BOOST_TEST(troupe::wait({parent}, 1, 2s).ready.empty());
  gate.add();
  BOOST_TEST(parent.get(patience) == 9);
}

BOOST_AUTO_TEST_CASE(nor_is_one_whose_holder_a_timeout_above_will_cancel) {
  constexpr auto bounded = [] { return troupe::submit<with_gpu>({.gpus = 1}).get(); };
  const troupe::runtime job({.cluster = "", .cpus = 2, .gpus = 1});
  BOOST_CHECK_THROW(troupe::submit<bounded>({.timeout = 2s}).get(), troupe::timed_out);
}

BOOST_AUTO_TEST_CASE(a_lock_that_is_held_across_a_get_keeps_no_cpu_from_its_child) {
  const troupe::runtime job(alone(1));
  std::vector<troupe::ref<long>> all(4);
  for (const bool is_static : {true, false}) {
    for (auto& each : all)
      each = is_static ? troupe::submit<from_static>() : troupe::submit<under_mutex>();
    for (const auto& each : all)
      BOOST_TEST(each.get(patience) == 16);
  }
}

BOOST_AUTO_TEST_SUITE_END()

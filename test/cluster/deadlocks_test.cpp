// Cycles of waits, and waits that only look like them.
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

BOOST_AUTO_TEST_SUITE_END()

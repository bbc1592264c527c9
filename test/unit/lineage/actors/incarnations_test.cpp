#include "lineage/actors/incarnations.hpp"

#include "lineage/actors/actor_manager.hpp"
#include "unit/lineage/layer_rig.hpp"

using namespace troupe;
using namespace troupe::lineage;
using namespace troupe::protocol;
using namespace test;

namespace {

/// Actor 1 made object 2 before its checkpoint, and that is lost and wanted.
struct rebuilding : layer_rig<actor_layer> {
  object_record& object = serving(1);
  object_record& product = held(2, in_store(100));

  rebuilding() {
    actor_logs::add_product(object, product, 0);
    job.actors.logs.add_checkpoint(*object.actor, {id(1), carried()});
    job.copies.request_rebuild(product);
  }

  child_exited last_exit() {
    sent(driver, job.actors.supervisors.out);
    return sent.take<child_exited>(driver).at(0);
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(incarnations_test, rebuilding)

BOOST_AUTO_TEST_CASE(each_incarnation_of_a_rebuild_starts_only_on_its_supervisors_order) {
  job.actors.rebuild(product);
  for (const bool replay_only : {true, false}) {
    BOOST_TEST(told<retire_actor>(a).at(0).muted);
    told<assign>(a);
    job.actors.lives.ended(object, {id(1), ending::retired, {}});
    BOOST_TEST((last_exit().how == exit_kind::suspended));
    BOOST_TEST(told<assign>(a).empty());
    job.actors.on({id(1), command::start});
    BOOST_TEST(told<assign>(a).at(0).again->restores != replay_only);
    job.actors.lives.constructed(object, carried());
    job.copies.add(on_a, id(2), 1);
    job.actors.lives.replayed(object);
  }
  BOOST_TEST((object.actor->phase() == actor_phase::serving));
  BOOST_TEST(object.actor->failures == 0);
}

BOOST_AUTO_TEST_CASE(an_actor_that_has_died_asks_the_root_for_its_replay) {
  job.actors.lives.ended(object, {id(1), ending::stopped, {}});
  const auto exit = last_exit();
  BOOST_TEST((exit.how == exit_kind::suspended && !exit.gone && exit.who.supervisor == actor_id{}));
  BOOST_TEST(told<assign>(a).empty());
  job.actors.on({id(1), command::start});
  BOOST_TEST(told<assign>(a).size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_stop_that_finds_its_actor_suspended_waits_for_its_destructor) {
  job.actors.rebuild(product);
  job.actors.lives.ended(object, {id(1), ending::retired, {}});
  auto& stop = begin({.id = id(3), .kind = task_kind::stop, .actor = id(1)});
  job.actors.order_call(stop);
  BOOST_TEST((object.is_live_actor() && !stop.contents));
}

BOOST_AUTO_TEST_SUITE_END()

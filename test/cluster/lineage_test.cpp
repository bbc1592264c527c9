// Lost objects, and tasks that run again. Runs are counted, so that a needless one fails a test.
#include "work.hpp"

using namespace test;
using namespace work;
using troupe::actor;
using troupe::ref;
using troupe::runtime;
using troupe::spawn;
using troupe::submit;

namespace {

using column = std::vector<long>;
/// Just too large to travel in a message.
constexpr long just_large = 8200;

const troupe::task_options on_a{.node = "a"};
const troupe::task_options on_b{.node = "b"};

column make(const tally& runs) {
  runs.add();
  return numbers(just_large);
}

column grow(column before, const tally& runs) {
  runs.add();
  ++before[0];
  return before;
}

ref<column> put_inside(const tally& runs) { return troupe::put(make(runs)); }

ref<column> chain_on_b(long links, const tally& runs) {
  auto last = submit<make>(on_b, runs);
  for (long i = 1; i < links; ++i)
    last = submit<grow>(on_b, last, runs);
  return settled(last);
}

struct maker {
  tally runs;
  long made = 0;

  column next() {
    runs.add();
    return column(just_large, ++made);
  }
  ref<column> stash() { return troupe::put(next()); }
  long count() const { return made; }
};

void die_at_first() {
  if (troupe::this_task::attempt() == 0)
    std::raise(SIGKILL);
}

struct two_nodes {
  folder files;
  tally runs{files / "runs"};
  tally others{files / "others"};
  cluster nodes{{"cpus = 2", "cpus = 2"}};
  std::optional<runtime> job{std::in_place, nodes.options()};
};

} // namespace

BOOST_AUTO_TEST_SUITE(lineage_test)

BOOST_FIXTURE_TEST_CASE(only_what_is_needed_is_rebuilt_and_once_however_many_ask, two_nodes) {
  const auto wanted = chain_on_b(3, runs);
  const auto unwanted = chain_on_b(2, others);
  const auto copied = chain_on_b(2, others);
  BOOST_TEST(submit<sum>(on_a, copied).get() == sum_to(just_large) + 1);
  lose(nodes, {"b"});
  std::vector<ref<long>> readers(20);
  for (auto& each : readers)
    each = submit<sum>(wanted);
  BOOST_TEST(sum(wanted.get(patience)) == sum_to(just_large) + 2);
  BOOST_TEST(troupe::get(readers) == column(20, sum_to(just_large) + 2));
  BOOST_TEST(sum(copied.get(patience)) == sum_to(just_large) + 1);
  BOOST_TEST(runs.count() == 6);
  BOOST_TEST(others.count() == 4);
}

BOOST_FIXTURE_TEST_CASE(reconstruct_acts_only_on_what_is_lost, two_nodes) {
  const auto object = chain_on_b(1, runs);
  const tally gate{files / "gate"};
  const auto running = submit<hold>(on_a, others, gate);
  BOOST_TEST(!troupe::reconstruct(object));
  BOOST_TEST(!troupe::reconstruct(running));
  lose(nodes, {"b"});
  BOOST_TEST(troupe::reconstruct(object));
  BOOST_TEST(eventually([&] { return !troupe::reconstruct(object); }));
  BOOST_TEST(runs.count() == 2);
  gate.add();
  BOOST_TEST(sum(object.get(patience)) + running.get(patience) == sum_to(just_large) + 7);
  BOOST_TEST(runs.count() + others.count() == 3);
}

BOOST_FIXTURE_TEST_CASE(a_put_is_rebuilt_after_its_task_and_that_tasks_parent_are_gone, two_nodes) {
  constexpr auto parent = [](const tally& own, const tally& childs) {
    own.add();
    return submit<put_inside>(on_b, childs).get();
  };
  const auto inner = submit<parent>(on_b, others, runs).get();
  lose(nodes, {"b"});
  BOOST_TEST(submit<sum>(inner).get(patience) == sum_to(just_large));
  BOOST_TEST(runs.count() == 2);
  BOOST_TEST(others.count() == 1);
}

BOOST_FIXTURE_TEST_CASE(a_rebuild_repeats_none_of_its_tasks_calls, two_nodes) {
  const auto total = spawn<counter>({.node = "a"});
  constexpr auto fill = [](const actor<counter>& target) {
    return column(just_large, target.call<&counter::add>(5).get());
  };
  const auto object = settled(submit<fill>(on_b, total));
  BOOST_TEST(total.call<&counter::add>(1).get() == 6);
  lose(nodes, {"b"});
  BOOST_TEST(sum(object.get(patience)) == 5 * just_large);
  BOOST_TEST(total.call<&counter::value>().get() == 6);
}

BOOST_FIXTURE_TEST_CASE(a_chain_of_ten_thousand_lost_objects_is_rebuilt, two_nodes) {
  const auto last = chain_on_b(10'000, runs);
  lose(nodes, {"b"});
  BOOST_TEST(sum(last.get(5 * patience)) == sum_to(just_large) + 9999);
  BOOST_TEST(runs.count() == 20'000);
}

BOOST_FIXTURE_TEST_CASE(objects_that_share_a_chain_of_inputs_rebuild_it_once, two_nodes) {
  std::vector<ref<column>> snapshots(100);
  for (auto link = submit<make>(on_b, runs); auto& each : snapshots) {
    each = settled(submit<grow>(on_b, link, others));
    link = settled(submit<grow>(on_b, link, runs));
  }
  lose(nodes, {"b"});
  BOOST_TEST(sum(troupe::get(snapshots, patience).back()) == sum_to(just_large) + 100);
  BOOST_TEST(runs.count() == 101 + 100);
}

BOOST_FIXTURE_TEST_CASE(an_actor_recovers_from_arguments_that_could_not_be_rebuilt, two_nodes) {
  struct eater {
    long total = 0;
    long eat(std::span<const long> all) { return total += sum(all); }
  };
  const auto hungry = spawn<eater>({.node = "b", .checkpoint_every = 100});
  hungry.call<&eater::eat>(submit<make>({.node = "b", .retries = 0}, runs)).get();
  lose(nodes, {"b"});
  BOOST_TEST(hungry.call<&eater::eat>(column{1}).get(patience) == sum_to(just_large) + 1);
  BOOST_TEST(runs.count() == 1);
}

BOOST_FIXTURE_TEST_CASE(over_its_budget_lineage_is_cut_at_a_copy, two_nodes) {
  auto options = nodes.options();
  options.lineage = 100'000;
  job.reset();
  job.emplace(options);
  auto last = submit<make>(on_b, runs);
  for (long i = 1; i < 2000; ++i)
    last = settled(submit<grow>(on_b, last, runs));
  lose(nodes, {"b"});
  BOOST_TEST(sum(last.get(patience)) == sum_to(just_large) + 1999);
  BOOST_TEST(runs.count() < 2500);
}

BOOST_FIXTURE_TEST_CASE(a_rebuild_that_differs_from_what_was_seen_is_caught, two_nodes) {
  constexpr auto unsteady = [] { return column(just_large, ::getpid()); };
  const auto result = settled(submit<unsteady>(on_b));
  submit<sum>(on_b, result).get(patience);
  const auto put = submit<[] { return troupe::put(column(just_large, ::getpid())); }>(on_b).get();
  lose(nodes, {"b"});
  for (const auto& each : {result, put}) {
    BOOST_TEST(contains(error_in<troupe::object_lost>(each), "rerun"));
    BOOST_TEST(contains(error_in<troupe::object_lost>(submit<sum>(each)), "rerun"));
  }
}

BOOST_FIXTURE_TEST_CASE(what_an_actor_made_before_its_checkpoint_or_its_end_is_rebuilt, two_nodes) {
  const troupe::actor_options often{.node = "b", .checkpoint_every = 1};
  const auto alive = spawn<maker>(often, runs);
  const auto stopped = spawn<maker>(often, others);
  const auto result = settled(alive.call<&maker::next>());
  const auto put = alive.call<&maker::stash>().get();
  const auto legacy = settled(stopped.call<&maker::next>());
  stopped.stop().get();
  for (int i = 0; i < 10; ++i)
    settled(alive.call<&maker::next>());
  lose(nodes, {"b"});
  BOOST_TEST(alive.call<&maker::count>().get(patience) == 12);
  BOOST_TEST(runs.count() == 12);
  BOOST_TEST(submit<sum>(result).get(patience) + sum(put.get(patience)) == 3 * just_large);
  BOOST_TEST(sum(legacy.get(patience)) == just_large);
  BOOST_TEST(alive.call<&maker::count>().get(patience) == 12);
  BOOST_TEST(runs.count() == 14);
  BOOST_TEST(others.count() == 2);
  BOOST_CHECK_THROW(stopped.call<&maker::count>().get(patience), troupe::actor_died);
}

BOOST_FIXTURE_TEST_CASE(results_in_use_are_copied_before_the_log_is_cut, two_nodes) {
  const auto source = spawn<maker>({.node = "b", .checkpoint_every = 1000}, runs);
  const auto old = settled(source.call<&maker::next>());
  for (int round = 0; round < 50; ++round) {
    for (int i = 1; i < 1000; ++i)
      source.call<&maker::count>();
    source.call<&maker::count>().get();
  }
  lose(nodes, {"b"});
  BOOST_TEST(sum(old.get(patience)) == just_large);
  BOOST_TEST(runs.count() == 1);
}

BOOST_FIXTURE_TEST_CASE(a_rerun_repeats_no_call_of_its_own_or_of_its_children, job) {
  const auto total = spawn<counter>();
  constexpr auto parent = [](const actor<counter>& target) {
    constexpr auto child = [](const actor<counter>& same) {
      return column(just_large, same.call<&counter::add>(1).get());
    };
    long seen = 0;
    for (int i = 0; i < 100; ++i)
      seen += target.call<&counter::add>(1).get() + submit<child>(target).get()[0];
    const auto own = spawn<counter>(seen);
    own.call<&counter::add>(1).get();
    die_at_first();
    return own.call<&counter::add>(1).get();
  };
  BOOST_TEST(submit<parent>(total).get(patience) == sum_to(200) + 2);
  BOOST_TEST(total.call<&counter::value>().get() == 200);
}

BOOST_FIXTURE_TEST_CASE(a_rerun_is_told_what_the_first_run_was_told, job) {
  const auto total = spawn<counter>();
  constexpr auto impatient = [](const actor<counter>& target, const tally& gate) {
    const auto slow = submit<hold>({.cpus = 0, .retries = 0}, tally{gate.path + ".started"}, gate);
    const auto ready = troupe::wait({slow}, 1, 1ms).ready.size();
    target.call<&counter::add>(10 + ready).get();
    gate.add();
    slow.get();
    die_at_first();
    return ready;
  };
  BOOST_TEST(submit<impatient>(total, new_tally()).get(patience) == 0);
  BOOST_TEST(total.call<&counter::value>().get() == 10);
}

BOOST_FIXTURE_TEST_CASE(a_rerun_that_makes_other_calls_is_stopped, job) {
  const auto total = spawn<counter>();
  constexpr auto fickle = [](const actor<counter>& target) {
    target.call<&counter::add>(1 + troupe::this_task::attempt()).get();
    die_at_first();
    target.call<&counter::add>(100).get();
  };
  BOOST_TEST(
      contains(error_in<troupe::object_lost>(submit<fickle>(total)), "with other arguments"));
  BOOST_TEST(total.call<&counter::value>().get() == 1);
}

BOOST_AUTO_TEST_SUITE_END()

#include "cluster/book.hpp"
#include "cluster/work.hpp"

using namespace test;
using shared::book;
using troupe::actor;
using troupe::find;
using troupe::runtime;
using troupe::spawn;
using work::counter;

/// `test_tenant` has a wider count.
struct drifted {
  struct reading {
    int count = 0;
  };
  reading now;
  reading read() const { return now; }
};

namespace {

troupe::actor_options detached(std::string name) {
  return {.name = std::move(name), .detached = true};
}

nlohmann::json listed(const cluster& nodes) {
  return nlohmann::json::parse(nodes.troupe({"actors", "--json"}).out);
}

void restart_nodes(cluster& nodes, const std::vector<std::string>& names) {
  for (const auto& name : names)
    nodes.kill(name);
  for (const auto& name : names)
    nodes.start(name);
}

struct magpie {
  long calls = 0;
  std::vector<actor<counter>> kept{};

  long count() { return ++calls; }
  void hoard() {
    calls += 100;
    kept.push_back(spawn<counter>());
  }
  troupe::ref<long> lend() const { return troupe::put(1L); }
  void take(const troupe::ref<long>&) const {}
  long squares(long n) { return calls += troupe::submit<work::square>(n).get(); }
  std::vector<long> twice(std::span<const long> all, long extra) const {
    return work::numbers(2 * all.size() + static_cast<std::size_t>(extra));
  }
  long fail() const { return work::fail("no luck"); }
};

struct picky {
  tally sour;
  long total = 0;
  long add(long n) { return total += n; }
  void after_restore() const {
    if (sour.count() == 1)
      throw std::runtime_error("not now");
  }
};

/// How many steps it takes before its call to the book depends on timing.
struct poller {
  actor<book> target;
  int polls = 0;

  bool pass_on(const tally& runs, const tally& gate) {
    runs.add();
    const auto slow = troupe::submit<[](const tally& seen) {
      std::this_thread::sleep_for(seen.count() == 1 ? 200ms : 0ms);
    }>(runs);
    while (troupe::wait({slow}, 1, 20ms).ready.empty())
      ++polls;
    target.call<&book::enter>(1).get();
    gate.wait_for();
    return troupe::this_task::replaying();
  }
};

/// What its constructor finds differs by the time that it is rerun.
struct founder {
  bool founded = false;

  founder() = default;
  explicit founder(const tally& gate) {
    auto log = troupe::try_find<book>("log");
    founded = !log;
    if (founded)
      log = spawn<book>(detached("log"));
    log->call<&book::enter>(1).get();
    gate.wait_for();
  }
  template <class Archive> void serialize(Archive& archive) { archive(founded); }
  bool has_founded() const { return founded; }
};

struct stillborn {
  long unused = 0;
  stillborn() = default;
  explicit stillborn(long) { throw std::runtime_error("never meant to be"); }
  template <class Archive> void serialize(Archive& archive) { archive(unused); }
  void poke() const {}
};

} // namespace

BOOST_AUTO_TEST_SUITE(detached_test)

BOOST_AUTO_TEST_CASE(another_program_finds_it_after_its_driver_and_after_a_restart_of_everything) {
  cluster nodes({"cpus = 1", "cpus = 1"});
  BOOST_TEST(run({"test_tenant", "spawn", "log"}, nodes.environment()).status == 0);
  {
    const runtime job(nodes.options());
    // The other program was built to take this argument as a value, and not as a ref.
    BOOST_TEST(
        find<book>("log").call<&book::enter>(troupe::submit<work::square>(3)).get(patience) == 2U);
  }
  restart_nodes(nodes, {"a", "b"});
  BOOST_TEST(run({"test_tenant", "last", "log"}, nodes.environment()).out == "9\n");
  BOOST_TEST(listed(nodes)[0]["state"] == "alive");
  BOOST_TEST(listed(nodes)[0]["program"] == "test_tenant");
  BOOST_TEST(contains(nodes.troupe({"status"}).out, "shared::book"));
  BOOST_TEST(contains(run({"test_tenant", "spawn", "log"}, nodes.environment()).out,
                      "named 'log' exists already"));

  const runtime job(nodes.options());
  const auto found = find<book>("log");
  BOOST_TEST(found.call<&book::read>().get(patience) == (std::vector<long>{1, 9}));
  const int home = listed(nodes)[0]["home_pid"];
  found.stop().get(patience);
  BOOST_TEST(!troupe::try_find<book>("log"));
  BOOST_TEST(contains(error_in<troupe::actor_died>(found.call<&book::read>()), "has been stopped"));
  BOOST_TEST(eventually(
      [&] { return !is_alive(home) && std::filesystem::is_empty(nodes.state("head/programs")); }));
  restart_nodes(nodes, {"a"});
  BOOST_TEST(listed(nodes).empty());
}

BOOST_AUTO_TEST_CASE(a_method_or_type_that_differs_between_programs_is_an_error) {
  const cluster nodes({"cpus = 1"});
  run({"test_tenant", "spawn", "log"}, nodes.environment());
  run({"test_tenant", "spawn-drifted", "meter"}, nodes.environment());
  const runtime job(nodes.options());
  BOOST_TEST(contains(error_in<troupe::remote_error>(find<drifted>("meter").call<&drifted::read>()),
                      "method drifted::read has other types"));
  BOOST_TEST(contains(error_in<troupe::remote_error>(find<book>("log").call<&book::forward>(1)),
                      "troupe::expose"));
  BOOST_TEST(contains(message_of<troupe::error>([] { find<counter>("log"); }),
                      "is a shared::book, not a work::counter"));
  BOOST_TEST(find<book>("log").call<&book::read>().get(patience).size() == 1U);
}

BOOST_AUTO_TEST_CASE(
    only_values_and_detached_handles_cross_and_a_state_that_cannot_be_kept_is_undone) {
  const cluster nodes({"cpus = 1", "cpus = 1"});
  const runtime job(nodes.options());
  const auto one = spawn<magpie>(detached(""));
  BOOST_TEST(one.call<&magpie::squares>(2).get(patience) == 4);
  BOOST_TEST(contains(error_in<troupe::remote_error>(one.call<&magpie::take>(troupe::put(1L))),
                      "an argument holds a ref"));
  BOOST_TEST(contains(error_in<troupe::remote_error>(one.call<&magpie::lend>()),
                      "its result holds a ref"));
  const auto hoarded = one.call<&magpie::hoard>();
  const auto next = one.call<&magpie::count>();
  BOOST_TEST(contains(error_in<troupe::remote_error>(hoarded),
                      "which is undone: its state holds an ordinary"));
  BOOST_TEST(next.get(patience) == 5);
  const auto failed = thrown<troupe::task_failed>([&] { one.call<&magpie::fail>().get(patience); });
  BOOST_TEST(failed.function() == "magpie::fail");
  BOOST_TEST(failed.text() == "no luck");
  BOOST_TEST(
      contains(message_of<troupe::error>([] { troupe::supervise().spawn<counter>(detached("")); }),
               "cannot be the child"));
}

BOOST_AUTO_TEST_CASE(large_values_cross_up_to_the_limit_and_calls_keep_their_order) {
  const cluster nodes({"cpus = 1", "cpus = 1"});
  const runtime job(nodes.options());
  const auto one = spawn<magpie>(detached("one"));
  BOOST_TEST(one.call<&magpie::twice>(troupe::submit<work::numbers>(100'000), 1).get(patience) ==
             work::numbers(200'001));
  BOOST_TEST(contains(
      error_in<troupe::remote_error>(one.call<&magpie::twice>(work::numbers(9'000'000), 0)),
      "over the limit of 64 MiB"));
  BOOST_TEST(contains(
      error_in<troupe::remote_error>(one.call<&magpie::twice>(std::vector<long>(), 9'000'000)),
      "over the limit of 64 MiB"));

  const folder files;
  const tally started{files / "started"}, gate{files / "gate"};
  const auto log = spawn<book>(detached("log"));
  log.call<&book::enter>(troupe::submit<work::hold>(started, gate));
  const auto dropped = log.call<&book::enter>(5);
  log.call<&book::enter>(troupe::submit<work::fail>("not this one"));
  log.call<&book::enter>(8);
  BOOST_TEST(troupe::cancel(dropped));
  gate.add();
  BOOST_TEST(log.call<&book::read>().get(patience) == (std::vector<long>{7, 8}));
}

BOOST_AUTO_TEST_CASE(it_outlasts_its_worker_its_node_its_home_and_a_call_that_crashes) {
  cluster nodes({"cpus = 1", "cpus = 1"});
  const runtime job(nodes.options());
  const auto sum = spawn<counter>(troupe::actor_options{.detached = true, .node = "b"});
  BOOST_TEST(sum.call<&counter::add>(1).get(patience) == 1);
  work::kill_host(sum);
  BOOST_TEST(sum.call<&counter::add>(1).get(patience) == 2);
  BOOST_TEST(listed(nodes)[0]["node"] == "b");
  nodes.kill("b");
  BOOST_TEST(sum.call<&counter::add>(1).get(patience) == 3);
  BOOST_TEST(contains(error_in<troupe::worker_crashed>(sum.call<&counter::crash>()),
                      "method work::counter::crash"));
  BOOST_REQUIRE_EQUAL(::kill(listed(nodes)[0]["home_pid"], SIGKILL), 0);
  BOOST_TEST(sum.call<&counter::add>(1).get(patience) == 4);
  BOOST_TEST(sum.call<&counter::quit>().get(patience) == 4);
  BOOST_TEST(listed(nodes).empty());
}

BOOST_AUTO_TEST_CASE(a_failure_keeps_its_state_for_a_later_try) {
  cluster nodes({"cpus = 1"});
  const folder files;
  const tally sour{files / "sour"};
  const runtime job(nodes.options());
  const auto one = spawn<picky>(detached("one"), sour);
  BOOST_TEST(one.call<&picky::add>(5).get(patience) == 5);
  sour.add();
  restart_nodes(nodes, {"a"});
  BOOST_TEST(contains(error_in<troupe::actor_died>(one.call<&picky::add>(100)), "not now"));
  BOOST_TEST(listed(nodes)[0]["state"] == "failed");
  sour.add();
  BOOST_TEST(one.call<&picky::add>(1).get(patience) == 6);

  const auto never = spawn<stillborn>(detached("never"), 1L);
  BOOST_TEST(
      contains(error_in<troupe::actor_died>(never.call<&stillborn::poke>()), "never meant to be"));
  BOOST_TEST(!troupe::try_find<stillborn>("never"));
}

BOOST_AUTO_TEST_CASE(a_call_that_the_heads_death_cuts_short_is_told_the_same_and_calls_once) {
  cluster nodes({"cpus = 1"});
  const folder files;
  const tally runs{files / "runs"}, gate{files / "gate"};
  const runtime job(nodes.options());
  const auto log = spawn<book>(detached("log"));
  const auto passed = spawn<poller>(detached("poller"), log).call<&poller::pass_on>(runs, gate);
  BOOST_REQUIRE(eventually([&] { return !log.call<&book::read>().get(patience).empty(); }));
  restart_nodes(nodes, {"a"});
  gate.add();
  BOOST_TEST(passed.get(patience));
  BOOST_TEST(runs.count() == 2U);
  BOOST_TEST(log.call<&book::read>().get(patience).size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_constructor_that_the_heads_death_cuts_short_is_told_the_same) {
  cluster nodes({"cpus = 1"});
  const folder files;
  const tally gate{files / "gate"};
  const runtime job(nodes.options());
  const auto one = spawn<founder>(detached("founder"), gate);
  const auto entries = [] { return find<book>("log").call<&book::read>().get(patience).size(); };
  BOOST_REQUIRE(eventually([&] { return troupe::try_find<book>("log") && entries() > 0; }));
  restart_nodes(nodes, {"a"});
  gate.add();
  BOOST_TEST(one.call<&founder::has_founded>().get(patience));
  BOOST_TEST(entries() == 1U);
}

BOOST_AUTO_TEST_CASE(a_permanent_one_comes_back_after_it_exits) {
  const cluster nodes({"cpus = 1"});
  const runtime job(nodes.options());
  for (const auto& [how, left] :
       {std::pair(troupe::recover::state, 1), {troupe::recover::fresh, 0}}) {
    const auto sum = spawn<counter>(troupe::actor_options{
        .detached = true, .recover = how, .restart = troupe::restart::permanent});
    sum.call<&counter::add>(1);
    BOOST_TEST(sum.call<&counter::quit>().get(patience) == 1);
    BOOST_TEST(sum.call<&counter::value>().get(patience) == left);
  }
}

BOOST_AUTO_TEST_CASE(one_that_keeps_no_state_restarts_fresh_or_dies_with_the_head) {
  cluster nodes({"cpus = 1"});
  const runtime job(nodes.options());
  const auto fresh = spawn<counter>(
      troupe::actor_options{.detached = true, .recover = troupe::recover::fresh}, 10);
  const auto none =
      spawn<counter>(troupe::actor_options{.detached = true, .recover = troupe::recover::none});
  for (const auto& each : {fresh, none})
    each.call<&counter::add>(1).get(patience);
  restart_nodes(nodes, {"a"});
  BOOST_TEST(fresh.call<&counter::value>().get(patience) == 10);
  BOOST_TEST(contains(error_in<troupe::actor_died>(none.call<&counter::value>()),
                      "when the head restarted"));
  BOOST_TEST(contains(nodes.node("a").err(), "lost its state when the head restarted"));
}

BOOST_AUTO_TEST_CASE(an_upgrade_to_a_program_without_its_class_is_refused) {
  const cluster nodes({"cpus = 1"});
  const runtime job(nodes.options());
  const auto log = spawn<book>(detached("log"));
  log.call<&book::enter>(42).get(patience);
  BOOST_TEST(
      contains(run({"test_tenant", "last", "log"}, nodes.environment()).out, "troupe::expose"));
  BOOST_TEST(nodes.troupe({"upgrade", "log", PROGRAMS "/test_tenant"}).status == 0);
  BOOST_TEST(run({"test_tenant", "last", "log"}, nodes.environment()).out == "42\n");
  BOOST_TEST(contains(nodes.troupe({"upgrade", "log", "/bin/true"}).err,
                      "not a program that is linked with Troupe"));
  BOOST_TEST(contains(nodes.troupe({"upgrade", "log", PROGRAMS "/hello"}).err,
                      "is never spawned by its program"));
  BOOST_TEST(nodes.troupe({"upgrade", "log", PROGRAMS "/test_tenant"}).status == 0);
  BOOST_TEST(log.call<&book::enter>(43).get(patience) == 2U);

  spawn<counter>(
      troupe::actor_options{.name = "fresh", .detached = true, .recover = troupe::recover::fresh})
      .call<&counter::value>()
      .get(patience);
  BOOST_TEST(nodes.troupe({"upgrade", "fresh", PROGRAMS "/hello"}).status == 1);
  BOOST_TEST(troupe::try_find<counter>("fresh").has_value());
}

BOOST_AUTO_TEST_CASE(the_verb_stop_ends_a_detached_actor_an_actor_or_a_job) {
  const cluster nodes({"cpus = 1", "cpus = 1"});
  process other({"test_tenant", "wait", "theirs"}, nodes.environment());
  BOOST_REQUIRE(eventually([&] { return other.out() == "waiting\n"; }));
  const runtime job(nodes.options());
  for (const bool apart : {true, false}) {
    const auto one = spawn<counter>(troupe::actor_options{.name = "one", .detached = apart});
    one.call<&counter::add>(1).get(patience);
    BOOST_TEST(contains(nodes.troupe({"stop", "one"}).out, "stopped "));
    BOOST_TEST(eventually([] { return !troupe::try_find<counter>("one"); }));
    BOOST_TEST(contains(error_in<troupe::actor_died>(one.call<&counter::value>()),
                        "was stopped by `troupe stop`"));
  }
  BOOST_TEST(contains(nodes.troupe({"stop", "nobody"}).err, "no job or actor is named 'nobody'"));
  const auto namesake = spawn<counter>(detached("test_tenant"));
  BOOST_TEST(contains(nodes.troupe({"stop", "test_tenant"}).err, "give an id"));
  BOOST_TEST(nodes.troupe({"stop", to_string(namesake.id()).substr(0, 8)}).status == 0);
  BOOST_TEST(nodes.troupe({"stop", "test_tenant"}).status == 0);
  BOOST_TEST(contains(other.wait().out, "the job was stopped by `troupe stop`"));
  BOOST_TEST(troupe::submit<work::square>(3).get(patience) == 9);
}

BOOST_AUTO_TEST_CASE(without_a_cluster_it_is_an_ordinary_actor_and_the_log_says_so) {
  const auto done = run({"tally", "5"});
  BOOST_TEST(done.out == "5\n");
  BOOST_TEST(contains(done.err, "ends with this program"));
}

BOOST_AUTO_TEST_SUITE_END()

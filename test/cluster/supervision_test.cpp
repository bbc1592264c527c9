// Supervision trees over real processes.
#include <fmt/core.h>

#include "work.hpp"

using namespace test;
using namespace work;
using troupe::actor;
using troupe::recover;
using troupe::restart;
using troupe::strategy;
using troupe::supervise;

namespace {

/// Writes "+name" to a file when it is constructed, and "-name" when it is destroyed.
class member {
public:
  member() = default;
  member(std::string diary, std::string name) : diary_(std::move(diary)), name_(std::move(name)) {
    note('+');
  }
  member(const member&) = delete;
  member& operator=(const member&) = delete;
  ~member() { note('-'); }
  template <class Archive> void serialize(Archive& both) { both(diary_, name_, total_); }
  void after_restore() const { note('+'); }

  long add(long n) { return total_ += n; }
  int pid() const { return work::pid(); }
  void crash() const { std::abort(); }
  void crash_once(const tally& crashes) const {
    if (crashes.add(); crashes.count() == 1)
      crash();
  }
  void refuse() const { throw std::runtime_error("refused"); }
  void quit() const { troupe::exit_actor(); }
  void hold(const tally& started, const tally& gate) const { work::hold(started, gate); }

private:
  void note(char sign) const { std::ofstream(diary_, std::ios::app) << sign + name_; }

  std::string diary_;
  std::string name_;
  long total_ = 0;
};

enum class way { crash, killed, exception, exit_actor, stop };

/// Null if it is dead.
std::optional<long> total_of(const actor<member>& target) {
  try {
    return target.call<&member::add>(0).get(patience);
  } catch (const troupe::actor_died&) {
    return std::nullopt;
  }
}

void end_by(way how, const actor<member>& target) {
  if (how == way::killed)
    return kill_host(target);
  const auto done = how == way::crash       ? target.call<&member::crash>()
                    : how == way::exception ? target.call<&member::refuse>()
                    : how == way::stop      ? target.stop()
                                            : target.call<&member::quit>();
  try {
    done.get(patience);
    BOOST_TEST((how == way::stop || how == way::exit_actor));
  } catch (const troupe::worker_crashed&) {
    BOOST_TEST((how == way::crash));
  } catch (const troupe::task_failed&) {
    BOOST_TEST((how == way::exception));
  }
}

struct family : job {
  std::string diary = new_tally().path;

  /// Returns once it is constructed, and has counted to 1.
  actor<member> add(const troupe::supervisor& parent, const std::string& name,
                    troupe::actor_options options = {.recover = recover::fresh}) const {
    options.isolated = true;
    auto made = parent.spawn<member>(options, diary, name);
    made.call<&member::add>(1).get(patience);
    return made;
  }

  /// Waits until the diary has grown to that length, compares it, and empties it.
  void expect(const std::string& entries) const {
    eventually([&] { return read_file(diary).size() >= entries.size(); });
    BOOST_TEST(read_file(diary) == entries);
    std::filesystem::remove(diary);
  }
};

struct payer {
  actor<counter> account;
  long pay(const tally& started, const tally& gate) const {
    return account.call<&counter::add>(hold(started, gate)).get();
  }
};

/// Its destructor pays into an account, and then waits for the gate.
struct flusher {
  actor<counter> account;
  tally gate;
  long calls = 0;

  ~flusher() {
    try {
      account.call<&counter::add>(100).get();
      gate.wait_for();
    } catch (const troupe::error&) {
      return;
    }
  }
  int pid() const { return work::pid(); }
  long count() { return ++calls; }
  long quit() {
    troupe::exit_actor();
    return count();
  }
};

struct fragile {
  tally starts;

  /// Every replay of it throws, each with its own number.
  void work() const {
    if (starts.add(); troupe::this_task::replaying())
      throw std::runtime_error(fmt::format("replay {}", starts.count() - 1));
  }
  void die() const { std::raise(SIGKILL); }
};

} // namespace

BOOST_AUTO_TEST_SUITE(supervision_test)

BOOST_FIXTURE_TEST_CASE(every_strategy_restart_type_and_way_of_exiting, family) {
  for (const auto spread : {strategy::one_for_one, strategy::one_for_all, strategy::rest_for_one}) {
    for (const auto type : {restart::permanent, restart::transient, restart::temporary}) {
      for (const auto how : {way::crash, way::killed, way::exception, way::exit_actor, way::stop}) {
        BOOST_TEST_INFO_SCOPE(
            fmt::format("strategy {}, restart {}, way {}", int(spread), int(type), int(how)));
        const auto boss = supervise({.strategy = spread});
        const auto a = add(boss, "a");
        const auto b = add(boss, "b", {.recover = recover::fresh, .restart = type});
        const auto c = add(boss, "c");
        expect("+a+b+c");
        end_by(how, b);

        const bool destroyed = how == way::exit_actor || how == way::stop;
        const bool fails = how == way::crash || how == way::killed ||
                           (how == way::exit_actor && type == restart::permanent);
        const bool b_back = fails && type != restart::temporary;
        const bool a_back = fails && spread == strategy::one_for_all;
        const bool c_back = fails && spread != strategy::one_for_one;
        const auto when = [](bool holds, const char* entry) {
          return std::string(holds ? entry : "");
        };
        expect(when(destroyed, "-b") + when(c_back, "-c") + when(a_back, "-a") +
               when(a_back, "+a") + when(b_back, "+b") + when(c_back, "+c"));
        BOOST_TEST((total_of(a) == (a_back ? 0 : 1)));
        BOOST_TEST((total_of(b) == (how == way::exception ? std::optional(1L)
                                    : b_back              ? std::optional(0L)
                                                          : std::nullopt)));
        BOOST_TEST((total_of(c) == (c_back ? 0 : 1)));
        boss.stop().get(patience);
        expect("-c" + when(b_back || how == way::exception, "-b") + "-a");
      }
    }
  }
}

BOOST_FIXTURE_TEST_CASE(siblings_restart_each_by_its_own_recover, family) {
  const auto boss = supervise({.strategy = strategy::one_for_all});
  const auto whole = add(boss, "a", {});
  const auto fresh = add(boss, "b");
  const auto mortal = add(boss, "c", {.recover = recover::none});
  const auto passing = add(boss, "d", {.restart = restart::temporary});
  const auto culprit = add(boss, "e", {});
  expect("+a+b+c+d+e");
  culprit.call<&member::crash_once>(new_tally()).get(patience);
  expect("-d-c-b-a+a+b+e");
  BOOST_TEST((total_of(whole) == 1 && total_of(fresh) == 0 && total_of(culprit) == 1));
  BOOST_TEST((!total_of(mortal) && !total_of(passing)));
}

BOOST_FIXTURE_TEST_CASE(a_kill_that_costs_no_state_is_no_failure, family) {
  const auto boss = supervise({.strategy = strategy::one_for_all, .max_restarts = 0});
  const auto victim = add(boss, "a", {});
  const auto sibling = add(boss, "b");
  for (int i = 0; i < 5; ++i)
    kill_host(victim);
  BOOST_TEST((total_of(victim) == 1 && total_of(sibling) == 1));
}

BOOST_FIXTURE_TEST_CASE(a_supervisor_over_budget_stops_its_children_and_fails_to_its_parent,
                        family) {
  const auto top = supervise(
      {.strategy = strategy::rest_for_one, .max_restarts = 1, .within = 1h, .name = "top"});
  const auto elder = add(top, "a");
  const auto inner = top.supervise({.max_restarts = 1, .within = 1h, .name = "inner"});
  const auto crasher = add(inner, "b");
  const auto cousin = add(inner, "c", {});
  const auto younger = add(top, "d");
  expect("+a+b+c+d");
  end_by(way::crash, crasher);
  expect("+b");
  end_by(way::crash, crasher);
  expect("-c-d+b+c+d");
  BOOST_TEST((total_of(elder) == 1 && total_of(cousin) == 1 && total_of(younger) == 0));
  end_by(way::crash, crasher);
  expect("+b");
  end_by(way::crash, crasher);
  expect("-c-d-a");
  for (const auto& each : {elder, crasher, cousin, top.spawn<member>(diary, "e")}) {
    const auto message = error_in<troupe::actor_died>(each.call<&member::add>(0));
    BOOST_TEST(contains(
        message,
        "supervisor top gave up after 1 restart; the first failure: supervisor inner gave up"));
    BOOST_TEST(contains(message, "SIGABRT"));
  }
  BOOST_TEST(troupe::submit<square>(3).get(patience) == 9);
}

BOOST_FIXTURE_TEST_CASE(a_replay_that_always_fails_backs_off_and_escalates_with_its_first_error,
                        job) {
  const auto boss = supervise({.max_restarts = 3, .backoff = 100ms});
  const auto starts = new_tally();
  const auto doomed = boss.spawn<fragile>({.checkpoint_every = 100}, starts);
  doomed.call<&fragile::work>().get();
  const auto before = std::chrono::steady_clock::now();
  const auto message = error_in<troupe::actor_died>(doomed.call<&fragile::die>());
  BOOST_TEST((std::chrono::steady_clock::now() - before >= 100ms + 200ms + 400ms));
  BOOST_TEST(contains(message, "gave up after 3 restarts"));
  BOOST_TEST(contains(message, "when it was replayed: replay 1;"));
  BOOST_TEST(starts.count() == 1 + 4);
}

BOOST_FIXTURE_TEST_CASE(a_constructor_that_throws_is_tried_again_within_the_budget, job) {
  struct picky {
    picky() = default;
    explicit picky(const tally& tries, std::size_t needed) {
      if (tries.add(); tries.count() < needed)
        throw std::runtime_error(fmt::format("try {}", tries.count()));
    }
    bool ready() const { return true; }
  };
  const troupe::actor_options fresh{.recover = recover::fresh};
  BOOST_TEST(troupe::spawn<picky>(fresh, new_tally(), 4).call<&picky::ready>().get(patience));
  const auto tries = new_tally();
  BOOST_TEST(contains(
      error_in<troupe::actor_died>(troupe::spawn<picky>(fresh, tries, 5).call<&picky::ready>()),
      "try 1;"));
  BOOST_TEST(tries.count() == 4);
}

BOOST_FIXTURE_TEST_CASE(stop_goes_in_reverse_through_the_tree_after_the_calls_that_were_sent,
                        family) {
  const auto top = supervise();
  add(top, "a");
  const auto inner = top.supervise();
  const auto busy = add(inner, "b", {});
  add(inner, "c");
  add(top, "d");
  expect("+a+b+c+d");
  const auto gate = new_tally();
  busy.call<&member::hold>(new_tally(), gate);
  const auto last = busy.call<&member::add>(1);
  const auto stopped = top.stop();
  expect("-d-c");
  gate.add();
  stopped.get(patience);
  expect("-b-a");
  BOOST_TEST(last.get() == 2);
  BOOST_TEST(
      contains(error_in<troupe::actor_died>(busy.call<&member::add>(1)), "has been stopped"));
  top.stop().get(patience);
}

BOOST_FIXTURE_TEST_CASE(a_child_that_is_draining_can_still_use_an_earlier_one_that_has_died, job) {
  const auto boss = supervise();
  const auto account = boss.spawn<counter>({.isolated = true});
  const auto started = new_tally();
  const auto gate = new_tally();
  const auto paid = boss.spawn<payer>(account).call<&payer::pay>(started, gate);
  started.wait_for();
  const auto stopped = boss.stop();
  kill_host(account);
  gate.add();
  BOOST_TEST(paid.get(patience) == 7);
  stopped.get(patience);
}

BOOST_FIXTURE_TEST_CASE(a_destructor_that_waits_for_the_failed_sibling_does_not_stop_its_restart,
                        job) {
  const auto boss = supervise({.strategy = strategy::rest_for_one});
  const auto account = boss.spawn<counter>({.recover = recover::fresh});
  const auto later = boss.spawn<flusher>(account, new_tally());
  later.call<&flusher::count>().get();
  BOOST_CHECK_THROW(account.call<&counter::crash>().get(patience), troupe::worker_crashed);
  // The destructor's call and ours come from different callers, and so in either order.
  BOOST_TEST(eventually([&] { return account.call<&counter::value>().get(patience) == 100; }));
  BOOST_TEST(later.call<&flusher::count>().get(patience) == 2);
}

BOOST_FIXTURE_TEST_CASE(a_kill_in_a_destructor_loses_no_result_and_repeats_nothing, job) {
  for (const bool by_exit : {false, true}) {
    const auto account = troupe::spawn<counter>({.isolated = true});
    const auto leaver = troupe::spawn<flusher>({.isolated = true}, account, new_tally());
    const int host = leaver.call<&flusher::pid>().get();
    std::vector<troupe::ref<long>> counts(100);
    for (auto& each : counts)
      each = by_exit && &each == &counts.back() ? leaver.call<&flusher::quit>()
                                                : leaver.call<&flusher::count>();
    const auto stopped = leaver.stop();
    BOOST_REQUIRE(eventually([&] { return account.call<&counter::value>().get() == 100; }));
    ::kill(host, SIGKILL);
    stopped.get(patience);
    BOOST_TEST(troupe::get(counts, patience) == numbers(100));
    BOOST_TEST(account.call<&counter::value>().get() == 100);
  }
}

BOOST_AUTO_TEST_CASE(a_lost_node_spends_no_budget_of_a_tree_that_spans_nodes) {
  const folder files;
  cluster nodes;
  const troupe::runtime job(nodes.options());
  const auto boss = troupe::submit<[] {
                      return supervise({.strategy = strategy::rest_for_one, .max_restarts = 0});
                    }>({.node = "c"})
                        .get();
  std::vector<actor<member>> all;
  for (const auto& [node, state] : {std::pair{"c", recover::state},
                                    {"a", recover::fresh},
                                    {"b", recover::fresh},
                                    {"a", recover::fresh}}) {
    all.push_back(boss.spawn<member>({.node = node, .recover = state}, files / "diary", node));
    all.back().call<&member::add>(1).get();
  }
  lose(nodes, {"c"});
  BOOST_TEST((total_of(all[0]) == 1 && total_of(all[3]) == 1));
  lose(nodes, {"b"});
  BOOST_TEST(
      eventually([&] { return read_file(files / "diary").find("-a") != std::string::npos; }));
  BOOST_TEST((total_of(all[0]) == 1 && total_of(all[1]) == 1));
  BOOST_TEST((total_of(all[2]) == 0 && total_of(all[3]) == 0));
}

BOOST_AUTO_TEST_CASE(a_failure_of_one_of_the_runtimes_own_actors_ends_its_process_loudly) {
  const auto ended = run({"test_failing_service"});
  BOOST_TEST(ended.status == 128 + SIGABRT);
  BOOST_TEST(contains(ended.err, "the head's listener has failed"));
  BOOST_TEST(contains(ended.err, "out of luck"));
}

BOOST_AUTO_TEST_SUITE_END()

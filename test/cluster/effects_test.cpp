// Methods and tasks that use files, clocks, threads and random numbers, and are killed.
#include <fstream>
#include <future>
#include <random>

#include <sys/time.h>

#include <troupe/testing.hpp>

#include "work.hpp"

using namespace test;
using troupe::actor;
using troupe::spawn;
using troupe::submit;

namespace {

using moment = std::chrono::system_clock::time_point;

/// Too large to be saved after every call.
struct shop {
  tally charges;
  std::vector<long> catalogue = std::vector<long>(100'000);
  std::vector<std::uint64_t> marks{};

  std::uint64_t mark(std::uint64_t value) { return marks.emplace_back(value); }
  std::vector<std::uint64_t> read() const { return marks; }

  void pay() {
    charges.add();
    mark(1);
  }
  std::uint64_t stamp() {
    timeval now{};
    ::gettimeofday(&now, nullptr);
    return mark(static_cast<std::uint64_t>(moment::clock::now().time_since_epoch().count() +
                                           now.tv_usec + std::time(nullptr)));
  }
  std::uint64_t spin() {
    const auto until = std::chrono::steady_clock::now() + 1ms;
    std::uint64_t turns = 0;
    while (std::chrono::steady_clock::now() < until)
      ++turns;
    return mark(turns);
  }
  std::uint64_t draw() {
    thread_local std::mt19937_64 dice(std::random_device{}());
    return mark(dice());
  }
  std::uint64_t draw_by_time() {
    static std::mt19937_64 dice(
        static_cast<std::uint64_t>(moment::clock::now().time_since_epoch().count()));
    return mark(dice());
  }
  /// The first call in a process seeds the generator, and goes on until the gate opens.
  std::uint64_t draw_behind(const tally& gate) {
    static std::optional<std::mt19937_64> dice;
    static constinit std::atomic<bool> is_seeded = false;
    if (!is_seeded) {
      dice.emplace(std::random_device{}());
      is_seeded = true;
      charges.add();
      while (gate.count() == 0)
        std::this_thread::sleep_for(1ms);
    }
    return mark((*dice)());
  }
  // NOLINTNEXTLINE(misc-predictable-rand,concurrency-mt-unsafe): users' code does.
  std::uint64_t roll() { return mark(static_cast<std::uint64_t>(std::rand())); }
  std::uint64_t share_out() {
    int host = 0;
    std::thread([&] { host = work::pid(); }).join();
    return mark(static_cast<std::uint64_t>(host));
  }
  std::vector<std::uint64_t> sample() {
    return std::vector<std::uint64_t>(20'000, mark(std::random_device{}()));
  }
  long pay_once(const tally& deaths, bool dies_inside) {
    const auto perish = [&](bool here) {
      if (here && deaths.count() == 0) {
        deaths.add();
        std::raise(SIGKILL);
      }
    };
    const auto receipt = troupe::once([&] {
      charges.add();
      perish(dies_inside);
      return work::pid();
    });
    perish(!dies_inside);
    return receipt == work::pid() ? 0 : 1;
  }
};

struct calculator {
  std::vector<long> table = std::vector<long>(100'000);
  long add(long n) { return table[0] += n; }
  int catch_signals() const {
    std::signal(SIGUSR1, [](int) {});
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGUSR1);
    ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
    return work::pid();
  }
};

struct archivist {
  static inline long saves = 0;
  std::vector<long> table = std::vector<long>(100'000);

  template <class Archive> void serialize(Archive& archive) {
    ++saves;
    archive(table);
  }
  long add(long n) { return table[0] += n; }
  long saves_so_far() const { return saves; }
};

struct diary {
  std::string path;
  std::vector<long> pages = std::vector<long>(100'000);
  mutable std::ofstream file;

  diary() = default;
  explicit diary(std::string where) : path(std::move(where)) { after_restore(); }
  template <class Archive> void serialize(Archive& ar) { ar(path, pages); }
  void after_restore() { file.open(path, std::ios::app); }
  void write(char letter) { file << letter; }
  void flush() const {
    if (std::filesystem::exists(path))
      file.flush();
  }
};

struct handle_on_state {
  std::unique_ptr<shop> inner = std::make_unique<shop>();
  void pay(const tally& charges) const {
    charges.add();
    inner->mark(1);
  }
  std::size_t paid() const { return inner->marks.size(); }
};

struct meter {
  mutable long reads = 0;
};

struct with_mutable_field {
  std::vector<meter> meters = std::vector<meter>(100'000);
  void pay(const tally& charges) const {
    charges.add();
    ++meters.back().reads;
  }
  std::size_t paid() const { return static_cast<std::size_t>(meters.back().reads); }
};

class with_hidden_field {
public:
  template <class Archive> void serialize(Archive& ar) { ar(large_, paid_); }
  void pay(const tally& charges) const {
    charges.add();
    ++paid_;
  }
  std::size_t paid() const { return paid_; }

private:
  std::vector<long> large_ = std::vector<long>(100'000);
  mutable std::size_t paid_ = 0;
};

void die_first_time(const tally& deaths) {
  deaths.add();
  if (deaths.count() == 1)
    std::raise(SIGKILL);
}

std::uint64_t echo(std::uint64_t value) { return value; }

struct wanderer {
  actor<shop> other;
  long calls = 0;
  void wander(const tally& deaths) {
    ++calls;
    other.call<&shop::mark>(std::random_device{}()).get();
    die_first_time(deaths);
  }
  long count() const { return calls; }
};

struct runner {
  actor<runner> next{};
  long passes = 0;
  long last = 0;

  void link(const actor<runner>& to) { next = to; }
  /// Counts only a token that comes in its turn.
  void pass(long token, long end) {
    passes += token > std::exchange(last, token) ? 1 : 1'000'000;
    if (token < end)
      next.call<&runner::pass>(token + 1, end);
  }
  long count() const { return passes; }
  long feed(long calls, long poison, const tally& crashes) const {
    long failed = 0;
    for (long i = 0; i < calls; ++i) {
      try {
        next.call<&runner::take>(i == poison, crashes).get();
      } catch (const troupe::worker_crashed&) {
        ++failed;
      }
    }
    return failed;
  }
  void take(bool is_poison, const tally& crashes) {
    ++passes;
    if (is_poison) {
      crashes.add();
      std::abort();
    }
  }
};

} // namespace

BOOST_AUTO_TEST_SUITE(effects_test)

BOOST_FIXTURE_TEST_CASE(an_effect_that_was_acknowledged_does_not_happen_again, job) {
  const auto charges = new_tally();
  const auto orders = spawn<shop>(charges);
  for (int round = 1; round <= 3; ++round) {
    for (int i = 0; i < 20; ++i)
      orders.call<&shop::pay>().get(patience);
    BOOST_TEST(troupe::testing::kill(orders));
    BOOST_TEST(orders.call<&shop::read>().get(patience).size() == 20U * round);
    BOOST_TEST(charges.count() == 20 * round);
  }
}

BOOST_FIXTURE_TEST_CASE(the_state_comes_back_as_it_was_seen_whatever_made_it, job) {
  const auto check = [&]<auto Method>(const char* name) {
    const auto orders = spawn<shop>({.isolated = true}, new_tally());
    std::vector<std::uint64_t> seen;
    for (int i = 1; i <= 6; ++i) {
      seen.push_back(orders.template call<Method>().get(patience));
      if (i % 3 == 0)
        troupe::testing::kill(orders);
    }
    BOOST_TEST((orders.template call<&shop::read>().get(patience) == seen), name);
  };
  check.operator()<&shop::stamp>("clocks");
  check.operator()<&shop::spin>("many readings");
  check.operator()<&shop::draw>("a seeded generator");
  check.operator()<&shop::draw_by_time>("a generator seeded by the clock");
  check.operator()<&shop::roll>("rand");
  check.operator()<&shop::share_out>("a thread");
}

BOOST_AUTO_TEST_CASE(a_generator_counts_for_its_class_before_the_call_that_seeds_it_has_ended) {
  const folder files;
  const tally seeds{files / "seeds"};
  const tally gate{files / "gate"};
  const troupe::runtime job(alone(1));
  const auto first = spawn<shop>(seeds);
  const auto second = spawn<shop>(seeds);
  second.call<&shop::mark>(1).get(patience);
  first.call<&shop::draw_behind>(gate);
  BOOST_REQUIRE(eventually([&] { return seeds.count() == 1; }));
  const auto drawn = second.call<&shop::draw_behind>(gate).get(patience);
  BOOST_REQUIRE(seeds.count() == 1);
  BOOST_TEST(troupe::testing::kill(second));
  gate.add();
  BOOST_TEST(second.call<&shop::read>().get(patience).back() == drawn);
}

BOOST_FIXTURE_TEST_CASE(a_large_actors_pure_calls_are_logged_in_a_program_that_links_libpq, job) {
  constexpr long calls = 200;
  const auto keeper = spawn<archivist>({.isolated = true});
  for (long i = 0; i < calls; ++i)
    keeper.call<&archivist::add>(1).get(patience);
  const long saves = keeper.call<&archivist::saves_so_far>().get(patience);
  const bool is_watched = std::getenv("TROUPE_WATCH") == nullptr;
  BOOST_TEST((is_watched ? saves < calls / 2 : saves >= calls), saves << " saves");
}

BOOST_FIXTURE_TEST_CASE(signals_may_come_at_any_point_of_a_watched_call, job) {
  constexpr long calls = 20'000;
  const auto total = spawn<calculator>({.isolated = true});
  const int host = total.call<&calculator::catch_signals>().get(patience);
  const std::jthread storm([host](const std::stop_token& stop) {
    while (!stop.stop_requested())
      ::kill(host, SIGUSR1);
  });
  for (long i = 1; i < calls; ++i)
    total.call<&calculator::add>(1);
  BOOST_TEST(total.call<&calculator::add>(1).get(patience) == calls);
  BOOST_TEST(total.call<&calculator::catch_signals>().get(patience) == host);
}

BOOST_AUTO_TEST_CASE(a_program_with_its_own_copy_of_the_cxx_library_keeps_what_it_has_seen) {
  const auto ended = run({"test_static_library"});
  BOOST_TEST(ended.status == 0, ended.err);
}

BOOST_FIXTURE_TEST_CASE(a_const_method_that_changes_the_state_is_saved_too, job) {
  const auto check = [&]<class State>(const char* how) {
    const auto charges = new_tally();
    const auto orders = spawn<State>();
    for (int i = 0; i < 5; ++i)
      orders.template call<&State::pay>(charges).get(patience);
    troupe::testing::kill(orders);
    BOOST_TEST(orders.template call<&State::paid>().get(patience) == 5U, how);
    BOOST_TEST(charges.count() == 5, how);
  };
  check.operator()<handle_on_state>("through a pointer");
  check.operator()<with_mutable_field>("in a mutable field");
  check.operator()<with_hidden_field>("behind its own serialize");
}

BOOST_FIXTURE_TEST_CASE(what_a_const_method_has_flushed_is_not_written_again, job) {
  const folder files;
  const auto pages = spawn<diary>(files / "diary");
  for (const char letter : {'a', 'b'}) {
    pages.call<&diary::write>(letter);
    pages.call<&diary::flush>().get(patience);
    troupe::testing::kill(pages);
  }
  BOOST_TEST(read_file(files / "diary") == "ab");
}

BOOST_FIXTURE_TEST_CASE(once_and_the_id_are_refused_on_a_thread_of_a_tasks_own, job) {
  constexpr auto aside = [](bool asks_id) {
    std::async(std::launch::async, [=] {
      asks_id ? void(troupe::this_task::id()) : troupe::once([] {});
    }).get();
  };
  for (const bool asks_id : {false, true})
    BOOST_TEST(contains(error_in<troupe::task_failed>(submit<aside>(asks_id)), "on the thread of"));
}

BOOST_FIXTURE_TEST_CASE(a_deterministic_actor_is_replayed, job) {
  const auto charges = new_tally();
  const auto orders = spawn<shop>({.deterministic = true}, charges);
  for (int i = 0; i < 5; ++i)
    orders.call<&shop::pay>().get(patience);
  troupe::testing::kill(orders);
  BOOST_TEST(orders.call<&shop::read>().get(patience).size() == 5U);
  BOOST_TEST(charges.count() == 10);
}

BOOST_FIXTURE_TEST_CASE(once_gives_a_rerun_its_first_result_or_says_that_there_is_none, job) {
  const auto charges = new_tally();
  const auto orders = spawn<shop>(charges);
  BOOST_TEST(orders.call<&shop::pay_once>(new_tally(), false).get(patience) == 1);
  BOOST_TEST(
      contains(error_in<troupe::outcome_unknown>(orders.call<&shop::pay_once>(new_tally(), true)),
               "may or may not have happened"));
  BOOST_TEST(charges.count() == 2);
}

BOOST_FIXTURE_TEST_CASE(what_once_throws_is_thrown_again_in_a_rerun, job) {
  constexpr auto tries = [](const tally& runs, const tally& deaths) {
    std::string text;
    try {
      troupe::once([&] {
        runs.add();
        work::fail("declined");
      });
    } catch (const troupe::task_failed& problem) {
      text = problem.text();
    }
    die_first_time(deaths);
    return text;
  };
  const auto runs = new_tally();
  BOOST_TEST(submit<tries>(runs, new_tally()).get(patience) == "declined");
  BOOST_TEST(runs.count() == 1);
}

BOOST_FIXTURE_TEST_CASE(a_tasks_id_is_that_of_its_ref_in_every_attempt, job) {
  constexpr auto ids = [](const tally& deaths) {
    const auto first = troupe::once([] { return to_string(troupe::this_task::id()); });
    die_first_time(deaths);
    return first + to_string(troupe::this_task::id());
  };
  const auto task = submit<ids>(new_tally());
  BOOST_TEST(task.get(patience) == to_string(task.id()) + to_string(task.id()));
}

BOOST_FIXTURE_TEST_CASE(a_rerun_that_goes_another_way_stands_if_nobody_can_tell, job) {
  constexpr auto gamble = [](const tally& deaths) {
    const std::uint64_t sent = std::random_device{}();
    const auto back = submit<echo>({.cpus = 0}, sent).get();
    die_first_time(deaths);
    return back == sent;
  };
  BOOST_TEST(submit<gamble>(new_tally()).get(patience));
}

BOOST_FIXTURE_TEST_CASE(one_that_has_changed_an_actor_fails_and_its_own_actor_lives_on, job) {
  const auto orders = spawn<shop>({.isolated = true}, new_tally());
  const auto caller = spawn<wanderer>({.isolated = true}, orders);
  BOOST_TEST(contains(error_in<troupe::object_lost>(caller.call<&wanderer::wander>(new_tally())),
                      "cannot be undone"));
  BOOST_TEST(caller.call<&wanderer::count>().get(patience) == 0);
  BOOST_TEST(orders.call<&shop::read>().get(patience).size() == 1U);
}

BOOST_FIXTURE_TEST_CASE(a_token_goes_round_a_ring_once_however_its_workers_are_killed, job) {
  constexpr long hops = 30'000;
  std::vector<actor<runner>> ring(12);
  for (auto& each : ring)
    each = spawn<runner>();
  for (std::size_t i = 0; i < ring.size(); ++i)
    ring[i].call<&runner::link>(ring[(i + 1) % ring.size()]).get(patience);
  const auto total = [&] {
    long sum = 0;
    for (const auto& each : ring)
      sum += each.call<&runner::count>().get(patience);
    return sum;
  };
  ring[0].call<&runner::pass>(1, hops);
  for (const long mark : {hops / 4, hops / 2}) {
    BOOST_REQUIRE(eventually([&] { return total() >= mark; }));
    troupe::testing::kill(ring[0]);
  }
  BOOST_REQUIRE(eventually([&] { return total() >= hops; }));
  BOOST_TEST(total() == hops);
}

BOOST_FIXTURE_TEST_CASE(a_poison_call_from_within_the_worker_crashes_it_twice_and_fails_alone,
                        job) {
  std::vector<actor<runner>> all(8);
  for (auto& each : all)
    each = spawn<runner>();
  // With this many, some two share a worker.
  for (std::size_t i = 1; i < all.size(); ++i) {
    const auto crashes = new_tally();
    const auto callee = spawn<runner>();
    all[i].call<&runner::link>(callee);
    BOOST_TEST(all[i].call<&runner::feed>(20, 15, crashes).get(patience) == 1);
    BOOST_TEST(crashes.count() == 2);
    BOOST_TEST(callee.call<&runner::count>().get(patience) == 19);
  }
}

BOOST_AUTO_TEST_CASE(large_random_results_outlast_their_node) {
  constexpr auto paths = [] { return std::vector<std::uint64_t>(20'000, std::random_device{}()); };
  const folder files;
  cluster nodes({"cpus = 1", "cpus = 1"});
  const troupe::runtime job(nodes.options());
  const auto unread = work::settled(submit<paths>({.node = "b"}));
  const auto orders = spawn<shop>({.node = "b"}, tally{files / "charges"});
  const auto drawn = work::settled(orders.call<&shop::sample>());
  work::lose(nodes, {"b"});
  BOOST_TEST(unread.get(patience).size() == 20'000U);
  BOOST_TEST(drawn.get(patience).back() == orders.call<&shop::read>().get(patience).at(0));
}

BOOST_AUTO_TEST_CASE(an_actor_outlasts_an_input_that_rests_on_what_cannot_be_rebuilt) {
  struct adder {
    std::vector<long> large = std::vector<long>(1'000'000);
    long add(std::span<const long> all) { return large[0] += work::sum(all); }
  };
  constexpr auto copy = [](const std::vector<long>& all) { return all; };
  constexpr auto copy_of_child = [] {
    return submit<work::numbers>({.node = "b", .retries = 0}, 100'000).get();
  };
  cluster nodes({"cpus = 1", "cpus = 1"});
  const troupe::runtime job(nodes.options());
  const auto total = spawn<adder>({.node = "b", .checkpoint_every = 100});
  const auto root = submit<work::numbers>({.node = "b", .retries = 0}, 100'000);
  total.call<&adder::add>(submit<copy>({.node = "b"}, submit<copy>({.node = "b"}, root)))
      .get(patience);
  total.call<&adder::add>(submit<copy_of_child>({.node = "b"})).get(patience);
  work::lose(nodes, {"b"});
  BOOST_TEST(total.call<&adder::add>(std::vector{1L}).get(patience) ==
             2 * work::sum_to(100'000) + 1);
}

BOOST_AUTO_TEST_CASE(a_timed_get_does_not_wait_out_a_rebuild) {
  constexpr auto slow_again = [](const tally& gate) {
    if (troupe::this_task::node() == "a")
      gate.wait_for();
    return work::numbers(100'000);
  };
  const folder files;
  const tally gate{files / "gate"};
  cluster nodes({"cpus = 1", "cpus = 1"});
  const troupe::runtime job(nodes.options());
  const auto near = work::settled(submit<work::numbers>({.node = "a"}, 100'000));
  const auto lost = work::settled(submit<slow_again>({.node = "b"}, gate));
  work::lose(nodes, {"b"});
  BOOST_TEST(near.get(0s).size() == 100'000U);
  BOOST_CHECK_THROW(lost.get(100ms), troupe::timed_out);
  gate.add();
  BOOST_TEST(lost.get(patience).size() == 100'000U);
}

BOOST_AUTO_TEST_CASE(a_pull_that_fails_is_no_reading_of_a_random_result) {
  constexpr auto paths = [] { return std::vector<std::uint64_t>(20'000, std::random_device{}()); };
  cluster nodes({"cpus = 1", "cpus = 1"});
  const troupe::runtime job(nodes.options());
  const auto unread = work::settled(submit<paths>({.node = "b"}));
  nodes.node("b").signal(SIGSTOP);
  BOOST_TEST(unread.get().size() == 20'000U);
}

BOOST_AUTO_TEST_CASE(a_kill_seed_kills_workers_and_changes_no_answer) {
  constexpr auto slow_pid = [] {
    std::this_thread::sleep_for(5ms);
    return work::pid();
  };
  const troupe::runtime job({.cluster = "", .cpus = 2, .kill_seed = 1});
  const auto total = spawn<calculator>();
  std::set<int> workers;
  long calls = 0;
  BOOST_REQUIRE(eventually([&] {
    workers.insert(submit<slow_pid>().get(patience));
    BOOST_TEST(total.call<&calculator::add>(1).get(patience) == ++calls);
    return workers.size() > 5;
  }));
}

BOOST_AUTO_TEST_SUITE_END()

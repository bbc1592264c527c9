// Tasks, methods and the driver as coroutines.
#include <troupe/testing.hpp>

#include "core/limits.hpp"
#include "work.hpp"

BOOST_AUTO_TEST_SUITE(coroutines_test)

using namespace test;
using namespace troupe;
using work::counter;

namespace {

async<long> fib(int n) {
  if (n < 2)
    co_return n;
  const auto a = submit<fib>(n - 1);
  const auto b = submit<fib>(n - 2);
  co_return co_await a + co_await b;
}

async<long> descend(int depth) {
  if (depth == 0)
    co_return co_await put(0L);
  co_return 1 + co_await descend(depth - 1);
}

/// g++ 12 lays out the frame of this one in another way.
async<int> branch(bool taken) {
  if (co_await put(taken))
    co_return 1;
  co_return 2;
}

async<std::string> keep_arguments(const std::string& text, std::string_view viewed,
                                  const char* pointed, const double& converted) {
  co_await after(10ms);
  co_return text + std::string(viewed) + pointed + std::to_string(static_cast<int>(converted));
}

async<long> sum_later(std::span<const long> large) {
  co_await after(10ms);
  co_return work::sum(large);
}

async<std::string> move_then_wait(const std::string& place) {
  std::filesystem::current_path(place);
  co_await after(10ms);
  co_return std::filesystem::current_path();
}

async<long> with_options(std::string name) {
  co_await submit<work::square>({.name = name}, 2);
  co_await find_or_spawn<counter>({.name = name + " too"}).call<&counter::add>(1);
  co_return co_await submit<work::square>(
      {.name = "a name that is too long for a string's own room", .cpus = 0}, 3);
}

async<long> sum_squares(long count) {
  std::vector<ref<long>> parts;
  for (long i = 1; i <= count; ++i)
    parts.push_back(submit<work::square>(i));
  const auto all = co_await parts;
  co_return work::sum(all);
}

async<std::string> recover_from_error() {
  try {
    co_await submit<work::fail>("no such thing");
  } catch (const std::out_of_range& problem) {
    co_return problem.what();
  }
  co_return "";
}

async<long> add_then_wait(const actor<counter>& sum, const std::vector<ref<long>>& gate) {
  sum.tell<&counter::add>(1);
  co_return co_await gate.front();
}

struct on_exit {
  tally ends;
  ~on_exit() { ends.add(); }
};

async<> wait_for_ever(const tally& begins, const tally& ends) {
  const on_exit last{ends};
  begins.add();
  co_await after(1h);
}

async<> wait_far_down(int depth, const tally& begins, const tally& ends) {
  if (depth == 0) {
    co_await wait_for_ever(begins, ends);
    co_return;
  }
  const auto own = std::shared_ptr<void>(nullptr, [&](void*) {
    if (depth % 100'000 == 0)
      ends.add();
  });
  co_await wait_far_down(depth - 1, begins, ends);
}

async<int> wait_and_say_where(actor<counter> begun, std::vector<ref<long>> until) {
  co_await add_then_wait(begun, until);
  co_return work::pid();
}

async<long> count_threads(actor<counter> begun, std::vector<ref<std::vector<long>>> large) {
  begun.tell<&counter::add>(1);
  co_await large.front();
  co_return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
}

/// Gives how many were computing as it ended.
async<int> compute_later(actor<counter> begun, std::vector<ref<long>> until) {
  static std::atomic<int> computing = 0;
  co_await add_then_wait(begun, until);
  ++computing;
  std::this_thread::sleep_for(50ms);
  co_return computing--;
}

async<> open_gate(const std::vector<ref<long>>& trigger, const tally& begins, const tally& gate) {
  begins.add();
  co_await trigger.front();
  gate.add();
}

struct ledger {
  /// Makes the state so large that calls are replayed.
  std::string ballast;
  std::vector<long> entries{};

  async<long> enter(const ref<long>& amount) {
    entries.push_back(0);
    const long known = co_await amount;
    entries.back() = co_await submit<work::square>(known);
    co_return entries.back();
  }
  async<promise<long>> reply_later() const {
    const promise<long> reply;
    co_await after(1ms);
    reply.set_value(8);
    co_return reply;
  }
  async<> write_after(duration delay, const tally& effects) {
    co_await after(delay);
    effects.add();
    entries.push_back(1);
  }
  async<> knot() const { co_await self<ledger>().call<&ledger::read>(); }
  std::vector<long> read() const { return entries; }
};

async<> count_in_driver(actor<counter> sum, long& total) {
  for (int i = 0; i < 3; ++i)
    total = co_await sum.call<&counter::add>(1);
}

} // namespace

BOOST_FIXTURE_TEST_CASE(a_recursion_of_coroutines_survives_kills, job) {
  const auto result = submit<fib>(20);
  testing::kill(result);
  BOOST_TEST(result.get() == 6765);
}

BOOST_FIXTURE_TEST_CASE(coroutines_nest_to_any_depth, job) {
  BOOST_TEST(submit<descend>(200'000).get() == 200'000);
}

BOOST_FIXTURE_TEST_CASE(one_may_branch_on_what_it_awaits, job) {
  BOOST_TEST(submit<branch>(true).get() == 1);
  BOOST_TEST(submit<branch>(false).get() == 2);
}

BOOST_FIXTURE_TEST_CASE(arguments_and_options_last_as_long_as_they_must, job) {
  const std::string long_text(100, 'a');
  BOOST_TEST(submit<keep_arguments>(long_text, long_text, long_text.c_str(), put(4)).get() ==
             std::string(300, 'a') + '4');
  for (const long count : {3, 100'000}) {
    const auto all = work::numbers(static_cast<std::size_t>(count));
    BOOST_TEST(submit<sum_later>(all).get() == work::sum_to(count));
    BOOST_TEST(submit<sum_later>(put(all)).get() == work::sum_to(count));
  }
  BOOST_TEST(submit<with_options>("short").get() == 9);
  BOOST_TEST(submit<with_options>(long_text).get() == 9);
}

BOOST_FIXTURE_TEST_CASE(each_keeps_its_own_directory, job) {
  const auto first = submit<move_then_wait>("/usr");
  const auto second = submit<move_then_wait>("/etc");
  BOOST_TEST(first.get() == "/usr");
  BOOST_TEST(second.get() == "/etc");
}

BOOST_FIXTURE_TEST_CASE(they_await_many_refs_and_catch_their_errors, job) {
  BOOST_TEST(submit<sum_squares>(10).get() == 385);
  BOOST_TEST(submit<sum_squares>({.retries = 0}, 10).get() == 385);
  BOOST_TEST(submit<[] { return submit<sum_squares>(10).get(); }>().get() == 385);
  BOOST_TEST(contains(submit<recover_from_error>().get(), "no such thing"));
}

BOOST_AUTO_TEST_CASE(more_wait_at_once_than_tasks_may_block) {
  const runtime own(alone(2));
  constexpr long count = limits::blocked_tasks * 3 / 2;
  const promise<long> gate;
  const auto sum = spawn<counter>({.isolated = true});
  std::vector<ref<long>> all(count);
  std::ranges::generate(all, [&] { return submit<add_then_wait>(sum, std::vector{gate.ref()}); });
  BOOST_REQUIRE(eventually([&] { return sum.call<&counter::value>().get() == count; }));
  BOOST_TEST(testing::kill(all.back()));
  gate.set_value(2);
  BOOST_TEST(work::sum(get(all)) == 2 * count);
  BOOST_TEST(sum.call<&counter::value>().get() == count);
}

BOOST_FIXTURE_TEST_CASE(a_cancelled_one_unwinds, job) {
  const auto begins = new_tally();
  const auto ends = new_tally();
  const auto doomed = submit<wait_for_ever>(begins, ends);
  begins.wait_for();
  BOOST_TEST(cancel(doomed));
  BOOST_TEST(eventually([&] { return ends.count() == 1; }));
}

BOOST_AUTO_TEST_CASE(one_that_waits_at_the_jobs_end_is_unwound) {
  const folder files;
  const tally begins{files / "begins"};
  const tally ends{files / "ends"};
  {
    const runtime own(alone(1));
    submit<wait_far_down>(200'000, begins, ends);
    begins.wait_for();
  }
  BOOST_TEST(ends.count() == 3U);
}

BOOST_AUTO_TEST_CASE(they_are_spread_over_a_worker_for_each_cpu) {
  const runtime own(alone(2));
  const promise<long> gate;
  const auto sum = spawn<counter>({.isolated = true});
  std::vector<ref<int>> all;
  for (long count = 1; count <= 8; ++count) {
    all.push_back(submit<wait_and_say_where>(sum, std::vector{gate.ref()}));
    BOOST_REQUIRE(eventually([&] { return sum.call<&counter::value>().get() == count; }));
  }
  gate.set_value(0);
  const auto places = get(all);
  BOOST_TEST(std::set(places.begin(), places.end()).size() >= 2U);
}

BOOST_AUTO_TEST_CASE(many_deaths_do_not_give_each_a_process) {
  const runtime own(alone(1));
  const promise<long> gate;
  const auto sum = spawn<counter>({.isolated = true});
  std::vector<ref<int>> all(100);
  std::ranges::generate(all,
                        [&] { return submit<wait_and_say_where>(sum, std::vector{gate.ref()}); });
  BOOST_REQUIRE(eventually([&] { return sum.call<&counter::value>().get() == 100; }));
  for (int deaths = 0; deaths < 8; ++deaths)
    for (const auto& each : {all.front(), all[50], all.back()})
      testing::kill(each);
  gate.set_value(0);
  const auto places = get(all);
  BOOST_TEST(std::set(places.begin(), places.end()).size() < 50U);
}

BOOST_AUTO_TEST_CASE(they_take_no_thread_while_a_value_is_copied_to_their_node) {
  cluster two({"cpus = 1", "cpus = 1"});
  const runtime own(two.options());
  const auto sum = spawn<counter>({.node = "a"});
  const promise<std::size_t> size;
  const std::vector large{submit<work::numbers>({.node = "a"}, size.ref())};
  std::vector<ref<long>> all(500);
  std::ranges::generate(all, [&] { return submit<count_threads>({.node = "b"}, sum, large); });
  BOOST_REQUIRE(eventually([&] { return sum.call<&counter::value>().get() == 500; }));
  size.set_value(1'000'000U);
  BOOST_TEST(std::ranges::max(get(all)) < 30);
}

BOOST_AUTO_TEST_CASE(those_of_one_worker_go_on_in_cpus_that_have_come_free) {
  const runtime own(alone(2));
  const folder files;
  const tally started{files / "started"};
  const tally released{files / "released"};
  const auto sum = spawn<counter>({.isolated = true});
  const std::vector holder{submit<work::hold>(started, released)};
  started.wait_for();
  std::vector<ref<int>> all(20);
  std::ranges::generate(all, [&] { return submit<compute_later>(sum, holder); });
  BOOST_REQUIRE(eventually([&] { return sum.call<&counter::value>().get() == 20; }));
  released.add();
  BOOST_TEST(std::ranges::max(get(all)) >= 2);
}

BOOST_FIXTURE_TEST_CASE(what_a_method_does_on_another_thread_is_not_replayed, job) {
  const auto own = spawn<ledger>(std::string(200'000, 'x'));
  const auto effects = new_tally();
  // Idle threads end after 5 s.
  own.call<&ledger::write_after>(5500ms, effects).get();
  testing::kill(own);
  own.call<&ledger::read>().get();
  BOOST_TEST(effects.count() == 1U);
}

BOOST_AUTO_TEST_CASE(a_long_task_does_not_keep_one_from_going_on) {
  const runtime own(alone(1));
  const folder files;
  const tally begins{files / "begins"};
  const tally gate{files / "gate"};
  const promise<long> trigger;
  const auto opener = submit<open_gate>(std::vector{trigger.ref()}, begins, gate);
  begins.wait_for();
  const auto holder = submit<work::hold>(begins, gate);
  begins.wait_for(2);
  trigger.set_value(1);
  BOOST_TEST(holder.get(patience) == 7);
}

BOOST_FIXTURE_TEST_CASE(methods_stay_one_at_a_time_and_count_once, job) {
  for (const std::size_t ballast : {0U, 200'000U}) {
    const auto own = spawn<ledger>(std::string(ballast, 'x'));
    const promise<long> amount;
    own.call<&ledger::enter>(put(1L)).get();
    const auto waiting = own.call<&ledger::enter>(amount.ref());
    own.tell<&ledger::enter>(put(3L));
    const auto all = own.call<&ledger::read>();
    BOOST_TEST(testing::kill(waiting));
    amount.set_value(2);
    BOOST_TEST(all.get(patience) == (std::vector<long>{1, 4, 9}));
    testing::kill(own);
    BOOST_TEST(own.call<&ledger::read>().get() == all.get());
    BOOST_TEST(own.call<&ledger::reply_later>().get() == 8);
  }
}

BOOST_FIXTURE_TEST_CASE(a_method_that_awaits_its_own_actor_is_in_a_deadlock, job) {
  const auto own = spawn<ledger>("");
  BOOST_TEST(contains(error_in<deadlock>(own.call<&ledger::knot>()), "ledger::read"));
  BOOST_TEST(own.call<&ledger::read>().get().empty());
}

BOOST_FIXTURE_TEST_CASE(the_driver_runs_them_on_its_own_thread_or_loop, job) {
  auto direct = sum_squares(3);
  BOOST_TEST(direct.get() == 14);
  BOOST_TEST(contains(message_of<error>([&] { direct.get(); }), "has been used"));

  std::mutex mutex;
  std::vector<std::function<void()>> posted;
  long total = 0;
  count_in_driver(spawn<counter>(), total).start([&](std::function<void()> part) {
    const std::lock_guard lock(mutex);
    posted.push_back(std::move(part));
  });
  BOOST_TEST(total == 0);
  BOOST_TEST(eventually([&] {
    std::unique_lock lock(mutex);
    const auto parts = std::exchange(posted, {});
    lock.unlock();
    for (const auto& each : parts)
      each();
    return total == 3;
  }));
}

BOOST_AUTO_TEST_SUITE_END()

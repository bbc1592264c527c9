#include <troupe/gang.hpp>

#include <future>
#include <numeric>
#include <random>

#include "support/test_cluster.hpp"

using namespace test;
using namespace troupe;

namespace {

gang_options of(int ranks) {
  return {.ranks = ranks, .map_by = map_by::node, .oversubscribe = true};
}

void require(bool holds, const char* what) {
  if (!holds)
    throw std::logic_error(what);
}

int use_every_collective(gang& ranks) {
  const int size = ranks.size();
  const auto own = std::to_string(ranks.rank());
  std::vector<std::string> all(static_cast<std::size_t>(size));
  std::generate(all.begin(), all.end(), [next = 0]() mutable { return std::to_string(next++); });
  require(ranks.peers().at(ranks.rank()).node == this_task::node(), "peers");
  require(ranks.all_gather(own) == all, "all_gather");
  require(ranks.all_reduce(own, std::plus()) ==
              std::accumulate(all.begin(), all.end(), std::string()),
          "order");
  require(ranks.all_reduce(std::vector{1, -ranks.rank()}, std::ranges::min) ==
              std::vector{1, 1 - size},
          "elements");
  for (int root = 0; root < size; ++root)
    require(ranks.broadcast(own, root) == all.at(root), "broadcast");
  return ranks.rank();
}

/// Of a length that no number of ranks divides, and by a rule for which their order matters.
bool reduce_large(gang& ranks, std::size_t length) {
  // Each is a map x -> ax + b on 16 bits, and this applies one after the other.
  const auto compose = [](std::uint32_t first, std::uint32_t then) {
    return (((first >> 16) * (then >> 16)) << 16) | (((then >> 16) * first + then) & 0xffff);
  };
  const auto maps_of = [&](int rank) {
    std::vector<std::uint32_t> maps(length);
    std::ranges::generate(maps, [random = std::mt19937(rank)]() mutable {
      return static_cast<std::uint32_t>(random()) | 0x10000;
    });
    return maps;
  };
  auto expected = maps_of(0);
  for (int rank = 1; rank < ranks.size(); ++rank)
    std::ranges::transform(expected, maps_of(rank), expected.begin(), compose);
  return ranks.all_reduce(maps_of(ranks.rank()), compose) == expected;
}

/// All send at once, far more than a socket holds.
bool pass_round(gang& ranks, const std::vector<char>& bulk) {
  ranks.send((ranks.rank() + 1) % ranks.size(), bulk);
  ranks.send((ranks.rank() + 1) % ranks.size(), ranks.rank());
  ranks.barrier();
  const int before = (ranks.rank() + ranks.size() - 1) % ranks.size();
  return ranks.receive<std::vector<char>>(before) == bulk && ranks.receive<int>(before) == before;
}

struct progress {
  int step = 0;
  std::vector<int> generations;
  std::vector<char> ballast = std::vector<char>(200'000);
};

/// Rank 1 dies in each generation before `lives_in`, after so many steps.
std::vector<int> count_to_six(gang& ranks, int lives_in, int steps_before_death) {
  auto own = ranks.restore<progress>().value_or(progress{});
  try {
    for (int steps = 0; own.step < 6; ++steps) {
      if (ranks.rank() == 1 && ranks.generation() < lives_in && steps == steps_before_death)
        ::raise(SIGKILL);
      ++own.step;
      own.generations.push_back(ranks.generation());
      ranks.save(own);
    }
  } catch (const rank_failed& problem) {
    log_event("told", problem.what());
    throw;
  }
  return own.generations;
}

template <auto Function> std::string failure_of(int ranks, auto... arguments) {
  return message_of<rank_failed>([&] { run_gang<Function>(of(ranks), arguments...); });
}

/// The first generation waits to be killed.
std::string outlive_a_node(gang& ranks) {
  const auto saved = ranks.restore<std::string>();
  if (saved)
    return *saved + this_task::node();
  ranks.save(std::string(100'000, ' ') + this_task::node());
  log_event("saved", "");
  for (;;)
    ranks.barrier();
}

} // namespace

BOOST_AUTO_TEST_SUITE(gangs_test)

BOOST_FIXTURE_TEST_CASE(collectives_work_at_every_size, job) {
  for (const int size : {1, 2, 3, 5, 8, 11}) {
    std::vector<int> ranks(static_cast<std::size_t>(size));
    std::iota(ranks.begin(), ranks.end(), 0);
    BOOST_TEST(run_gang<use_every_collective>(of(size)) == ranks);
  }
}

BOOST_FIXTURE_TEST_CASE(vectors_of_any_length_are_combined_in_the_order_of_the_ranks, job) {
  for (const int size : {1, 2, 3, 6, 7})
    for (const std::size_t length : {11, 8209, 200'003})
      BOOST_TEST(run_gang<reduce_large>(of(size), length) == std::vector(size, true));
}

BOOST_FIXTURE_TEST_CASE(no_rank_leaves_a_barrier_before_the_last_has_come, job) {
  const auto meet = [](gang& ranks, const tally& arrivals) {
    std::this_thread::sleep_for(ranks.rank() * 40ms);
    arrivals.add();
    ranks.barrier();
    return arrivals.count();
  };
  BOOST_TEST(run_gang<meet>(of(5), new_tally()) == std::vector<std::size_t>(5, 5));
}

BOOST_FIXTURE_TEST_CASE(large_messages_cross_and_keep_their_order, job) {
  std::vector<char> bulk(20'000'000);
  std::iota(bulk.begin(), bulk.end(), 0);
  for (const int size : {1, 4})
    BOOST_TEST((run_gang<pass_round>(of(size), put(bulk)) == std::vector(size, true)));
}

BOOST_FIXTURE_TEST_CASE(a_large_reduction_passes_messages_that_have_filled_both_links, job) {
  const auto both = [](gang& ranks) {
    const int other = 1 - ranks.rank();
    ranks.send(other, std::vector<char>(64 << 20));
    const auto sum = ranks.all_reduce(std::vector<int>(4 << 20, 1), std::plus());
    return ranks.receive<std::vector<char>>(other).size() == 64 << 20 && sum.back() == 2;
  };
  BOOST_TEST(run_gang<both>(of(2)) == std::vector(2, true));
}

BOOST_FIXTURE_TEST_CASE(a_rank_may_submit_and_a_task_may_run_a_gang, job) {
  static constexpr auto square_sum = [](gang& ranks) {
    return ranks.all_reduce(submit<[](int x) { return x * x; }>(ranks.rank()).get(), std::plus());
  };
  const auto outer = [](const tally& runs) {
    auto sums = run_gang<square_sum>(of(4));
    runs.add();
    if (runs.count() == 1)
      ::raise(SIGKILL);
    return sums;
  };
  BOOST_TEST(submit<outer>(new_tally()).get(patience) == std::vector(4, 14));
}

BOOST_FIXTURE_TEST_CASE(the_others_are_told_who_died_and_all_go_on_from_the_last_save, job) {
  const std::vector expected{0, 0, 1, 1, 2, 2};
  auto options = of(3);
  options.max_restarts = 1;
  options.grace = patience;
  BOOST_TEST((run_gang<count_to_six>(options, 2, 2) == std::vector(3, expected)));
  BOOST_TEST(events("told").size() == 4U);
  for (const auto& each : events("told"))
    BOOST_TEST(contains(each.value, "rank 1 was killed by SIGKILL on node"));
}

BOOST_FIXTURE_TEST_CASE(a_gang_that_saves_nothing_runs_out_of_restarts, job) {
  const auto problem = thrown<rank_failed>([] { run_gang<count_to_six>(of(3), 100, 0); });
  BOOST_TEST(problem.rank() == 1);
  BOOST_TEST(contains(problem.what(), "in gang count_to_six, rank 1 was killed by SIGKILL"));
  BOOST_TEST(contains(problem.what(), "no restarts left (max_restarts = 3)"));
  BOOST_TEST(allocate({}).size() >= 2);
}

BOOST_FIXTURE_TEST_CASE(an_exception_ends_even_ranks_that_never_look, job) {
  static constexpr auto throws_at_first = [](gang& ranks) {
    if (ranks.generation() == 0 && ranks.rank() == 2)
      throw std::range_error("too far");
    while (ranks.generation() == 0)
      std::this_thread::sleep_for(10ms);
    return ranks.generation();
  };
  const auto message = failure_of<throws_at_first>(3);
  BOOST_TEST(contains(message, "rank 2 threw std::range_error on node"));
  BOOST_TEST(contains(message, "too far"));
  auto options = of(3);
  options.retry_exceptions = true;
  BOOST_TEST(run_gang<throws_at_first>(options) == std::vector(3, 1));
}

BOOST_FIXTURE_TEST_CASE(calls_that_do_not_match_are_errors_and_not_hangs, job) {
  const auto other_call = [](gang& g) { g.rank() == 0 ? g.barrier() : void(g.all_gather(1)); };
  BOOST_TEST(
      contains(failure_of<other_call>(2), "rank 0 is in barrier, but rank 1 is in all_gather"));
  const auto other_type = [](gang& g) {
    g.rank() == 0 ? g.send(1, 1.5) : void(g.receive<long>(0));
  };
  BOOST_TEST(contains(failure_of<other_type>(2), "expects another type"));
  const auto one_short = [](gang& g) { g.rank() == 0 ? g.barrier() : void(); };
  BOOST_TEST(contains(failure_of<one_short>(2), "rank 1, which has returned"));
  const auto unheard = [](gang& g) {
    for (int each = 0; g.rank() == 0 && each < 400; ++each, std::this_thread::sleep_for(100ms))
      g.send(1, each);
    std::this_thread::sleep_for(300ms);
  };
  BOOST_TEST(contains(failure_of<unheard>(2), "has returned"));
  const auto uneven = [](gang& g, int first, int second) {
    g.all_reduce(std::vector<int>(g.rank() == 0 ? first : second), std::plus());
  };
  for (const auto& [first, second] : {std::pair{0, 1}, {10, 50'000}, {50'001, 50'000}})
    BOOST_TEST(contains(failure_of<uneven>(2, first, second), "vectors of one length"));
  BOOST_TEST(contains(failure_of<[](gang& g) { g.send(2, 1); }>(2), "ranks are 0 to 1"));
  BOOST_TEST(contains(failure_of<[](gang& g) { g.receive<int>(0); }>(1), "from itself"));
  BOOST_TEST(
      contains(failure_of<[](gang& g) { g.all_gather(put(1)); }>(1), "cannot be sent between"));
}

BOOST_AUTO_TEST_CASE(each_rank_has_gpus_of_its_own) {
  const runtime job({.cluster = "", .cpus = 4, .gpus = 4});
  auto ids = run_gang<[](gang& g) { return g.barrier(), g.gpu_ids(); }>({.gpus = 2});
  std::sort(ids.begin(), ids.end());
  BOOST_TEST((ids == std::vector<std::vector<int>>{{0, 1}, {2, 3}}));
  BOOST_TEST(contains(message_of<unschedulable>([] { run_gang<count_to_six>({.ranks = 5}, 0, 0); }),
                      "gang count_to_six needs 5 slots, and finds 4"));
}

BOOST_AUTO_TEST_CASE(a_gang_moves_off_a_node_that_is_killed_or_stopped) {
  for (const int signal : {SIGKILL, SIGSTOP}) {
    cluster nodes({"cpus = 1", "cpus = 1", "cpus = 1"});
    const runtime job(nodes.options());
    auto results =
        std::async(std::launch::async, [] { return run_gang<outlive_a_node>({.ranks = 2}); });
    BOOST_REQUIRE(eventually([] { return events("saved").size() == 2; }));
    nodes.node("b").signal(signal);
    const auto places = results.get();
    BOOST_TEST(places.at(0).substr(100'000) == "ac");
    BOOST_TEST(places.at(1).substr(100'000) == "ba");
  }
}

BOOST_AUTO_TEST_CASE(jacobi_matches_a_serial_run_after_a_node_is_killed) {
  cluster nodes;
  process solver({"jacobi", "64", "20000", "4"}, nodes.environment());
  BOOST_REQUIRE(eventually([&] { return solver.err().find("saved step") != std::string::npos; }));
  nodes.kill("b");
  const auto done = solver.wait();
  BOOST_TEST(done.status == 0, done.err);
  BOOST_TEST(contains(done.out, "as in a serial run"));
  BOOST_TEST(contains(done.err, "rank 1 was lost with node b; restart 1 of 3"));
  BOOST_TEST(contains(done.err, "generation 1 has 4 ranks"));
  BOOST_TEST(done.err.rfind("starts at step 0") == done.err.find("starts at step 0"));
}

BOOST_AUTO_TEST_SUITE_END()

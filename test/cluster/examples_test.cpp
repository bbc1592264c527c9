// The examples give the published answers, alone and on three nodes.
#include <cmath>

#include "support/test_cluster.hpp"

using namespace test;

namespace {

/// Runs an example in both settings, and passes what it printed to `check`.
template <class Check> void everywhere(const std::vector<std::string>& words, Check check) {
  const auto single = run(words);
  BOOST_TEST(single.status == 0, single.err);
  check(single.out);
  const cluster nodes;
  const auto spread = run(words, nodes.environment());
  BOOST_TEST(spread.status == 0, spread.err);
  check(spread.out);
  for (const std::string name : {"a", "b", "c"}) {
    BOOST_TEST(contains(spread.err, "node " + name + " ran"));
    BOOST_TEST(nodes.status(name)["finished"] > 0);
  }
}

void check_ep(const char* size, double sum_x, double sum_y, long accepted) {
  everywhere({"ep", size}, [&](const std::string& out) {
    std::string label;
    double x = 0;
    double y = 0;
    long count = 0;
    std::istringstream(out) >> label >> x >> label >> y >> label >> count;
    BOOST_TEST(std::abs(x / sum_x - 1) < 1e-8);
    BOOST_TEST(std::abs(y / sum_y - 1) < 1e-8);
    BOOST_TEST(count == accepted);
  });
}

} // namespace

BOOST_AUTO_TEST_SUITE(examples_test)

// The verification values of the NAS Parallel Benchmarks.
BOOST_AUTO_TEST_CASE(ep_class_s) {
  check_ep("S", -3.247834652034740e3, -6.958407078382297e3, 13'176'389);
}
BOOST_AUTO_TEST_CASE(ep_class_a) {
  check_ep("A", -4.295875165629892e3, -1.580732573678431e4, 210'832'767);
}

// The sample trees of the Unbalanced Tree Search benchmark.
BOOST_AUTO_TEST_CASE(uts_t1) {
  everywhere({"uts", "T1"}, [](const auto& out) {
    BOOST_TEST(out == "nodes 4130071\ndepth 10\nleaves 3305118\n");
  });
}

BOOST_AUTO_TEST_CASE(uts_t3) {
  everywhere({"uts", "T3"}, [](const auto& out) {
    BOOST_TEST(out == "nodes 4112897\ndepth 1572\nleaves 3599034\n");
  });
}

BOOST_AUTO_TEST_CASE(wordcount_equals_the_shells) {
  const auto shell = run({"/bin/sh", "-c",
                          "find /usr/include -type f -exec awk 1 {} + | tr -s '[:space:]' '\\n' | "
                          "grep -av '^$' | sort | uniq -c"},
                         {{"LC_ALL", "C"}});
  BOOST_REQUIRE_GT(shell.out.size(), 1'000'000);
  everywhere({"wordcount", "/usr/include"},
             [&](const auto& out) { BOOST_TEST((out == shell.out)); });
}

BOOST_AUTO_TEST_CASE(bank_balances) {
  everywhere({"bank", "2050"}, [](const auto& out) {
    BOOST_TEST(contains(out, "total 12000000\nacknowledged 2050\ndebits 2050\ncredits 2050\n"));
  });
}

BOOST_AUTO_TEST_CASE(the_ring_and_skynet_give_their_sums_with_and_without_kills) {
  for (const auto& settings : {variables{}, variables{{"TROUPE_KILL_SEED", "1"}}}) {
    const auto ring = run({"ring", "100", "200000"}, settings);
    BOOST_TEST(ring.out == "visits 200000\n", ring.err);
    const auto skynet = run({"skynet", "4"}, settings);
    BOOST_TEST(skynet.out == "sum 49995000\n", skynet.err);
  }
}

BOOST_AUTO_TEST_CASE(cholesky_gives_the_log_determinant) {
  const cluster nodes;
  for (const auto& settings : {variables{}, nodes.environment()}) {
    const auto ran = run({"cholesky", "4096", "256"}, settings);
    std::string label;
    double found = 0;
    std::istringstream(ran.out) >> label >> found;
    BOOST_TEST(std::abs(found - 12465.0853223124) < 1e-8, ran.out << ran.err);
  }
  for (const std::string name : {"a", "b", "c"})
    BOOST_TEST(nodes.status(name)["finished"] > 0);
}

BOOST_AUTO_TEST_CASE(the_demo_kills_a_worker_a_node_and_the_driver_and_the_bank_still_balances) {
  const auto demo = run({SOURCES "/apps/examples/kill_demo.sh", PROGRAMS});
  BOOST_TEST(demo.status == 0, demo.err);
  for (const auto* part : {"a worker of node b", "node c is lost", "job demo resumes",
                           "every transfer appears exactly once"})
    BOOST_TEST(contains(demo.out, part));
}

BOOST_AUTO_TEST_CASE(the_chat_room_calls_back_its_speaker) {
  const auto ran = run({"chat"});
  BOOST_TEST(ran.status == 0, ran.err);
  BOOST_TEST(ran.out == "ada: hello\nbob: goodbye\nbob: (has left)\nada: alone at last\n");
}

BOOST_AUTO_TEST_CASE(every_philosopher_eats) {
  const cluster nodes;
  for (const auto& ran : {run({"philosophers"}), run({"philosophers"}, nodes.environment())}) {
    BOOST_TEST(ran.status == 0, ran.err);
    for (const char* seat : {"0", "1", "2", "3", "4"})
      BOOST_TEST(contains(ran.out, std::string("philosopher ") + seat + " ate 20 meals"));
  }
}

BOOST_AUTO_TEST_CASE(an_asio_loop_gets_results_and_spdlog_the_log) {
  const auto ran = run({"asio_loop"});
  BOOST_TEST(ran.status == 0, ran.err);
  for (const char* part :
       {"by a callback: 9", "by a coroutine: 81", "from troupe: asio_loop: the loop starts"})
    BOOST_TEST(contains(ran.out, part));
}

BOOST_AUTO_TEST_SUITE_END()

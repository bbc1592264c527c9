// The examples give their usual answers while workers and nodes are killed at random.
#include <random>

#include "support/test_cluster.hpp"

using namespace test;

namespace {

/// Every round kills a worker, and every fourth round kills two nodes at once and starts them
/// again.
void check_under_fire(const std::vector<std::string>& words) {
  constexpr int rounds = 12;
  cluster nodes;
  const auto calm = run(words, nodes.environment());
  BOOST_REQUIRE_MESSAGE(calm.status == 0, calm.err);
  std::mt19937 random(1);
  // A fast machine may finish a run before much has been killed.
  for (int round = 0; round < rounds;) {
    process program(words, nodes.environment());
    const auto running = [&] { return is_alive(program.pid()); };
    while (running() && round < rounds) {
      std::this_thread::sleep_for(20ms + 1ms * (random() % 150));
      // On a slow machine one task meets many kills, and a fourth rightly fails it. The log may be
      // one kill behind, so the remaining rounds go to the next run.
      if (program.err().find("retry 2 of 3") != std::string::npos)
        break;
      std::vector<std::string> names{"a", "b", "c"};
      std::shuffle(names.begin(), names.end(), random);
      const auto workers = children_of(nodes.node(names[0]).pid());
      if (workers.empty())
        continue;
      ::kill(workers[random() % workers.size()], SIGKILL);
      if (++round % 4 != 2)
        continue;
      nodes.kill(names[0]);
      nodes.kill(names[1]);
      // The head first, as the others join through it.
      nodes.start(std::min(names[0], names[1]));
      nodes.start(std::max(names[0], names[1]));
    }
    const auto shaken = program.wait();
    BOOST_REQUIRE_MESSAGE(shaken.status == 0, shaken.err);
    BOOST_TEST((shaken.out == calm.out));
  }
}

} // namespace

BOOST_AUTO_TEST_SUITE(chaos_test)

BOOST_AUTO_TEST_CASE(ep) { check_under_fire({"ep", "A"}); }
BOOST_AUTO_TEST_CASE(uts) { check_under_fire({"uts", "T3"}); }
BOOST_AUTO_TEST_CASE(wordcount) { check_under_fire({"wordcount", "/usr/include"}); }
BOOST_AUTO_TEST_CASE(bank) { check_under_fire({"bank", "5000"}); }
BOOST_AUTO_TEST_CASE(ring) { check_under_fire({"ring", "100", "10000"}); }
BOOST_AUTO_TEST_CASE(skynet) { check_under_fire({"skynet", "4"}); }
BOOST_AUTO_TEST_CASE(cholesky) { check_under_fire({"cholesky", "2048", "128"}); }

BOOST_AUTO_TEST_SUITE_END()

// release_1.tar.gz is the folder of a head of the first release, without its programs. That was
// killed after `test_wallet_1 open` for "wallet" and "other", which leaves ten logged calls each,
// `test_reader publish`, `troupe kv put run/7 precious` and `hello`.
#include <troupe/data.hpp>

#include "support/test_cluster.hpp"

using namespace test;

namespace {

struct of_release_1 {
  cluster nodes{{"cpus = 1"}};

  of_release_1() {
    nodes.kill("a");
    std::filesystem::remove_all(nodes.state("head"));
    const std::string archive = SOURCES "/test/cluster/release_1.tar.gz";
    BOOST_REQUIRE(run({"/bin/tar", "-xf", archive, "-C", nodes.state("")}).status == 0);
  }

  void check_wallet(const std::string& name) const {
    BOOST_TEST(contains(nodes.troupe({"upgrade", name, PROGRAMS "/test_wallet_2"}).err,
                        "upgrade it first"));
    BOOST_TEST(contains(nodes.troupe({"upgrade", name, PROGRAMS "/test_wallet_1"}).out,
                        "finished calls again"));
    BOOST_TEST(run({"test_wallet_1", "show", name}, nodes.environment()).out == "100 5000");
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(migration_test, of_release_1)

BOOST_AUTO_TEST_CASE(actors_keys_datasets_and_histories_open_whole) {
  nodes.start("a");
  check_wallet("wallet");
  BOOST_TEST(nodes.troupe({"kv", "get", "run/7"}).out == "precious\n");
  BOOST_TEST(contains(nodes.troupe({"explain", "--job", "hello"}).out, "202 of 202"));
  BOOST_TEST(
      nodes.troupe({"upgrade", "data crew of dataset words", PROGRAMS "/test_reader"}).status == 0);
  nodes.kill("a");
  nodes.start("a");
  check_wallet("other");
  const troupe::runtime job(nodes.options());
  std::multiset<std::string> words;
  for (const auto& each : troupe::data::read(troupe::data::published<std::string>("words")))
    words.insert(each);
  BOOST_TEST((words == std::multiset<std::string>{"number 0", "number 1", "number 2"}));
}

BOOST_AUTO_TEST_CASE(a_backup_leaves_the_state_in_its_format_and_is_migrated_once_restored) {
  const folder files;
  const auto version_in = [](const std::string& file) {
    // SQLite's header has the `user_version` there.
    return std::ifstream(file).seekg(63).get();
  };
  BOOST_TEST(nodes.troupe({"backup", files / "backup"}).status == 0);
  BOOST_TEST(version_in(nodes.state("head/state.db")) == 1);
  BOOST_TEST(nodes.troupe({"restore", files / "backup"}).status == 0);
  nodes.start("a");
  check_wallet("wallet");
}

BOOST_AUTO_TEST_CASE(a_head_that_is_killed_at_any_moment_of_its_first_start_loses_nothing) {
  for (auto delay = 0us; delay < 60ms; delay += 1500us) {
    const process head({"troupe", "node", "--name", "a"}, nodes.environment());
    std::this_thread::sleep_for(delay);
  }
  nodes.start("a");
  check_wallet("wallet");
}

BOOST_AUTO_TEST_SUITE_END()

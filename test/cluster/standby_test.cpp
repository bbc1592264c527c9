// A head that fails over.
#include <troupe/data.hpp>

#include "cluster/ledger.hpp"
#include "cluster/resumed.hpp"
#include "storage/postgres_connection.hpp"
#include "support/postgres.hpp"
#include "support/relay.hpp"

using namespace test;
using namespace bookkeeping;

namespace {

struct with_standby : resumed_program {
  postgres server;
  cluster nodes{{"cpus = 1", "cpus = 1", "cpus = 1"},
                "standby = [\"b\"]\ndatabase = \"" + server.url() + "\"\n"};

  void await_head(const std::string& name) const {
    BOOST_REQUIRE(eventually([&] { return nodes.status(name).value("head", false); }));
  }
  void await_standby(const std::string& name) const {
    BOOST_REQUIRE(eventually([&] {
      const auto seen = nodes.status(name);
      return seen.value("joined", false) && !seen.value("head", true);
    }));
  }
  std::string value() const { return nodes.troupe({"kv", "get", "key"}).out; }
  void put(const std::string& text) const {
    BOOST_TEST(nodes.troupe({"kv", "put", "--replace", "key", text}).status == 0);
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(standby_test, with_standby)

BOOST_AUTO_TEST_CASE(everything_carries_on_when_the_head_is_lost_with_its_disk) {
  const troupe::runtime job(nodes.options());
  BOOST_TEST(credit("ada", 1) == 101);
  put("precious");
  submit_to(nodes);
  std::int64_t sum = 0;
  for (const auto each : troupe::data::read(troupe::data::range(100'000))) {
    if (sum == 0 && each > 0) {
      nodes.kill("a");
      for (const char* part : {"head", "nodes/a"})
        std::filesystem::remove_all(nodes.state(part));
    }
    sum += each;
  }
  BOOST_TEST(sum == 4'999'950'000);
  BOOST_TEST(credit("ada", 1) == 102);
  BOOST_TEST(value() == "precious\n");
  gate.add();
  BOOST_TEST(nodes.troupe({"wait", "night"}).status == 0);
  BOOST_TEST(runs.count() == 2U);
  const variables by_addresses{{"TROUPE_HEAD", nodes.address("a") + ',' + nodes.address("b")},
                               {"TROUPE_SECRET_FILE", nodes.secret()}};
  BOOST_TEST(run({"hello"}, by_addresses).status == 0);
  BOOST_TEST(run({"troupe", "kv", "get", "key"}, by_addresses).out == "precious\n");

  nodes.start("a");
  await_standby("a");
  nodes.kill("b");
  BOOST_TEST(credit("ada", 1) == 103);
  await_head("a");
}

BOOST_AUTO_TEST_CASE(a_submit_that_the_head_dies_under_goes_to_its_standby) {
  troupe::storage::postgres_connection admin(server.url());
  admin.run("BEGIN; LOCK TABLE troupe_jobs");
  auto words = command("gated");
  words.insert(words.begin(), {"troupe", "submit", "--name", "night", "--"});
  process submit(words, nodes.environment());
  BOOST_REQUIRE(
      eventually([&] { return admin.run("SELECT FROM pg_locks WHERE NOT granted").size() > 0; }));
  nodes.kill("a");
  admin.run("COMMIT");
  const auto submitted = submit.wait();
  BOOST_TEST(submitted.out == "night\n", submitted.err);
  gate.add();
  BOOST_TEST(nodes.troupe({"wait", "night"}).status == 0);
  BOOST_TEST(runs.count() == 2U);
}

BOOST_AUTO_TEST_CASE(a_head_that_was_paused_changes_nothing) {
  const troupe::runtime job(nodes.options());
  BOOST_TEST(credit("ada", 1) == 101);
  put("old");
  nodes.node("a").signal(SIGSTOP);
  // It knows of no other head, and so waits for this one.
  process stale({"troupe", "kv", "put", "--replace", "key", "stale"},
                {{"TROUPE_HEAD", nodes.address("a")}, {"TROUPE_SECRET_FILE", nodes.secret()}});
  await_head("b");
  put("new");
  BOOST_TEST(credit("ada", 1) == 102);
  nodes.node("a").signal(SIGCONT);
  await_standby("a");
  BOOST_TEST(stale.wait().status != 0);
  BOOST_TEST(value() == "new\n");
  BOOST_TEST(balance_of("ada") == 102);
}

BOOST_AUTO_TEST_CASE(a_head_that_is_cut_off_from_the_database_makes_way) {
  const auto detour = unused_address();
  relay way(detour, server.address());
  for (const char* name : {"b", "a"})
    nodes.kill(name);
  nodes.start("a", {{"TROUPE_DATABASE", postgres::url_at(detour)}});
  nodes.start("b");
  const troupe::runtime job(nodes.options());
  BOOST_TEST(credit("ada", 1) == 101);
  way.cut(true);
  put("new");
  await_head("b");
  way.cut(false);
  await_standby("a");
  BOOST_TEST(value() == "new\n");
  BOOST_TEST(credit("ada", 1) == 102);
}

BOOST_AUTO_TEST_SUITE_END()

// A cluster whose state is in PostgreSQL.
#include <random>

#include "cluster/book.hpp"
#include "cluster/ledger.hpp"
#include "core/codec.hpp"
#include "storage/postgres_table.hpp"
#include "storage/sqlite_table.hpp"
#include "support/fake_disk.hpp"
#include "support/postgres.hpp"

using namespace test;
using namespace bookkeeping;

namespace {

struct on_postgres {
  postgres server;
  cluster nodes{{"cpus = 1", "cpus = 1"}};
  const variables with_database{{"TROUPE_DATABASE", server.url()}};

  void stop_nodes() {
    for (const char* name : {"a", "b"})
      nodes.kill(name);
  }
  void start_nodes() {
    nodes.start("a", with_database);
    nodes.start("b");
  }
  void begin_afresh() {
    stop_nodes();
    std::filesystem::remove_all(nodes.state("head"));
    start_nodes();
  }
  finished troupe_with_database(std::vector<std::string> words) const {
    words.insert(words.begin(), "troupe");
    words.insert(words.end(), {"--config", nodes.config()});
    return run(words, with_database);
  }
  /// One that the node has.
  static std::string key_on(const std::string& node) {
    for (int key = 0;; ++key)
      if (account_of(std::to_string(key)).call<&account::node>().get(patience) == node)
        return std::to_string(key);
  }
};

} // namespace

BOOST_AUTO_TEST_SUITE(database_test)

BOOST_AUTO_TEST_CASE(both_kinds_of_table_agree_with_a_map_and_refuse_a_closed_epoch) {
  using namespace troupe::storage;
  const postgres server;
  const folder files;
  postgres_database database(server.url());
  constexpr table_kind kind{"rows", 1, "rows"};
  for (const auto& real : {database.open(kind), open_sqlite(files / "rows.db", kind)}) {
    fake_table model;
    std::mt19937 dice(1);
    const auto any_key = [&] {
      std::string key(1, 'k');
      for (auto left = dice() % 4; left > 0; --left)
        key += std::string_view("\0'\\\xff", 4)[dice() % 4];
      return key;
    };
    for (int round = 0; round < 100; ++round) {
      std::vector<change> changes(dice() % 8);
      for (auto& each : changes)
        each = dice() % 3 > 0 ? change{any_key(), any_key().substr(1)}
                              : change{any_key(), std::nullopt, dice() % 4 == 0};
      real->commit(epoch::head, changes);
      model.commit(epoch::head, changes);
      const std::vector<range> wanted{{}, {any_key(), "", 1 + dice() % 5}, {"k", any_key()}};
      BOOST_REQUIRE(troupe::codec::encode(real->scan(wanted)) ==
                    troupe::codec::encode(model.scan(wanted)));
    }
    const std::string long_key(10'000, 'l');
    real->admit_only({epoch{7}});
    real->commit(epoch{7}, {{long_key, "value"}});
    real->admit_only({});
    for (const auto& changes : {std::vector<change>(), {{long_key}}})
      BOOST_TEST((real->run({epoch{7}, changes}).fault == troupe::protocol::storage_fault::fenced));
    BOOST_TEST(real->get(long_key).value() == "value");
  }
}

BOOST_FIXTURE_TEST_CASE(backup_and_restore_move_a_cluster_into_it, on_postgres) {
  const folder files;
  {
    const troupe::runtime job(nodes.options());
    credit("ada", 1);
    troupe::spawn<shared::book>({.name = "kept", .detached = true})
        .call<&shared::book::enter>(1)
        .get(patience);
  }
  BOOST_TEST(nodes.troupe({"kv", "put", "key", "precious"}).status == 0);
  stop_nodes();
  BOOST_TEST(contains(troupe_with_database({"node", "--name", "a"}).err, "is in its SQLite files"));
  BOOST_TEST(troupe_with_database({"backup", files / "backup"}).status == 0);
  BOOST_TEST(
      contains(troupe_with_database({"restore", files / "backup"}).out, "restored PostgreSQL"));
  BOOST_TEST(contains(nodes.troupe({"node", "--name", "a"}).err, "and no database is set"));
  // The database has the programs too.
  std::filesystem::remove_all(nodes.state("nodes"));
  begin_afresh();
  BOOST_TEST(nodes.troupe({"kv", "get", "key"}).out == "precious\n");
  const troupe::runtime job(nodes.options());
  BOOST_TEST(credit("ada", 1) == 102);
  BOOST_TEST(troupe::find<shared::book>("kept").call<&shared::book::enter>(2).get(patience) == 2U);
  BOOST_TEST(nodes.troupe({"backup", files / "of the database"}).status == 0);
}

BOOST_FIXTURE_TEST_CASE(calls_wait_for_it_and_then_fail_and_its_password_is_never_shown,
                        on_postgres) {
  begin_afresh();
  const troupe::runtime job(nodes.options());
  const auto key = key_on("b");
  BOOST_TEST(credit(key, 1) == 101);
  server.crash();
  const auto waiting = account_of(key).call<&account::credit>(1);
  BOOST_TEST(eventually([&] { return nodes.status("b").contains("note"); }));
  server.start();
  BOOST_TEST(waiting.get(patience) == 102);
  server.crash();
  const auto failure = error_in<troupe::cluster_unreachable>(account_of(key).call<&account::get>());
  BOOST_TEST(contains(failure, "PostgreSQL database postgres on"));
  for (const auto& text :
       {failure, nodes.status().dump(), nodes.node("a").err() + nodes.node("b").err(),
        troupe_with_database({"check", "--json"}).out})
    BOOST_TEST((contains(text, "PostgreSQL") && !contains(text, postgres::password)), text);
  server.start();
  BOOST_TEST(eventually([&] { return !nodes.status("b").contains("note"); }));
  BOOST_TEST(balance_of(key) == 102);
}

BOOST_FIXTURE_TEST_CASE(calls_wait_while_it_is_full_and_count_once, on_postgres) {
  begin_afresh();
  const troupe::runtime job(nodes.options());
  const auto key = key_on("b");
  troupe::storage::postgres_connection admin(server.url());
  // The server then says what it does when a table cannot grow.
  admin.run("CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS "
            "$$BEGIN RAISE 'No space left on device' USING ERRCODE = 'disk_full'; END$$;"
            "CREATE TRIGGER full_disk BEFORE INSERT ON troupe_state FOR EACH ROW EXECUTE FUNCTION "
            "no_room()");
  const auto waiting = account_of(key).call<&account::credit>(1);
  BOOST_TEST(
      eventually([&] { return contains(nodes.status("b").value("note", ""), "No space left"); }));
  BOOST_TEST(!waiting.ready());
  admin.run("DROP TRIGGER full_disk ON troupe_state");
  BOOST_TEST(waiting.get(patience) == 101);
  stop_nodes();
  start_nodes();
  BOOST_TEST(balance_of(key) == 101);
}

BOOST_FIXTURE_TEST_CASE(the_head_keeps_others_out_after_its_restart_too, on_postgres) {
  begin_afresh();
  server.crash();
  server.start();
  troupe::storage::postgres_connection admin(server.url());
  BOOST_REQUIRE(eventually(
      [&] { return admin.run("SELECT FROM troupe_lease WHERE expires > now()").size() > 0; }));
  BOOST_TEST(contains(
      message_of<troupe::error>([&] { troupe::storage::postgres_database second(server.url()); }),
      "a head is using"));
}

BOOST_FIXTURE_TEST_CASE(an_owner_that_was_paused_writes_nothing_and_answers_nothing_stale,
                        on_postgres) {
  begin_afresh();
  const troupe::runtime job(nodes.options());
  const auto key = key_on("b");
  nodes.node("b").signal(SIGSTOP);
  // These wait in its socket, and it takes them up when it wakes.
  const auto first = account_of(key).call<&account::credit>(1);
  const auto read = account_of(key).call<&account::get>();
  BOOST_TEST(credit(key, 10) == 111);
  nodes.node("b").signal(SIGCONT);
  BOOST_TEST((first.get() == 101 && read.get() == 101));
  BOOST_TEST(eventually([&] { return nodes.status()["entities"][0]["shards"].contains("b"); }));
  BOOST_TEST(balance_of(key) == 111);
  stop_nodes();
  start_nodes();
  BOOST_TEST(balance_of(key) == 111);
}

BOOST_AUTO_TEST_SUITE_END()

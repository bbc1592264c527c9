// A detached actor's program is replaced. See wallet.cpp.
#include "support/test_cluster.hpp"

using namespace test;

namespace {

struct service {
  const folder files;
  const std::string notes = files / "notes";
  cluster nodes{{"cpus = 1"}};

  std::string wallet(int release, const char* verb) const {
    return run({"test_wallet_" + std::to_string(release), verb, "wallet", notes},
               nodes.environment())
        .out;
  }

  finished upgrade(int release, std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(),
                 {"upgrade", "wallet", PROGRAMS "/test_wallet_" + std::to_string(release)});
    return nodes.troupe(flags);
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(upgrades_test, service)

BOOST_AUTO_TEST_CASE(fields_go_by_name_and_no_finished_call_runs_in_the_new_program) {
  BOOST_TEST(wallet(1, "open").empty());
  const auto done = upgrade(2);
  for (const char* part : {"now runs", "adds wallet::points", "drops wallet::motto",
                           "widens wallet::balance from int to long"})
    BOOST_TEST(contains(done.out, part));
  BOOST_TEST(wallet(2, "show") == "100 5000 7");
  nodes.kill("a");
  nodes.start("a");
  BOOST_TEST(wallet(1, "show") == "100 5000 7");
}

BOOST_AUTO_TEST_CASE(a_caller_whose_arguments_have_other_fields_is_refused) {
  wallet(1, "open");
  BOOST_TEST(wallet(1, "lowest") == "1");
  BOOST_TEST(contains(wallet(2, "lowest"), "a field or a result differs"));
}

BOOST_AUTO_TEST_CASE(neither_a_dry_run_nor_a_refusal_disturbs_the_actor) {
  wallet(1, "open");
  const auto tried = upgrade(2, {"--dry-run"});
  BOOST_TEST((tried.status == 0 && contains(tried.out, "can run")));
  BOOST_TEST(contains(tried.out, "drops wallet::motto"));
  for (const auto& refused : {upgrade(3, {"--dry-run"}), upgrade(3)}) {
    BOOST_TEST(refused.status == 1);
    BOOST_TEST(
        contains(refused.err, "wallet::balance was stored as int, and cannot be read as short"));
  }
  BOOST_TEST(wallet(1, "show") == "100 5000");
  BOOST_TEST(!std::filesystem::exists(notes)); // It has not been restored.
}

BOOST_AUTO_TEST_CASE(a_program_that_cannot_restore_it_hands_it_back) {
  wallet(1, "open");
  std::ofstream(notes + ".refuse") << "yes";
  BOOST_TEST(contains(upgrade(2).err, "the till is locked"));
  BOOST_TEST(wallet(1, "show") == "100 5000");
}

BOOST_AUTO_TEST_CASE(one_whose_replay_differs_is_brought_back_by_an_upgrade_that_allows_that) {
  wallet(1, "open-counted");
  nodes.kill("a");
  nodes.start("a");
  BOOST_TEST(contains(wallet(1, "show"), "gave another result when it was replayed"));
  BOOST_TEST(contains(upgrade(1).err, "With --replay, the 10 calls"));
  BOOST_TEST(contains(upgrade(1, {"--replay"}).out, "runs 10 finished calls again"));
  BOOST_TEST(wallet(1, "show") == "100 5000");
}

BOOST_AUTO_TEST_CASE(a_clean_shutdown_replays_nothing) {
  wallet(1, "open-noted");
  BOOST_TEST(nodes.troupe({"down"}).status == 0);
  nodes.kill("a");
  nodes.start("a");
  BOOST_TEST(wallet(1, "show") == "100 5000");
  BOOST_TEST(read_file(notes) == "ddddddddddr");
}

BOOST_AUTO_TEST_SUITE_END()

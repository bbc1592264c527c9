// Entities, in a program that runs alone and on a cluster.
#include "cluster/ledger.hpp"

using namespace test;
using namespace bookkeeping;

namespace {

std::map<std::string, int> shards_in(const cluster& nodes) {
  const auto types = nodes.status()["entities"];
  return types.empty() ? std::map<std::string, int>()
                       : types[0]["shards"].get<std::map<std::string, int>>();
}

void credit_many(int count) {
  std::vector<troupe::ref<long>> all;
  all.reserve(static_cast<std::size_t>(count));
  for (int key = 0; key < count; ++key)
    all.push_back(account_of(std::to_string(key)).call<&account::credit>(1));
  const auto balances = troupe::get(all);
  BOOST_TEST(std::ranges::count(balances, balances.front()) == count);
}

} // namespace

BOOST_AUTO_TEST_SUITE(entities_test)

BOOST_FIXTURE_TEST_CASE(one_is_made_at_its_first_call_and_lasts_until_it_is_stopped, lone_program) {
  troupe::submit<work::square>(2).get(patience);
  BOOST_TEST(!std::filesystem::exists(state));
  BOOST_TEST(credit("ada", 5) == 105);
  work::kill_host(account_of("ada"));
  BOOST_TEST(troupe::submit<credit>("ada", 5).get(patience) == 110);
  restart();
  BOOST_TEST(balance_of("ada") == 110);
  BOOST_TEST(balance_of("bob") == 100);
  account_of("ada").stop();
  BOOST_TEST(credit("ada", 1) == 101);
  account_of("ada").stop().get(patience);
  restart();
  BOOST_TEST(balance_of("ada") == 100);
}

BOOST_FIXTURE_TEST_CASE(a_key_is_any_bytes_up_to_the_limit, lone_program) {
  const std::vector<std::string> keys{
      "", "a", {'a', '\0'}, "\xff\xfe", "'; DROP TABLE state; --", std::string(1024, 'k')};
  for (const auto& key : keys)
    BOOST_TEST(credit(key, 1) == 101);
  restart();
  for (const auto& key : keys)
    BOOST_TEST(
        (account_of(key).call<&account::name>().get(patience) == key && balance_of(key) == 101));
  BOOST_TEST(contains(message_of<troupe::error>([] { account_of(std::string(1025, 'k')); }),
                      "over the limit of 1024"));
}

BOOST_FIXTURE_TEST_CASE(its_timers_tasks_and_calls_go_on_in_the_next_run, lone_program) {
  const tally started{files / "started"}, gate{files / "gate"}, rung{files / "rung"};
  account_of("ada").call<&account::transfer>(account_of("bob"), 30, started, gate).get(patience);
  started.wait_for();
  account_of("eve").call<&account::remind>(rung, 2s).get(patience);
  restart();
  gate.add();
  BOOST_TEST(eventually([&] { return rung.count() == 1 && balance_of("bob") == 130; }));
  BOOST_TEST(balance_of("ada") == 70);
  BOOST_TEST(balance_of("eve") == 101);
}

BOOST_FIXTURE_TEST_CASE(a_second_program_on_its_folder_is_refused_by_name, lone_program) {
  credit("ada", 1);
  const variables same{{"TROUPE_STATE_DIR", state}};
  const auto refused = run({"test_wallet_1", "deposit", "w"}, same);
  BOOST_TEST(contains(refused.out, "program cluster_tests (process " + std::to_string(::getpid()) +
                                       ") is using the entities in " + state));
  job.reset();
  BOOST_TEST(run({"test_wallet_1", "deposit", "w"}, same).out == "10 5000");
  const auto upgraded = run({"test_wallet_2", "deposit", "w"}, same);
  BOOST_TEST(upgraded.out == "19 5000 7");
  BOOST_TEST(contains(upgraded.err, "this program drops wallet::motto"));
  BOOST_TEST(run({"test_wallet_2", "deposit", "new"}, same).out == "9 0 7");
  BOOST_TEST(contains(run({"test_wallet_3", "deposit", "w"}, same).out, "cannot be read as short"));
  BOOST_TEST(run({"test_wallet_2", "deposit", "w"}, same).out == "28 5000 7");
  restart();
  BOOST_TEST(balance_of("ada") == 101);
}

BOOST_AUTO_TEST_CASE(a_program_that_is_killed_loses_nothing_that_it_has_seen) {
  const folder files;
  const variables own{{"TROUPE_STATE_DIR", files / "state"}};
  for (int kills = 0; kills < 3; ++kills) {
    process depositor({"test_wallet_1", "deposit-for-ever", "w"}, own);
    BOOST_REQUIRE(eventually([&] { return depositor.out().size() > 20; }));
    depositor.signal(SIGKILL);
    const auto lines = depositor.wait().out;
    const long seen = std::stol(lines.substr(lines.rfind('\n', lines.size() - 2) + 1));
    const long kept = std::stol(run({"test_wallet_1", "deposit", "w"}, own).out) - 10;
    BOOST_TEST((kept == seen || kept == seen + 10), kept << " after " << seen);
  }
}

BOOST_AUTO_TEST_CASE(a_call_that_is_cut_short_goes_on_in_the_next_release_and_repeats_no_step) {
  const folder files;
  const variables own{{"TROUPE_STATE_DIR", files / "state"}};
  const tally paid{files / "paid"};
  process payer({"test_wallet_1", "pay", "payer", "payee", paid.path}, own);
  paid.wait_for();
  payer.signal(SIGKILL);
  payer.wait();
  BOOST_TEST(run({"test_wallet_2", "deposit", "payer"}, own).out == "9 5000 7");
  BOOST_TEST(paid.count() == 2U);
  BOOST_TEST(run({"test_wallet_2", "deposit", "payee"}, own).out == "109 5000 7");
}

BOOST_AUTO_TEST_CASE(shards_move_on_a_death_a_join_and_a_drain_and_no_call_is_lost) {
  cluster nodes;
  const troupe::runtime job(nodes.options());
  constexpr int many = 300;
  credit_many(many);
  BOOST_TEST(shards_in(nodes).size() == 3U);
  nodes.kill("c");
  credit_many(many);
  BOOST_TEST((shards_in(nodes) == std::map<std::string, int>{{"a", 128}, {"b", 128}}));
  nodes.start("c");
  credit_many(many);
  BOOST_TEST(eventually([&] { return shards_in(nodes)["c"] == 85; }));
  process drain({"troupe", "drain", "b"}, nodes.environment());
  credit_many(many);
  BOOST_TEST(drain.wait().status == 0);
  BOOST_TEST(!shards_in(nodes).contains("b"));
  credit_many(many);
  BOOST_TEST(balance_of("0") == 105);
  BOOST_TEST(eventually([&] { return nodes.status()["entities"][0]["stored"] == many; }));
}

BOOST_AUTO_TEST_CASE(timers_promises_and_channels_last_through_a_restart_of_everything) {
  cluster nodes({"cpus = 1", "cpus = 1"});
  const troupe::runtime job(nodes.options());
  const auto ada = account_of("ada");
  auto news = ada.call<&account::follow>().get(patience);
  BOOST_TEST(credit("ada", 1) == 101);
  const auto later = ada.call<&account::next_balance>();
  account_of("bob").call<&account::accrue>(true).get(patience);
  balance_of("ada");
  for (const char* name : {"a", "b"})
    nodes.kill(name);
  for (const char* name : {"a", "b"})
    nodes.start(name);
  BOOST_TEST(credit("ada", 2) == 103);
  BOOST_TEST(later.get(patience) == 103);
  BOOST_TEST((news.next() == 101 && news.next() == 103));
  const long accrued = balance_of("bob");
  BOOST_TEST(eventually([&] { return balance_of("bob") > accrued + 2; }));
  account_of("bob").call<&account::accrue>(false).get(patience);

  const auto never = ada.call<&account::next_balance>();
  ada.stop().get(patience);
  thrown<troupe::broken_promise>([&] { never.get(patience); });
  thrown<troupe::broken_promise>([&] { news.next(); });
}

BOOST_AUTO_TEST_CASE(a_host_that_is_stopped_is_replaced_as_a_silent_node_is) {
  cluster nodes({"cpus = 1"});
  const troupe::runtime job(nodes.options());
  credit("ada", 1);
  const auto children = children_of(nodes.node("a").pid());
  const auto found = std::ranges::find_if(children, [](int pid) {
    return contains(read_file("/proc/" + std::to_string(pid) + "/cmdline"), "(troupe host)");
  });
  BOOST_REQUIRE(found != children.end());
  const int host = *found;
  ::kill(host, SIGSTOP);
  BOOST_TEST(account_of("ada").call<&account::credit>(1).get(30s) == 102);
  BOOST_TEST(eventually([&] { return !is_alive(host); }));
}

BOOST_AUTO_TEST_CASE(an_error_whose_program_has_ended_goes_to_the_nodes_log) {
  cluster nodes({"cpus = 1"});
  const folder files;
  const tally gate{files / "gate"};
  {
    const troupe::runtime job(nodes.options());
    account_of("ada").tell<&account::refuse>(gate);
  }
  gate.add();
  BOOST_TEST(eventually([&] { return contains(nodes.node("a").err(), "no such luck"); }));
}

BOOST_AUTO_TEST_CASE(an_idle_one_is_unloaded_and_its_timer_wakes_it) {
  const cluster nodes({"cpus = 1"});
  const folder files;
  const tally rung{files / "rung"};
  const troupe::runtime job(nodes.options());
  account_of("ada").call<&account::remind>(rung, 36s).get(patience);
  const auto loaded = [&] { return nodes.status()["entities"][0]["loaded"].get<int>(); };
  BOOST_TEST(eventually([&] { return loaded() == 1; }));
  BOOST_TEST(eventually([&] {
    std::this_thread::sleep_for(500ms);
    return loaded() == 0;
  }));
  BOOST_TEST(eventually([&] { return rung.count() == 1; }));
  BOOST_TEST(balance_of("ada") == 101);
}

BOOST_AUTO_TEST_CASE(a_type_is_upgraded_while_it_serves_and_the_rest_migrate_as_they_wake) {
  const cluster nodes({"cpus = 1", "cpus = 1"});
  const auto deposit = [&](const char* key) {
    return run({"test_wallet_1", "deposit", key}, nodes.environment()).out;
  };
  const auto upgrade = [&](const std::string& release) {
    return nodes.troupe({"upgrade", "wallet", PROGRAMS "/test_wallet_" + release});
  };
  BOOST_TEST(deposit("resting") == "10 5000");
  BOOST_TEST(run({"test_wallet_1", "shop", "namesake"}, nodes.environment()).status == 0);
  process depositor({"test_wallet_1", "deposit-for-ever", "busy"}, nodes.environment());
  BOOST_REQUIRE(eventually([&] { return !depositor.out().empty(); }));
  BOOST_TEST(contains(upgrade("3").err, "wallet::balance was stored as int"));
  BOOST_TEST(contains(upgrade("2").out, "adds wallet::points"));
  BOOST_TEST(eventually([&] { return depositor.out().ends_with(" 7\n"); }));
  BOOST_TEST(contains(nodes.troupe({"entities", "show", "wallet", "resting"}).out, "thrift"));
  BOOST_TEST(deposit("resting") == "19 5000 7");
  BOOST_TEST(deposit("new") == "9 0 7");
  BOOST_TEST(run({"test_wallet_2", "announce", "resting"}, nodes.environment()).out == "7");
}

BOOST_AUTO_TEST_SUITE_END()

#include <troupe/coordination.hpp>

#include <troupe/gang.hpp>

#include "support/test_cluster.hpp"

using namespace test;

BOOST_AUTO_TEST_SUITE(coordination_test)

using namespace troupe::coordination;

namespace {

constexpr const char* troupe_path = PROGRAMS "/troupe";

struct with_head : cluster {
  with_head() : cluster({"cpus = 2", "cpus = 2"}) { all.create({.jobs = {{"worker", 2}}}); }

  client service{{.cluster = config()}};
  group all = service.group("all");

  bool has_waiting(int count) const {
    return eventually([&] { return service.groups().at(0).waiting == count; });
  }
};

template <class Body> std::string code_of(Body body) {
  return to_string(thrown<call_failed>(body).code());
}

} // namespace

BOOST_FIXTURE_TEST_CASE(members_keys_and_a_barrier_in_progress_outlast_the_head, with_head) {
  auto first = all.member({"worker", 0});
  auto second = all.member({"worker", 1});
  const auto incarnation = first.join();
  second.join();
  service.keys().insert("kept", std::string("a\0b", 3));
  auto barrier = first.barrier_async("step");
  auto value = first.keys().get_async("late");
  BOOST_REQUIRE(has_waiting(2));
  kill("a");
  auto inserted = second.keys().insert_async("late", "here");
  start("a");
  inserted.get();
  BOOST_TEST(value.get() == "here");
  BOOST_TEST((barrier.wait_for(0s) == std::future_status::timeout));
  second.barrier("step");
  barrier.get();
  BOOST_TEST(first.heartbeat() == incarnation);
  BOOST_TEST(service.keys().get("kept") == std::string("a\0b", 3));
  BOOST_TEST(!first.failure());
}

BOOST_FIXTURE_TEST_CASE(no_insert_is_lost_or_repeated_while_the_head_is_killed, with_head) {
  std::atomic<bool> done = false;
  auto writer = std::async(std::launch::async, [&] {
    std::size_t count = 0;
    for (; !done; ++count)
      service.keys().insert("n/" + std::to_string(count), "");
    return count;
  });
  for (int kills = 0; kills < 8; ++kills) {
    const auto before = service.keys().names("n").size();
    BOOST_TEST(eventually([&] { return service.keys().names("n").size() > before; }));
    kill("a");
    start("a");
  }
  done = true;
  const auto count = writer.get();
  BOOST_TEST(service.keys().names("n").size() == count);
}

BOOST_FIXTURE_TEST_CASE(a_member_that_vanishes_is_named_to_the_others, with_head) {
  const auto quick = service.group("quick");
  quick.create({.jobs = {{"worker", 2}}, .heartbeat_timeout = 3s});
  auto first = quick.member({"worker", 0});
  std::promise<troupe::coordination::status> told;
  first.on_failure([&](const auto& cause) { told.set_value(cause); });
  first.join();
  quick.member({"worker", 1}).join();
  BOOST_TEST(
      contains(message_of<call_failed>([&] { first.barrier("b"); }), "worker/1 sent no heartbeat"));
  BOOST_TEST(to_string(told.get_future().get().origin.value()) == "worker/1");
  BOOST_TEST((quick.report().at(1).state == member_state::failed));
}

BOOST_FIXTURE_TEST_CASE(a_member_that_never_comes_is_named_at_the_deadline, with_head) {
  auto first = all.member({"worker", 0});
  auto second = all.member({"worker", 1});
  first.join();
  second.join();
  BOOST_TEST(message_of<call_failed>([&] { first.barrier("b", {.timeout = 200ms}); }) ==
             "barrier 'b' timed out after 0.2 s without worker/1");
}

BOOST_FIXTURE_TEST_CASE(calls_end_at_a_deadline_a_stop_or_their_clients_end, with_head) {
  std::stop_source source;
  auto stopped = all.keys().get_async("never", {.stop = source.get_token()});
  std::optional<client> other(client_options{.cluster = config()});
  auto orphan = other->group("all").keys().get_async("never");
  BOOST_REQUIRE(has_waiting(2));
  source.request_stop();
  other.reset();
  BOOST_TEST(code_of([&] { stopped.get(); }) == "cancelled");
  BOOST_TEST(code_of([&] { orphan.get(); }) == "cancelled");
  BOOST_TEST(code_of([&] { all.keys().get("never", {.timeout = 20ms}); }) == "deadline_exceeded");
  BOOST_TEST(code_of([&] { all.keys().get("never", {.timeout = -1s}); }) == "deadline_exceeded");
  BOOST_TEST(has_waiting(0));
  kill("a");
  BOOST_TEST(code_of([&] { all.keys().insert("k", "v", {.timeout = 100ms}); }) ==
             "deadline_exceeded");
}

BOOST_FIXTURE_TEST_CASE(a_deadline_is_kept_under_steady_traffic, with_head) {
  auto first = all.member({"worker", 0});
  auto barrier = first.barrier_async("b", {.timeout = 100ms});
  while (barrier.wait_for(0s) == std::future_status::timeout)
    service.keys().names("none");
  BOOST_TEST(contains(message_of<call_failed>([&] { barrier.get(); }), "without worker/1"));
}

BOOST_FIXTURE_TEST_CASE(many_calls_can_be_stopped_as_they_expire, with_head) {
  std::stop_source source;
  std::vector<std::future<std::string>> calls(30'000);
  for (auto& each : calls)
    each = all.keys().get_async("never", {.timeout = 1s, .stop = source.get_token()});
  calls.front().wait();
  source.request_stop();
  for (auto& each : calls)
    BOOST_REQUIRE((each.wait_for(patience) == std::future_status::ready));
}

BOOST_FIXTURE_TEST_CASE(a_launchs_keys_outlast_its_members, with_head) {
  auto self = service.group("own").member({ranks_job, 0});
  service.group("own").create({.jobs = {{ranks_job, 1}}});
  self.join();
  self.keys().insert("result", "7");
  self.shutdown();
  auto as_rank = environment();
  as_rank.insert({{"TROUPE_GROUP", "own"}, {"TROUPE_RANK", "0"}, {"TROUPE_SIZE", "1"}});
  BOOST_TEST(run({"troupe", "kv", "get", "--no-wait", "--group", "own", "result"}, as_rank).out ==
             "7\n");
}

BOOST_FIXTURE_TEST_CASE(a_cache_has_one_client_for_each_target, with_head) {
  client_cache cache;
  const client_options by_address{.head = address("a"), .secret_file = secret()};
  const auto& cached = cache.get({.cluster = config()});
  BOOST_TEST(&cache.get({.cluster = config()}) == &cached);
  BOOST_TEST(&cache.get(by_address) != &cached);
  client(by_address).keys().insert("by", "an owned one");
  BOOST_TEST(cached.keys().get("by") == "an owned one");
  BOOST_TEST(contains(message_of<troupe::cluster_unreachable>(
                          [&] { cache.get({.head = address("b"), .secret_file = secret()}); }),
                      "not as the head"));
}

BOOST_FIXTURE_TEST_CASE(the_ranks_of_a_gang_reach_their_own_clusters_service, with_head) {
  const troupe::runtime job(options());
  const auto exchange = [](troupe::gang& ranks) {
    auto self = client().group("all").member({"worker", ranks.rank()});
    self.join();
    const auto devices = self.wait_for_all({troupe::this_task::node()});
    self.shutdown();
    return devices.at(0).description + devices.at(1).description;
  };
  BOOST_TEST(troupe::run_gang<exchange>({.ranks = 2, .nodes = 2}) ==
             std::vector<std::string>(2, "ab"));
}

BOOST_FIXTURE_TEST_CASE(a_shell_has_the_same_keys, with_head) {
  for (const char* value : {"[a,b]", "", "-5", "two\nlines", "{}"}) {
    BOOST_TEST(troupe({"kv", "put", "--replace", "/x//y", value}).status == 0);
    BOOST_TEST(service.keys().get("x/y") == value);
    BOOST_TEST(troupe({"kv", "get", "x/y"}).out == value + std::string("\n"));
  }
  BOOST_TEST(contains(troupe({"kv", "put", "x/y", "again"}).err, "exists already"));
  process waiter({"troupe", "kv", "get", "--raw", "x/z"}, environment());
  service.keys().insert("x/z", "late");
  BOOST_TEST(waiter.wait().out == "late");
  BOOST_TEST(troupe({"kv", "list", "x"}).out == "x/y\nx/z\n");
  BOOST_TEST(troupe({"kv", "delete", "x"}).status == 0);
  BOOST_TEST(troupe({"kv", "get", "--no-wait", "x/y"}).status == 1);
  BOOST_TEST(contains(troupe({"kv", "get", "--timeout", "50ms", "x/y"}).err, "did not appear"));
  BOOST_TEST(troupe({"kv", "get"}).status == 2);
  BOOST_TEST(contains(troupe({"barrier", "b", "--rank", "0", "--size", "3", "--timeout", "1s"}).err,
                      "without rank/1"));
}

BOOST_FIXTURE_TEST_CASE(launched_scripts_meet_with_or_without_a_cluster, with_head) {
  const char* script = R"($0 kv put --group $TROUPE_GROUP r/$TROUPE_RANK x && $0 barrier ready &&
                          $0 kv list --group $TROUPE_GROUP r | wc -l)";
  for (const auto& variables : {environment(), test::variables{{"TROUPE_CPUS", "3"}}}) {
    const auto done =
        run({"troupe", "launch", "-n", "3", "sh", "-c", script, troupe_path}, variables);
    BOOST_TEST(done.status == 0, done.err);
    for (const char* line : {"[0] 3\n", "[1] 3\n", "[2] 3\n"})
      BOOST_TEST(contains(done.out, line));
  }
  BOOST_TEST(service.groups().size() == 1U);
}

BOOST_FIXTURE_TEST_CASE(no_barrier_waits_for_a_rank_that_has_exited_with_0, with_head) {
  const char* script = "test $TROUPE_RANK = 1 || $0 barrier ready";
  for (const auto& variables : {environment(), test::variables{{"TROUPE_CPUS", "3"}}})
    BOOST_TEST(contains(
        run({"troupe", "launch", "-n", "3", "sh", "-c", script, troupe_path}, variables).err,
        "rank/1 has shut down"));
}

BOOST_FIXTURE_TEST_CASE(a_rank_that_first_calls_while_the_head_is_down_waits_for_it, with_head) {
  const folder files;
  const char* script = "echo up; until [ -e $1 ]; do sleep 0.02; done; $0 barrier b --timeout 1s";
  process launcher({"troupe", "launch", "--host", "b", "sh", "-c",
                    script + std::string("; $0 barrier c"), troupe_path, files / "go"},
                   environment());
  BOOST_REQUIRE(eventually([&] { return !launcher.out().empty(); }));
  kill("a");
  std::ofstream(files / "go") << "";
  BOOST_REQUIRE(
      eventually([&] { return launcher.err().find("no use for 1 s") != std::string::npos; }));
  start("a");
  BOOST_TEST(launcher.wait().status == 0);
}

BOOST_FIXTURE_TEST_CASE(a_damaged_file_stops_the_head_and_is_left_alone, with_head) {
  kill("a");
  std::ofstream(state("head/coordination.db")) << "not a database";
  const auto done = troupe({"node", "--name", "a"});
  BOOST_TEST(contains(done.err, "coordination.db is damaged"));
  BOOST_TEST(read_file(state("head/coordination.db")) == "not a database");
}

BOOST_AUTO_TEST_SUITE_END()

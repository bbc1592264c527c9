#include "cluster/reading.hpp"
#include "cluster/shared_data.hpp"
#include "config/secret.hpp"
#include "net/tcp.hpp"

#include <poll.h>
#include <sys/socket.h>

using namespace test;

BOOST_AUTO_TEST_SUITE(data_cluster_test)

namespace {

struct running : cluster {
  troupe::runtime runtime{options()};

  std::set<std::string> nodes_with_workers() const {
    std::set<std::string> names;
    for (const auto& each : data::dispatcher().get_workers())
      names.insert(each.node);
    return names;
  }
};

std::pair<std::int64_t, std::string> with_node(std::int64_t number) {
  return {number, troupe::this_task::node()};
}

integers printed_by(const process& program) {
  std::istringstream text(program.out());
  return {std::istream_iterator<std::int64_t>(text), {}};
}

} // namespace

BOOST_FIXTURE_TEST_CASE(each_element_comes_once_while_workers_nodes_and_the_head_are_lost,
                        running) {
  for (const auto& options :
       {data::read_options{.threads = 1, .prefetch = 2, .shared_memory = false},
        {.job = "named", .threads = 1, .prefetch = 2}}) {
    auto from = data::read(shared_data::numbers().repeat(2), options);
    auto got = next_of(from, 300);
    for (const auto node = status("c"); const auto& each : node["workers"])
      ::kill(each.get<int>(), SIGKILL);
    got = got + next_of(from, 600);
    for (const auto* name : {"b", "a", "c", "a"}) {
      kill(name);
      // Without the head, it waits once the workers need a split.
      auto more = std::async(std::launch::async, [&] { return next_of(from, 500); });
      start(name);
      got = got + more.get();
    }
    BOOST_TEST(in_order(got + next_of(from)) == counting(shared_data::size, 2));
  }
}

BOOST_FIXTURE_TEST_CASE(workers_come_and_go_with_nodes, running) {
  auto from = data::read(data::range(1'000'000).map<with_node>().repeat());
  const auto comes_from = [&](const char* node) {
    return eventually([&] {
      const auto got = next_of(from, 5000);
      return std::any_of(got.begin(), got.end(), [&](auto& each) { return each.second == node; });
    });
  };
  BOOST_TEST(comes_from("c"));
  BOOST_TEST(troupe({"drain", "c"}).status == 0);
  kill("c");
  BOOST_TEST(eventually([&] { return data::dispatcher().get_workers().size() == 2; }));
  next_of(from, 500'000);
  start("c");
  BOOST_TEST(eventually([&] { return nodes_with_workers().contains("c"); }));
  BOOST_TEST(comes_from("c"));
}

BOOST_FIXTURE_TEST_CASE(another_node_takes_over_the_shard_of_a_lost_one, running) {
  auto from = data::read(data::range(1'500'000), {.sharding = data::sharding::data, .prefetch = 2});
  const auto got = next_of(from, 10);
  kill("b");
  BOOST_TEST((in_order(got + next_of(from)) == counting(1'500'000)));
}

BOOST_FIXTURE_TEST_CASE(another_node_finishes_the_copy_of_a_lost_one, running) {
  auto from = data::read(data::range(500'000), {.sharding = data::sharding::off, .prefetch = 2});
  const auto got = next_of(from, 10);
  kill("b");
  BOOST_TEST((in_order(got + next_of(from)) == counting(500'000, 3)));
}

BOOST_FIXTURE_TEST_CASE(consumers_stay_in_step_while_a_node_leaves_and_returns, running) {
  const auto elements = data::range(1'000'000).map<with_node>().repeat();
  data::read_options options{.sharding = data::sharding::off, .job = "rounds", .consumers = 2};
  auto first = data::read(elements, options);
  options.consumer = 1;
  auto second = data::read(elements, options);
  const auto nodes_of_next_steps = [&] {
    std::set<std::string> nodes;
    for (int step = 0; step < 30; ++step) {
      const auto one = first.next().value();
      BOOST_REQUIRE((second.next() == std::pair(one.first + 1, one.second)));
      nodes.insert(one.second);
    }
    return nodes;
  };
  BOOST_TEST(nodes_of_next_steps().size() == 3U);
  BOOST_TEST(troupe({"drain", "c"}).status == 0);
  kill("c");
  BOOST_TEST(eventually([&] {
    nodes_of_next_steps();
    return data::dispatcher().overview().iterations.at(0).tasks == 2;
  }));
  start("c");
  BOOST_TEST(eventually([&] { return nodes_of_next_steps().contains("c"); }));
}

BOOST_FIXTURE_TEST_CASE(programs_share_a_job_and_leave_nothing_behind, running) {
  auto own = data::read(shared_data::numbers(), {.job = "shared", .threads = 1, .prefetch = 2});
  const auto begun = next_of(own, 10);
  process other({"test_reader", "shared", "-1"}, environment());
  BOOST_TEST(other.wait().status == 0);
  const auto shown = status()["data"]["jobs"].at(0);
  BOOST_TEST((shown["name"] == "shared" && shown["state"] == "running" && shown["splits"] == 80));
  BOOST_TEST(contains(troupe({"status"}).out, "range(2000).map<shared_data::unhurried>()"));
  BOOST_TEST(!printed_by(other).empty());
  BOOST_TEST(in_order(begun + next_of(own) + printed_by(other)) == counting(shared_data::size));
  BOOST_TEST(status()["data"]["jobs"].at(0)["elements"] == shared_data::size);
  all_of(shared_data::numbers(), {.job = "shared", .epoch = 1});
  const auto text = troupe({"status"}).out;
  BOOST_TEST(text.find("  finished  ") == text.rfind("  finished  "));
  BOOST_TEST(contains(text, "dynamic   1      finished"));
  BOOST_TEST(
      eventually([&] { return status()["detached"].empty() && nodes_with_workers().empty(); }));
}

BOOST_FIXTURE_TEST_CASE(a_reader_that_stays_takes_over_from_one_that_dies, running) {
  process other({"test_reader", "shared", "60"}, environment());
  BOOST_REQUIRE(eventually([&] { return printed_by(other).size() == 60; }));
  other.signal(SIGKILL);
  const auto own = all_of(shared_data::numbers(), {.job = "shared", .stay = true});
  BOOST_TEST((std::adjacent_find(own.begin(), own.end()) == own.end()));
  auto both = in_order(own + printed_by(other));
  both.erase(std::unique(both.begin(), both.end()), both.end());
  BOOST_TEST(both == counting(shared_data::size));
}

BOOST_FIXTURE_TEST_CASE(a_published_dataset_outlives_its_program_and_the_head, running) {
  BOOST_REQUIRE(run({"test_reader", "publish"}, environment()).status == 0);
  kill("a");
  start("a");
  const auto words = data::published<std::string>("words");
  BOOST_TEST(all_of(words) == (std::vector<std::string>{"number 0", "number 1", "number 2"}));
  BOOST_TEST(
      contains(failure_of([] { data::read(data::published<int>("words")); }), "another type"));
  data::withdraw("words");
  BOOST_TEST(contains(failure_of([&] { data::read(words); }), "not_found"));
  BOOST_TEST(status()["detached"].empty());
}

BOOST_FIXTURE_TEST_CASE(training_matches_a_serial_run_though_a_node_and_the_head_are_killed,
                        cluster) {
  process training({"train", "20000", "12"}, environment());
  for (const auto& [epoch, node] : {std::pair("epoch 2 ", "b"), {"epoch 6 ", "a"}}) {
    BOOST_REQUIRE(
        eventually([&, text = epoch] { return training.err().find(text) != std::string::npos; }));
    kill(node);
    start(node);
  }
  const auto result = training.wait();
  BOOST_TEST(contains(result.out + result.err, "after 12 epochs, within 1e-09 of a serial run's"));
}

BOOST_AUTO_TEST_CASE(a_client_connects_at_its_first_call_and_waits_for_the_head) {
  cluster nodes({"cpus = 1"});
  nodes.kill("a");
  const data::dispatcher service({.cluster = nodes.config()});
  auto config = std::async(std::launch::async, [&] { return service.get_config(); });
  nodes.start("a");
  BOOST_TEST((config.get().deployment == data::deployment::cluster));
}

BOOST_AUTO_TEST_CASE(a_damaged_file_stops_the_head_and_is_left_alone) {
  cluster nodes({"cpus = 1"});
  nodes.kill("a");
  std::ofstream(nodes.state("head/data.db")) << "not a database";
  BOOST_TEST(contains(nodes.troupe({"node", "--name", "a"}).err, "data.db is damaged"));
  BOOST_TEST(read_file(nodes.state("head/data.db")) == "not a database");
}

BOOST_AUTO_TEST_CASE(a_head_of_another_release_is_a_failed_precondition) {
  namespace net = troupe::net;
  const cluster_files nodes({""});
  nodes.troupe({"init"});
  const auto config = troupe::config::load_cluster(nodes.config());
  const auto socket = net::listen_on(config.nodes.at(0).address);
  const data::dispatcher service({.cluster = nodes.config()});
  auto problem =
      std::async(std::launch::async, [&] { return failure_of([&] { service.get_config(); }); });
  const net::dialler secrets(load_secret(config));
  while (problem.wait_for(0s) != std::future_status::ready) {
    if (!secrets.stop()->wait(socket.get(), POLLIN, troupe::steady_clock::now() + 10ms))
      continue;
    net::stream caller(troupe::descriptor(::accept(socket.get(), nullptr, nullptr)),
                       secrets.stop());
    caller.start_tls(secrets.keys(), false);
    caller.receive<net::greeting>();
    caller.send(net::greeting{1, net::purpose::driver_link, "0.0.1"});
  }
  BOOST_TEST(
      contains(problem.get(),
               "failed_precondition: the head cannot serve this program: it is Troupe 0.0.1"));
}

BOOST_AUTO_TEST_SUITE_END()

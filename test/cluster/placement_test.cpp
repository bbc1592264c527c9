// Where work runs on a cluster, and how jobs share it.
#include <set>

#include "work.hpp"

using namespace test;
using namespace work;
using troupe::ref;
using troupe::runtime;
using troupe::submit;

namespace {

std::string meet(const tally& arrived, std::size_t together) {
  arrived.add();
  arrived.wait_for(together);
  return node();
}

std::set<std::string> meet_as_children(const tally& arrived, std::size_t together) {
  std::vector<ref<std::string>> children(together);
  std::generate(children.begin(), children.end(), [&] { return submit<meet>(arrived, together); });
  const auto names = troupe::get(children);
  return {names.begin(), names.end()};
}

} // namespace

BOOST_AUTO_TEST_SUITE(placement_test)

BOOST_AUTO_TEST_CASE(idle_nodes_steal_nested_tasks) {
  const folder files;
  const cluster nodes;
  const runtime job(nodes.options());
  // The six children can only finish by running at once, on every CPU of the cluster.
  BOOST_TEST(
      submit<meet_as_children>({.node = "a"}, tally{files / "arrived"}, 6).get(patience).size() ==
      3);
}

BOOST_AUTO_TEST_CASE(a_task_goes_to_its_large_input) {
  const cluster nodes;
  const runtime job(nodes.options());
  constexpr auto where = [](std::span<const long>) { return node(); };
  for (const char* name : {"b", "c", "a"})
    BOOST_TEST(submit<where>(submit<numbers>({.node = name}, 1'000'000)).get() == name);
}

BOOST_AUTO_TEST_CASE(work_goes_to_the_nodes_that_have_its_resources) {
  const cluster nodes(
      {"cpus = 1", "cpus = 1\ngpus = 1", "cpus = 1\ngpus = 1\nresources = { ssd = 1 }"});
  const runtime job(nodes.options());
  BOOST_TEST(submit<[] {
               return submit<node>({.resources = {{"ssd", 1}}}).get();
             }>({.node = "a"})
                 .get() == "c");
  const auto first = troupe::spawn<counter>({.gpus = 1});
  const auto second = troupe::spawn<counter>({.gpus = 1});
  const auto third = troupe::spawn<counter>({.gpus = 1}).call<&counter::add>(1);
  BOOST_TEST(first.call<&counter::node>().get(patience) !=
             second.call<&counter::node>().get(patience));
  // The third is queued behind the first, and moves with its call to the GPU that comes free.
  second.stop();
  BOOST_TEST(third.get(patience) == 1);
}

BOOST_AUTO_TEST_CASE(a_job_gets_its_turn_beside_one_that_never_lets_up) {
  const cluster nodes({"cpus = 2"});
  const process hog({"test_driver", "hog"}, nodes.environment());
  BOOST_REQUIRE(eventually([&] { return nodes.status("a")["free"]["cpus"] <= 0; }));
  const runtime job(nodes.options());
  BOOST_TEST(submit<fib>(15).get(patience) == 610);
  BOOST_TEST(submit<square>({.cpus = 2}, 3).get(patience) == 9);
  BOOST_TEST(troupe::spawn<counter>({.cpus = 1}).call<&counter::add>(1).get(patience) == 1);
  BOOST_TEST(nodes.status()["jobs"].size() == 2);
}

BOOST_AUTO_TEST_CASE(an_executable_is_stored_once_under_its_hash) {
  const cluster nodes({"cpus = 1"});
  for (int i = 0; i < 2; ++i)
    BOOST_TEST(run({"ep", "16"}, nodes.environment()).status == 0);
  const auto hash = run({"/usr/bin/sha256sum", PROGRAMS "/ep"}).out.substr(0, 64);
  const auto cache = std::filesystem::path(nodes.secret()).parent_path() / "nodes/a/executables";
  // The files, and one program that is made of links to them.
  BOOST_TEST(std::distance(std::filesystem::directory_iterator(cache), {}) == 2);
  BOOST_TEST(hard_link_count(cache / "files" / hash) == 2U);
}

BOOST_AUTO_TEST_SUITE_END()

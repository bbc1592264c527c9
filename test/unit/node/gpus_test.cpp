#include "node/gpus.hpp"

#include <troupe/errors.hpp>

#include "core/ids.hpp"
#include "support/checks.hpp"
#include "support/folder.hpp"

using namespace troupe;
using node::gpu_claim;
using node::visible_gpus;

namespace {

using names = std::vector<std::string>;
const std::string variable = "CUDA_VISIBLE_DEVICES";

} // namespace

BOOST_AUTO_TEST_SUITE(gpus_test)

BOOST_AUTO_TEST_CASE(the_list_ends_at_its_first_invalid_entry) {
  BOOST_TEST(visible_gpus("", {}).empty());
  BOOST_TEST(visible_gpus("2, 1", {}) == (names{"2", "1"}));
  BOOST_TEST(visible_gpus("0,2,-1,1", {}) == (names{"0", "2"}));
  BOOST_TEST(visible_gpus("0,4,1", 4) == names{"0"});
  BOOST_TEST(visible_gpus("1,01", {}) == names{"1"});
  BOOST_TEST(visible_gpus("GPU-8932f937,MIG-1a,NoDevFiles", 1) ==
             (names{"GPU-8932f937", "MIG-1a"}));
}

BOOST_AUTO_TEST_CASE(a_node_cannot_have_more_than_the_variable_shows) {
  const test::folder none;
  for (const char* list : {"1", "", "1,1"})
    BOOST_TEST(test::contains(test::message_of<error>([&] {
                                gpu_claim(2, {}, {{variable, list}}, none.path());
                              }),
                              variable));
}

BOOST_AUTO_TEST_CASE(a_clusters_nodes_share_no_device_while_they_live) {
  const test::folder none;
  const auto secret = random_secret();
  const auto claim = [&](int count, const std::string& key) {
    return gpu_claim(count, key, {{variable, "3,1,2"}}, none.path());
  };
  std::optional first = claim(2, secret);
  BOOST_TEST(first->variables().at(variable) == "3,1");
  BOOST_TEST(claim(1, secret).variables().at(variable) == "2");
  BOOST_TEST(test::contains(test::message_of<error>([&] { claim(2, secret); }),
                            "other nodes of this host have 2"));
  BOOST_TEST(claim(1, random_secret()).variables().at(variable) == "3");
  first.reset();
  BOOST_TEST(claim(3, secret).variables().at(variable) == "3,1,2");
}

BOOST_AUTO_TEST_CASE(two_containers_each_have_their_own_first_device) {
  const std::array<test::folder, 2> devices;
  std::ofstream(devices[0] / "nvidia2").flush();
  std::ofstream(devices[1] / "nvidia5").flush();
  const auto secret = random_secret();
  const gpu_claim one(1, secret, {}, devices[0].path());
  const gpu_claim other(1, secret, {}, devices[1].path());
  BOOST_TEST((one.variables().at(variable) == "0" && other.variables().at(variable) == "0"));
}

BOOST_AUTO_TEST_SUITE_END()

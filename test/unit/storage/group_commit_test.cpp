#include "storage/group_commit.hpp"

#include "support/stops.hpp"
#include "unit/transcript.hpp"

using namespace troupe;
using namespace troupe::storage;
using namespace troupe::protocol;
using namespace test;

namespace {

struct counting_disk final : committer {
  int commits = 0;
  std::vector<change> last;
  void commit(const std::vector<change>& changes) override {
    ++commits;
    last = changes;
  }
  std::string refusal(std::uint64_t bytes) override { return bytes > 100 ? "no room" : ""; }
};

} // namespace

BOOST_AUTO_TEST_SUITE(group_commit_test)

BOOST_AUTO_TEST_CASE(what_is_held_leaves_only_with_a_commit_that_has_succeeded) {
  counting_disk disk;
  group_commit<int> commits("the test", "it waits");
  commits.add(disk, {{"key", "value"}}, 7);
  commits.retry(disk);
  BOOST_TEST(disk.commits == 1);
  BOOST_TEST(contains(broken_by([&] { commits.add(disk, {}, 8); }), "one commit at a time"));
  BOOST_TEST(commits.finish("the disk is full").empty());
  BOOST_TEST((commits.needs_retry() && commits.trouble() == "the disk is full"));
  commits.retry(disk);
  BOOST_TEST(commits.finish({}) == std::vector{7});
  BOOST_TEST((disk.commits == 2 && commits.held.empty() && commits.trouble().empty()));
}

BOOST_AUTO_TEST_CASE(a_failed_commit_takes_in_the_erasure_of_what_did_not_fit) {
  counting_disk disk;
  group_commit<int> commits("the test", "it waits");
  commits.add(disk, {{"large", "value"}, {"other", "value"}}, 7);
  commits.finish("the disk is full");
  commits.add(disk, {{"large", std::nullopt}}, 8);
  BOOST_TEST(disk.commits == 1);
  commits.retry(disk);
  BOOST_REQUIRE(disk.last.size() == 2U);
  BOOST_TEST((disk.last[0].key == "other" && disk.last[1].key == "large" && !disk.last[1].value));
  BOOST_TEST(commits.finish({}) == (std::vector{7, 8}));
}

BOOST_AUTO_TEST_CASE(writes_are_refused_when_they_do_not_fit_beside_those_not_yet_stored) {
  counting_disk disk;
  group_commit<int> commits("the test", "it waits");
  BOOST_TEST(commits.admit(disk, 60).empty());
  commits.add(disk, {{"key", "value"}}, 7);
  BOOST_TEST(commits.admit(disk, 60) == "no room");
  BOOST_TEST(commits.admit(disk, 40).empty());
  commits.finish({});
  BOOST_TEST(commits.admit(disk, 60).empty());
}

BOOST_AUTO_TEST_SUITE_END()

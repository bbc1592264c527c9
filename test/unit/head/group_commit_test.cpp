#include "head/group_commit.hpp"

#include "support/stops.hpp"
#include "unit/transcript.hpp"

using namespace troupe;
using namespace troupe::head;
using namespace troupe::protocol;
using namespace test;

namespace {

struct counting_disk final : committer {
  int commits = 0;
  void commit(const std::vector<change>& changes) override { commits += changes.empty() ? 0 : 1; }
};

} // namespace

BOOST_AUTO_TEST_SUITE(group_commit_test)

BOOST_AUTO_TEST_CASE(what_is_held_leaves_only_with_a_commit_that_has_succeeded) {
  counting_disk disk;
  group_commit<int> commits("the test", "it waits");
  commits.begin(disk, {{"key", "value"}}, 7);
  commits.retry(disk);
  BOOST_TEST(disk.commits == 1);
  BOOST_TEST(contains(broken_by([&] { commits.begin(disk, {}, 8); }), "one commit at a time"));
  BOOST_TEST(!commits.finish("the disk is full"));
  BOOST_TEST((commits.needs_retry() && commits.trouble() == "the disk is full"));
  commits.retry(disk);
  BOOST_TEST(commits.finish({}).value() == 7);
  BOOST_TEST((disk.commits == 2 && !commits.held && commits.trouble().empty()));
}

BOOST_AUTO_TEST_SUITE_END()

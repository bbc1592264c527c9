#include "core/memory.hpp"

#include "core/machine.hpp"
#include "scheduler/memory_watch.hpp"
#include "support/checks.hpp"
#include "support/folder.hpp"

using troupe::memory_gauge;

namespace {

/// The kernel's files for a machine with a million bytes and a little more.
struct machine {
  test::folder root;

  machine() {
    write("proc/meminfo", "MemTotal:    1000 kB\nMemFree: 1 kB\nMemAvailable:  500 kB\n");
  }

  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root / name).parent_path());
    std::ofstream(root / name) << text;
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(memory_test, machine)

BOOST_AUTO_TEST_CASE(a_machine_is_short_with_less_than_a_tenth_available) {
  const memory_gauge gauge(root.path());
  BOOST_TEST(gauge.limit() == 1'024'000U);
  BOOST_TEST(!gauge.is_short());
  write("proc/meminfo", "MemTotal: 1000 kB\nMemAvailable: 99 kB\n");
  BOOST_TEST(gauge.is_short());
}

BOOST_AUTO_TEST_CASE(memory_high_is_a_limit_past_which_the_node_must_act) {
  write("proc/self/cgroup", "0::/own\n");
  write("sys/fs/cgroup/own/memory.max", "max\n");
  write("sys/fs/cgroup/own/memory.high", "1000\n");
  write("sys/fs/cgroup/own/memory.current", "1000\n");
  const memory_gauge gauge(root.path());
  BOOST_TEST((gauge.limit() == 1000U && gauge.is_short() && gauge.headroom() == 10U));
  write("sys/fs/cgroup/own/memory.current", "1050\n");
  BOOST_TEST((gauge.headroom() == 0U));
}

BOOST_AUTO_TEST_CASE(the_node_acts_before_the_kernel_only_where_that_would_kill_all) {
  write("proc/self/cgroup", "0::/own\n");
  write("sys/fs/cgroup/own/memory.max", "1000\n");
  write("sys/fs/cgroup/own/memory.current", "990\n");
  write("sys/fs/cgroup/own/memory.stat", "inactive_file 100\n");
  write("sys/fs/cgroup/own/memory.oom.group", "0\n");
  BOOST_TEST(!memory_gauge(root.path()).headroom());
  write("sys/fs/cgroup/own/memory.oom.group", "1\n");
  BOOST_TEST((memory_gauge(root.path()).headroom() == 60U));
}

BOOST_AUTO_TEST_CASE(an_outer_cgroup_counts_and_its_page_cache_does_not) {
  write("proc/self/cgroup", "0::/outer/inner\n");
  write("sys/fs/cgroup/outer/memory.max", "1000\n");
  write("sys/fs/cgroup/outer/memory.current", "950\n");
  write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  write("sys/fs/cgroup/outer/inner/memory.events", "oom 9\noom_kill 2\n");
  const memory_gauge gauge(root.path());
  BOOST_TEST(gauge.limit() == 1000U);
  BOOST_TEST(gauge.kills().value_or(0) == 2U);
  BOOST_TEST(gauge.is_short());
  write("sys/fs/cgroup/outer/memory.stat", "anon 880\ninactive_file 40\nactive_file 30\n");
  BOOST_TEST(!gauge.is_short());
}

BOOST_AUTO_TEST_CASE(a_container_finds_its_first_version_cgroup_at_the_top) {
  write("proc/self/cgroup", "4:cpu,memory:/docker/abc\n0::/\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000\n");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "1900\n");
  write("sys/fs/cgroup/memory/memory.oom_control", "oom_kill_disable 0\noom_kill 3\n");
  const memory_gauge gauge(root.path());
  BOOST_TEST(gauge.limit() == 2000U);
  BOOST_TEST(gauge.kills().value_or(0) == 3U);
  BOOST_TEST(gauge.is_short());
}

BOOST_AUTO_TEST_CASE(each_recent_kill_explains_one_death) {
  write("proc/vmstat", "oom_kill 5\n");
  troupe::scheduler::memory_watch watch{memory_gauge(root.path())};
  troupe::instant now{1h};
  BOOST_TEST(!watch.claim_kill(now));
  write("proc/vmstat", "oom_kill 6\n");
  BOOST_TEST(watch.claim_kill(now += 1s));
  BOOST_TEST(!watch.claim_kill(now));
  write("proc/vmstat", "oom_kill 7\n");
  BOOST_TEST(!watch.claim_kill(now + 1min));
}

BOOST_AUTO_TEST_CASE(a_cgroup_of_either_version_limits_the_cores) {
  const int all = troupe::usable_cores(root.path());
  write("proc/self/cgroup", "0::/outer/inner\n");
  write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  BOOST_TEST(troupe::usable_cores(root.path()) == all);
  write("sys/fs/cgroup/outer/cpu.max", "50000 100000\n");
  BOOST_TEST(troupe::usable_cores(root.path()) == 1);
  write("proc/self/cgroup", "3:cpu,cpuacct:/docker/x\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  BOOST_TEST(troupe::usable_cores(root.path()) == all);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  BOOST_TEST(troupe::usable_cores(root.path()) == 1);
}

BOOST_AUTO_TEST_SUITE_END()

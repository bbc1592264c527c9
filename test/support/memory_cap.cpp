#include "support/memory_cap.hpp"

#include <iostream>

#include "core/cgroup.hpp"
#include "support/checks.hpp"

namespace test {

memory_cap::memory_cap(std::uint64_t mebibytes) {
  static int made = 0;
  const auto groups = read_file("/proc/self/cgroup");
  const auto first_version = troupe::cgroup_in(groups, "memory");
  unified_ = !first_version;
  folder_ = (unified_ ? "/sys/fs/cgroup" + troupe::cgroup_in(groups, "").value_or("/")
                      : "/sys/fs/cgroup/memory" + *first_version) +
            "/troupe-test-" + std::to_string(::getpid()) + '-' + std::to_string(++made);
  std::error_code refused;
  const auto limit = folder_ / (unified_ ? "memory.max" : "memory.limit_in_bytes");
  if (!create_directory(folder_, refused) || !exists(limit) ||
      !(std::ofstream(limit) << (mebibytes << 20U) << std::endl)) {
    remove(folder_, refused);
    std::cout << "skipped: this user cannot make a cgroup with a memory limit" << std::endl;
    std::_Exit(77);
  }
  std::ofstream(folder_ / (unified_ ? "memory.swap.max" : "memory.swappiness")) << 0;
}

memory_cap::~memory_cap() {
  std::error_code busy;
  BOOST_TEST(eventually([&] { return remove(folder_, busy); }), "a process is left in " << folder_);
}

std::vector<std::string> memory_cap::around(std::vector<std::string> words) const {
  words[0] = PROGRAMS "/" + words[0];
  words.insert(words.begin(),
               {"/bin/sh", "-c", R"(echo $$ >"$0" && exec "$@")", folder_ / "cgroup.procs"});
  return words;
}

std::uint64_t memory_cap::kills() const {
  return troupe::figure_in(read_file(folder_ / (unified_ ? "memory.events" : "memory.oom_control")),
                           "oom_kill")
      .value();
}

} // namespace test

#include "core/machine.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <sstream>
#include <thread>

#include <sched.h>
#include <unistd.h>

#include "core/cgroup.hpp"
#include "core/descriptor.hpp"
#include "core/memory.hpp"

namespace troupe {

int usable_cores(const std::filesystem::path& root) {
  cpu_set_t allowed;
  long cores = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                   ? CPU_COUNT(&allowed)
                   : static_cast<long>(std::thread::hardware_concurrency());
  const auto [unified, folders] = cgroups_of(root, "cpu");
  for (const auto& folder : folders) {
    std::istringstream share(unified ? text_of(folder / "cpu.max")
                                     : text_of(folder / "cpu.cfs_quota_us") + ' ' +
                                           text_of(folder / "cpu.cfs_period_us"));
    if (long quota = 0, period = 0; share >> quota >> period && quota > 0 && period > 0)
      cores = std::min(cores, (quota - 1) / period + 1);
  }
  return static_cast<int>(std::max(cores, 1L));
}

std::uint64_t default_store_bytes() {
  return std::min(std::min(memory_gauge().limit(), address_space_left()) / 10 * 3, largest_file());
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

std::optional<std::string> environment(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr && *text != '\0' ? std::optional<std::string>(text) : std::nullopt;
}

} // namespace troupe

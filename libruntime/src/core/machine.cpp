#include "core/machine.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <thread>

#include <sched.h>
#include <unistd.h>

#include "core/descriptor.hpp"
#include "core/memory.hpp"

namespace troupe {

int usable_cores() {
  cpu_set_t allowed;
  long cores = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                   ? CPU_COUNT(&allowed)
                   : static_cast<long>(std::thread::hardware_concurrency());
  long quota = 0;
  long period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0)
    cores = std::min(cores, (quota + period - 1) / period);
  return static_cast<int>(std::max(cores, 1L));
}

std::uint64_t default_store_bytes() {
  return std::min(memory_gauge().limit() / 10 * 3, largest_file());
}

std::optional<std::string> environment(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr && *text != '\0' ? std::optional<std::string>(text) : std::nullopt;
}

} // namespace troupe

#include "config/variables.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <unistd.h>

#include "core/text.hpp"

namespace troupe::config {

std::vector<std::string> misspelt_variables() {
  constexpr std::string_view prefix = "TROUPE_";
  const std::vector<std::string_view> settings{
      "ADDRESS",   "BACKLOG",   "CLUSTER",      "CPUS",         "DASHBOARD",      "DRAIN_ON_STOP",
      "GPUS",      "HEAD",      "HISTORY",      "HISTORY_FILE", "HOST_LIBRARIES", "IN_PROCESS",
      "KILL_SEED", "WATCH",     "KEEP_ENV",     "LINEAGE",      "LISTEN",         "LOG",
      "MAX_SLOTS", "NAME",      "NODE_TIMEOUT", "RESOURCES",    "SECRET",         "SECRET_FILE",
      "SPILL_DIR", "STATE_DIR", "STORE",        "DATABASE",     "RESUME",         "RESUME_REBUILT"};
  // Those of compose and of `troupe launch`, which look like some of the above.
  const std::vector<std::string_view> others{"BASE", "IMAGE", "PORT", "NODE", "SIZE"};
  std::vector<std::string> warnings;
  for (char** each = environ; each != nullptr && *each != nullptr; ++each) {
    std::string_view name = *each;
    if (!name.starts_with(prefix))
      continue;
    name = name.substr(prefix.size(), name.find('=') - prefix.size());
    if (const auto meant = nearest(name, settings);
        meant && meant != name && std::find(others.begin(), others.end(), name) == others.end())
      warnings.push_back(
          fmt::format("{0}{1} is ignored; did you mean {0}{2}?", prefix, printable(name), *meant));
  }
  return warnings;
}

} // namespace troupe::config

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/choice.hpp"
#include "hosts.hpp"

namespace troupe::cli {

/// As they were typed.
struct launch_flags {
  std::optional<std::string> ranks;
  std::optional<std::string> nodes;
  std::optional<std::string> map_by;
  std::optional<std::string> cpus;
  std::optional<std::string> gpus;
  std::optional<std::string> restarts;
  std::optional<std::string> timeout;
  bool oversubscribe = false;
  bool wait = false;
  bool dry_run = false;
};

/// Gives the exit status.
int launch(config::choice where, const launch_flags& flags, const host_flags& hosts,
           const std::vector<std::string>& command, bool json);

} // namespace troupe::cli

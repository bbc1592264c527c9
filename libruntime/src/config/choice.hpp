/// Which cluster a program or a verb means, by its options and the environment.
#pragma once

#include <optional>
#include <string>

#include "config/cluster.hpp"

namespace troupe::config {

/// What was given in code or on the command line, and so beats the environment.
struct choice {
  /// Empty for no cluster at all.
  std::optional<std::string> file{};
  std::optional<std::string> head{};
  std::optional<std::string> secret_file{};
  std::optional<std::string> state_dir{};
};

/// Gives nothing if neither a file nor a head is named. Throws `error`.
std::optional<cluster> choose_cluster(const choice& given);

} // namespace troupe::config

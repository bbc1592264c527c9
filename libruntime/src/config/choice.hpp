/// Which cluster a program or a verb means, by its options and the environment.
#pragma once

#include <optional>
#include <string>

#include "config/cluster.hpp"
#include "core/descriptor.hpp"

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

/// The same for coordination, where what a node advertises comes before the other variables.
std::optional<cluster> choose_coordinator(const choice& given);

/// Tells this process's children where the coordination service is, by their environment. They read
/// the secret from a file in memory, which lasts as long as the result. Throws `error`.
descriptor advertise_coordinator(const std::vector<address>& heads, const std::string& secret);

/// What those two go by.
constexpr const char* coordinator_variable = "TROUPE_COORDINATOR";
constexpr const char* coordinator_secret_variable = "TROUPE_COORDINATOR_SECRET_FILE";

} // namespace troupe::config

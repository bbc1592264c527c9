#pragma once

#include <functional>

#include "config/cluster.hpp"

namespace troupe::cli {

struct entity_flags {
  /// Of a program that runs alone, in place of a cluster.
  std::optional<std::string> state_dir;
  bool all = false;
};

/// `words` are an action and its operands. `cluster` is called only if one is needed.
void entities(const std::function<config::cluster()>& cluster, const entity_flags& flags,
              const std::vector<std::string>& words, bool as_json);

} // namespace troupe::cli

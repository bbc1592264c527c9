/// `kv`, `barrier` and `groups`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/choice.hpp"

namespace troupe::cli {

/// As they were typed.
struct coordination_flags {
  std::optional<std::string> group;
  std::optional<std::string> timeout;
  std::optional<std::string> rank;
  std::optional<std::string> size;
  std::optional<std::string> generation;
  std::optional<std::string> remove;
  bool replace = false;
  bool no_wait = false;
  bool raw = false;
};

/// `operands` are the action, the key and any value.
void kv(const config::choice& where, const coordination_flags& flags,
        const std::vector<std::string>& operands, bool json);
void barrier(const config::choice& where, const coordination_flags& flags,
             const std::vector<std::string>& operands);
void groups(const config::choice& where, const coordination_flags& flags, bool json);

} // namespace troupe::cli

/// From the handles that users hold to what is behind them.
#pragma once

#include <vector>

#include <fmt/core.h>

#include "worker/client.hpp"

namespace troupe::detail {

inline entry& entry_of(const handle& target, const char* what = "ref") {
  if (target.get() == nullptr)
    throw error(fmt::format("the {} is empty: it was made by default, or moved from", what));
  return *target.get();
}

/// All belong to one runtime, or this throws.
inline std::vector<entry*> entries_of(const std::vector<const handle*>& targets) {
  std::vector<entry*> entries;
  entries.reserve(targets.size());
  for (const auto* each : targets) {
    entries.push_back(&entry_of(*each));
    if (entries.back()->owner != entries.front()->owner)
      throw error("refs of different runtimes cannot be waited for together");
  }
  return entries;
}

} // namespace troupe::detail

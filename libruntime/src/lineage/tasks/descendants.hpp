/// What a run that was cut short has left behind, which decides whether it can be thrown away.
#pragma once

#include "lineage/objects/copy_manager.hpp"

namespace troupe::lineage {

/// The steps of one task or actor that follow `after`, up to and including `last`.
struct step_range {
  object_id taker;
  /// Null if they have left nothing there.
  const journal* steps;
  std::uint64_t after;
  std::uint64_t last;
};

/// The unfinished tasks that come from those steps, at any depth. Nothing if any of the steps or of
/// those tasks has changed an actor or run at most once.
std::optional<std::vector<task_id>> harmless_descendants(const object_directory& objects,
                                                         const step_range& range);

} // namespace troupe::lineage

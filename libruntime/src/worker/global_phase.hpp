/// Whether a process is constructing or destroying its globals. All of this works before any static
/// initialiser has run.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>

#include "protocol/host_setup.hpp"
#include "protocol/worker_setup.hpp"

namespace troupe::worker {

/// Only a process that `repeats_initialisers` comes to the last.
enum class global_phase : std::uint8_t { constructing, running, destroying };

inline constinit std::atomic<global_phase> phase_of_globals = global_phase::constructing;

/// This is a worker or a detached actor's driver, in the static initialisers that the job's driver
/// has run before.
inline bool repeats_initialisers() {
  return phase_of_globals == global_phase::constructing &&
         (std::getenv(protocol::worker_variable) != nullptr ||
          std::getenv(protocol::host_variable) != nullptr);
}

/// As that, or in the destructors of what those have made, which the job's driver has yet to run.
inline bool runs_code_of_globals() {
  return phase_of_globals == global_phase::destroying || repeats_initialisers();
}

} // namespace troupe::worker

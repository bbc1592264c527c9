#pragma once

namespace troupe {

[[noreturn]] void broken_invariant(const char* what) noexcept;

/// Stops the process if Troupe itself has a bug. Stays on in release builds.
inline void invariant(bool holds, const char* what) noexcept {
  if (!holds) [[unlikely]]
    broken_invariant(what);
}

} // namespace troupe

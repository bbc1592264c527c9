/// For the functions that Troupe defines in place of a system library's.
#pragma once

#include <atomic>

#include <dlfcn.h>

namespace troupe::worker {

/// The function of that name which `Own` stands before. It takes no lock, and works before any
/// static initialiser has run.
template <auto Own, class Function = decltype(Own)> Function next_function(const char* name) {
  static constinit std::atomic<void*> found = nullptr;
  if (found.load(std::memory_order_relaxed) == nullptr)
    found.store(::dlsym(RTLD_NEXT, name), std::memory_order_relaxed);
  return reinterpret_cast<Function>(found.load(std::memory_order_relaxed));
}

} // namespace troupe::worker

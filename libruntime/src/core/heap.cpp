#include "core/heap.hpp"

#include <utility>

#include <malloc.h>
#include <sys/resource.h>

#include "core/limits.hpp"

namespace troupe {

heap_keeper::heap_keeper() {
  // Left to itself, `malloc` raises both with the largest block that it has seen, and the end of
  // each thread's heap then keeps up to 64 MiB that `malloc_trim` does not reach.
  ::mallopt(M_MMAP_THRESHOLD, 4 * limits::mib);
  ::mallopt(M_TRIM_THRESHOLD, 256 * limits::kib);
}

void heap_keeper::tidy() {
  constexpr long many_pages = 256;
  rusage used{};
  ::getrusage(RUSAGE_SELF, &used);
  const auto faults = used.ru_minflt;
  const bool growing = faults - std::exchange(faults_seen_, faults) >= many_pages;
  if (growing || faults - faults_trimmed_ < many_pages)
    return;
  faults_trimmed_ = faults;
  ::malloc_trim(0);
}

} // namespace troupe

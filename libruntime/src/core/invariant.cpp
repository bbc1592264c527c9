#include "core/invariant.hpp"

#include <cstdio>
#include <cstdlib>

namespace troupe {

void broken_invariant(const char* what) noexcept {
  std::fprintf(stderr, "troupe: internal error, please report it: %s\n", what);
  std::abort();
}

} // namespace troupe

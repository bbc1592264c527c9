#include "core/forks.hpp"

#include <pthread.h>

namespace troupe {

fork_guard::fork_guard() {
  [[maybe_unused]] static const int counting = ::pthread_atfork(nullptr, nullptr, [] { ++forks_; });
}

} // namespace troupe

// A library of a program's own. It is built twice, with another RATE.
#include <cstdlib>

int rate_of_library() { return RATE; }

namespace {

const bool refuses_workers = [] {
  if (std::getenv("REFUSE_WORKERS") != nullptr && std::getenv("TROUPE_WORKER") != nullptr)
    std::abort();
  return true;
}();

} // namespace

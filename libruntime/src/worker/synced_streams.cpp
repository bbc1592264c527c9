#include "worker/synced_streams.hpp"

#include <cstdlib>
#include <ios>

#include <dlfcn.h>

#include "protocol/worker_setup.hpp"

namespace troupe::worker {
namespace {
constinit bool keeps_in_sync = false;
} // namespace

void keep_streams_in_sync() { keeps_in_sync = true; }

} // namespace troupe::worker

[[gnu::weak]] bool std::ios_base::sync_with_stdio(bool sync) {
  // The variable tells a worker that is still running its static initialisers.
  if (troupe::worker::keeps_in_sync || std::getenv(troupe::protocol::worker_variable) != nullptr)
    return true;
  static auto* const next =
      reinterpret_cast<bool (*)(bool)>(::dlsym(RTLD_NEXT, "_ZNSt8ios_base15sync_with_stdioEb"));
  return next(sync);
}

#include "observe/streams.hpp"

#include <cstdlib>
#include <iostream>

#include <dlfcn.h>

#include "protocol/worker_setup.hpp"

namespace troupe::observe {
namespace {

template <class Letter> void flush_if_holding(std::basic_ostream<Letter>& stream) {
  struct opened : std::basic_streambuf<Letter> {
    static bool holds_text(const std::basic_streambuf<Letter>& buffer) {
      return (buffer.*&opened::pptr)() != (buffer.*&opened::pbase)();
    }
  };
  // Not by the stream, which may have been told to throw.
  if (auto* buffer = stream.rdbuf(); buffer != nullptr && opened::holds_text(*buffer))
    buffer->pubsync();
}

constinit bool keeps_in_sync = false;

} // namespace

void keep_streams_in_sync() { keeps_in_sync = true; }

void flush_unsynced_streams() {
  flush_if_holding(std::cout);
  flush_if_holding(std::clog);
  flush_if_holding(std::wcout);
}

} // namespace troupe::observe

[[gnu::weak]] bool std::ios_base::sync_with_stdio(bool sync) {
  using troupe::observe::keeps_in_sync;
  // The variable tells a worker that is still running its static initialisers.
  if (keeps_in_sync || std::getenv(troupe::protocol::worker_variable) != nullptr)
    return true;
  static auto* const next =
      reinterpret_cast<bool (*)(bool)>(::dlsym(RTLD_NEXT, "_ZNSt8ios_base15sync_with_stdioEb"));
  return next(sync);
}

#include "observe/streams.hpp"

#include <iostream>

namespace troupe::observe {
namespace {

template <class Letter> void flush_if_holding(std::basic_ostream<Letter>& stream) {
  struct opened : std::basic_streambuf<Letter> {
    static bool holds_text(const std::basic_streambuf<Letter>& buffer) {
      return (buffer.*&opened::pptr)() != (buffer.*&opened::pbase)();
    }
  };
  // The buffer is flushed directly, as the stream may have been told to throw.
  if (auto* buffer = stream.rdbuf(); buffer != nullptr && opened::holds_text(*buffer))
    buffer->pubsync();
}

} // namespace

void flush_unsynced_streams() {
  flush_if_holding(std::cout);
  flush_if_holding(std::clog);
  flush_if_holding(std::wcout);
}

} // namespace troupe::observe

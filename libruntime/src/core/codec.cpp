// The parts of the codec that would swell every record's code.
#include "core/codec.hpp"

#include <array>

namespace troupe::codec {

char* byte_writer::long_number(char* at, std::uint64_t value) { return varint::write(at, value); }

varint::reading decoder::long_number(const char* at, std::size_t left) {
  std::array<char, varint::longest> last{};
  if (left < last.size())
    std::copy_n(std::exchange(at, last.data()), left, last.data());
  const auto found = varint::read(at);
  if (found.size > std::min(left, varint::longest))
    refuse();
  return found;
}

void decoder::copy(std::string& text, const char* from, std::size_t size) {
  text.append(from, size);
}

void decoder::refuse() { throw malformed(); }

} // namespace troupe::codec

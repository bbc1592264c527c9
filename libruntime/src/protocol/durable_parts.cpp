#include "protocol/durable_parts.hpp"

#include <boost/endian/conversion.hpp>

#include "core/codec.hpp"

namespace troupe::protocol {

void append_to_key(std::string& key, std::uint64_t number) {
  boost::endian::native_to_big_inplace(number);
  key.append(reinterpret_cast<const char*>(&number), sizeof number);
}

std::uint64_t number_in_key(std::string_view key, std::size_t at) {
  if (key.size() < at + sizeof(std::uint64_t))
    throw codec::malformed();
  return boost::endian::load_big_u64(reinterpret_cast<const unsigned char*>(key.data()) + at);
}

std::string step_key(std::uint64_t serial) {
  std::string key{static_cast<char>(part_kind::step)};
  append_to_key(key, serial);
  return key;
}

std::string observation_key(object_id taker, std::optional<std::uint64_t> step) {
  std::string key{static_cast<char>(part_kind::observation)};
  append_to_key(key, taker.high);
  append_to_key(key, taker.low);
  if (step)
    append_to_key(key, *step);
  return key;
}

} // namespace troupe::protocol

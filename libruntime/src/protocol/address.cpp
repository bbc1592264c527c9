#include "protocol/address.hpp"

#include <xxhash.h>

#include "core/codec.hpp"
#include "protocol/durable_parts.hpp"

namespace troupe::protocol {

address address::in(std::string_view bytes) {
  const group_id group{number_in_key(bytes, 0)};
  bytes.remove_prefix(sizeof group);
  const auto type_ends = bytes.find('\0');
  if (type_ends == std::string_view::npos)
    throw codec::malformed();
  return {group, bytes.substr(0, type_ends), bytes.substr(type_ends + 1)};
}

std::string address::bytes() const {
  std::string all;
  all.reserve(sizeof group + type.size() + 1 + key.size());
  append_to_key(all, static_cast<std::uint64_t>(group));
  all.append(type).append(1, '\0').append(key);
  return all;
}

actor_id address::id() const {
  if (!is_entity())
    return detached_actor_of(group);
  return {XXH3_64bits_withSeed(key.data(), key.size(), static_cast<std::uint64_t>(group)),
          detail::entity_mark};
}

group_id group_of_type(std::string_view mangled) {
  return group_id{XXH3_64bits(mangled.data(), mangled.size())};
}

shard_index shard_of(std::string_view key, std::size_t shards) {
  return static_cast<shard_index>(XXH3_64bits(key.data(), key.size()) % shards);
}

} // namespace troupe::protocol

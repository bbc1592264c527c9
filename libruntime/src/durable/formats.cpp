#include "durable/formats.hpp"

#include "core/codec.hpp"

namespace troupe::durable {

using protocol::append_to_key;

std::string key_of(row_kind kind, group_id group) {
  std::string key{static_cast<char>(kind)};
  append_to_key(key, static_cast<std::uint64_t>(group));
  return key;
}

std::string key_of(row_kind kind, group_id group, shard_index shard) {
  return key_of(kind, group) += static_cast<char>(shard);
}

std::string key_of(row_kind kind, group_id group, shard_index shard, std::string_view actor) {
  auto key = key_of(kind, group, shard);
  key += static_cast<char>(actor.size() >> 8U);
  key += static_cast<char>(actor.size());
  return std::move(key += actor);
}

std::string key_of(owner_part kind) { return {static_cast<char>(kind)}; }

std::string key_of(owner_part kind, std::uint64_t number) {
  auto key = key_of(kind);
  append_to_key(key, number);
  return key;
}

std::string key_of(owner_part kind, object_id id) {
  auto key = key_of(kind, id.high);
  append_to_key(key, id.low);
  return key;
}

std::pair<std::string_view, std::string_view> actor_in(std::string_view key) {
  constexpr std::size_t start = 1 + sizeof(group_id) + 1 + 2;
  if (key.size() < start)
    throw codec::malformed();
  const auto length = protocol::number_in_key(key, start - sizeof(std::uint64_t)) & 0xffffU;
  if (key.size() < start + length)
    throw codec::malformed();
  return {key.substr(start, length), key.substr(start + length)};
}

std::vector<storage::change> erasure_of(group_id group) {
  std::vector<storage::change> all;
  for (const auto kind : {row_kind::element, row_kind::group, row_kind::count, row_kind::part,
                          row_kind::receipts, row_kind::state, row_kind::wake})
    all.push_back({key_of(kind, group), std::nullopt, true});
  return all;
}

} // namespace troupe::durable

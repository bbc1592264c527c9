/// How durable actors are named. All of this is stored.
#pragma once

#include "protocol/durable.hpp"

namespace troupe::protocol {

constexpr shard_index shards_of_a_type = 256;

/// An entity's handle has it beside its id, and so do the handles of a durable actor's channels.
struct address {
  group_id group{};
  /// An entity's class's mangled name, and its key. Both are empty for a detached actor.
  std::string_view type{};
  std::string_view key{};

  /// It views the bytes. Throws `codec::malformed`.
  static address in(std::string_view bytes);
  std::string bytes() const;
  bool is_entity() const { return !type.empty(); }
  /// Two entities may have the same.
  actor_id id() const;
};

group_id group_of_type(std::string_view mangled);
inline group_id group_of(actor_id detached) { return group_id{detached.high}; }
inline actor_id detached_actor_of(group_id group) {
  return {static_cast<std::uint64_t>(group), detail::detached_mark};
}

inline shard_index shards_of(const actor_origin& group) {
  return group.is_entity ? shards_of_a_type : 1;
}
shard_index shard_of(std::string_view key, std::size_t shards);

/// The id within a host of the call for a request, and the other way round. The caller may be in
/// the same tracker.
inline task_id counterpart_of(task_id id) { return {id.high ^ 0x686f73746564U, id.low}; }

/// The `arguments` of a call to a durable actor, of its constructor, and of a channel's builtins.
struct portable_arguments {
  /// As `address::bytes`.
  std::string address{};
  /// The bytes of each. One that is empty is the task's next input.
  std::vector<std::optional<std::string>> parts{};
};

} // namespace troupe::protocol

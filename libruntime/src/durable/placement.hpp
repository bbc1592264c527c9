/// Which owner has which shards.
#pragma once

#include "protocol/durable.hpp"

namespace troupe::durable {

/// One shard, as the registry sees it.
struct seat {
  enum class state : std::uint8_t { vacant, granted, serving, revoked };

  state now = state::vacant;
  /// Unless it is vacant.
  link_id owner{};
  protocol::grant_id grant{};
};

/// By owner.
using shard_lists = std::map<link_id, std::vector<protocol::shard_index>>;

struct moves {
  shard_lists to_revoke;
  shard_lists to_grant;
};

/// The fewest moves towards an even share for each of `takers`, and none for any other owner. A
/// shard is granted only once it is vacant, so call it again after each release.
moves even_out(const std::vector<seat>& seats, const std::vector<link_id>& takers);

} // namespace troupe::durable

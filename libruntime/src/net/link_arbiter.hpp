#pragma once

#include <map>
#include <optional>

#include "core/ids.hpp"

namespace troupe::net {

/// The first words on a link, from the end that has dialled it.
struct link_greeting {
  /// Who has dialled: a job, a node or a service's client, in any of its processes.
  object_id peer{};
  /// Greater for each of that peer's dials. Being the time, it holds across restarts too.
  std::int64_t generation = 0;

  friend bool operator==(const link_greeting&, const link_greeting&) = default;
};

/// Decides which of a peer's two links holds. A peer dials again only when it has given up on its
/// link, which this end may not see for seconds yet. So the later one wins, and no service hears of
/// it until it has heard that the earlier is lost.
///
/// An earlier link that comes in late has brought no record, as its dialler sends none until this
/// end has answered. So only links that are open need to be remembered.
class link_arbiter {
public:
  /// Gives the link that must close, if any: this one, or the one that it replaces.
  std::optional<link_id> admit(link_id link, link_greeting from) {
    const auto [known, fresh] = peers_.try_emplace(from.peer, holder{link, from.generation});
    if (fresh)
      return std::nullopt;
    if (known->second.generation > from.generation)
      return link;
    return std::exchange(known->second, {link, from.generation}).link;
  }

  /// Nothing unless that is the greeting of the link that holds.
  std::optional<link_id> link_of(link_greeting from) const {
    const auto known = peers_.find(from.peer);
    return known != peers_.end() && known->second.generation == from.generation
               ? std::optional(known->second.link)
               : std::nullopt;
  }

  void forget(link_id link) {
    std::erase_if(peers_, [&](const auto& each) { return each.second.link == link; });
  }

private:
  struct holder {
    link_id link;
    std::int64_t generation;
  };

  std::map<object_id, holder> peers_;
};

} // namespace troupe::net

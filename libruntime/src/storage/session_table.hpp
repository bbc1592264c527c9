#pragma once

#include <map>
#include <set>

#include "core/codec.hpp"
#include "core/ids.hpp"
#include "core/time.hpp"

namespace troupe::storage {

/// A service's clients, and the receipts by which a call that is sent again counts once. A client
/// has a session for as long as it has a link. Its receipts outlast that, until it confirms them or
/// has been absent for too long.
template <class Session, class Key, class Receipt> class session_table {
public:
  struct session {
    object_id client;
    Session data{};
  };

  const std::map<link_id, session>& sessions() const { return sessions_; }
  /// Null if that link has none.
  session* on(link_id link) {
    const auto found = sessions_.find(link);
    return found == sessions_.end() ? nullptr : &found->second;
  }
  std::optional<link_id> link_of(object_id client) const { return clients_.at(client).link; }

  /// Throws `codec::malformed` if the link or the client has a session already, as the gateway ends
  /// a client's older link first.
  void open(link_id link, object_id client, Session data = {}) {
    if (sessions_.contains(link) || clients_[client].link)
      throw codec::malformed();
    clients_[client].link = link;
    sessions_.emplace(link, session{client, std::move(data)});
  }

  std::optional<session> close(link_id link, instant now) {
    auto gone = sessions_.extract(link);
    if (!gone)
      return std::nullopt;
    const auto own = clients_.find(gone.mapped().client);
    own->second.link.reset();
    own->second.absent_since = now;
    if (own->second.receipts.empty())
      clients_.erase(own);
    return std::move(gone.mapped());
  }

  /// Null if there is none.
  Receipt* find(const Key& key) {
    const auto found = receipts_.find(key);
    return found == receipts_.end() ? nullptr : &found->second;
  }
  void add(object_id client, const Key& key, Receipt receipt) {
    clients_[client].receipts.insert(key);
    receipts_.insert_or_assign(key, std::move(receipt));
  }
  /// False if that client has no such receipt.
  bool erase(object_id client, const Key& key) {
    const auto own = clients_.find(client);
    if (own == clients_.end() || own->second.receipts.erase(key) == 0)
      return false;
    if (own->second.receipts.empty() && !own->second.link)
      clients_.erase(own);
    return receipts_.erase(key) > 0;
  }
  std::set<Key> receipts_of(object_id client) const {
    return clients_.contains(client) ? clients_.at(client).receipts : std::set<Key>();
  }

  /// Those that have receipts, and have had no link since before `time`.
  std::vector<object_id> absent_before(instant time) const {
    std::vector<object_id> found;
    for (const auto& [id, each] : clients_)
      if (!each.link && each.absent_since < time)
        found.push_back(id);
    return found;
  }
  bool any_absent() const { return clients_.size() > sessions_.size(); }
  /// Call once the stored receipts are loaded, when no client has a link yet.
  void count_absence_from(instant now) {
    for (auto& [id, each] : clients_)
      each.absent_since = now;
  }

private:
  struct client_record {
    std::optional<link_id> link;
    instant absent_since{};
    std::set<Key> receipts;
  };

  std::map<link_id, session> sessions_;
  std::map<object_id, client_record> clients_;
  std::map<Key, Receipt> receipts_;
};

} // namespace troupe::storage

#pragma once

#include "coordination/formats.hpp"
#include "coordination/outflow.hpp"
#include "storage/group_commit.hpp"
#include "storage/session_table.hpp"

namespace troupe::coordinator {

/// What the service needs done outside itself.
class effects : public storage::committer {
public:
  virtual void tell(link_id link, outbox<from_service>& news) = 0;
  /// Random, and never zero.
  virtual std::uint64_t new_incarnation() = 0;

protected:
  ~effects() = default;
};

/// A call that has not been answered.
struct ticket {
  link_id link;
  std::uint64_t number;

  auto operator<=>(const ticket&) const = default;
};

/// Stands between a service's state and its clients. Nothing that follows from a change leaves
/// before that change is stored, and a call that is sent again counts once.
class session_layer {
public:
  /// The name is for the log.
  explicit session_layer(const std::string& service) : commit_(service, service + " waits") {}

  /// Throws `codec::malformed`.
  void load_receipt(const row_key& row, std::string_view value);
  void start(effects& outside) { outside_ = &outside; }

  void on(link_id from, greet record);
  void on(link_id from, forget record);
  void on(link_id from, resume) { out_.resumed(from); }
  void link_lost(link_id link);
  bool knows(link_id link) const { return clients_.sessions().contains(link); }
  /// False if there is nothing to do for the call, as it has been carried out already.
  bool admit(ticket call);

  /// A key that starts as those of receipts do is the session layer's own. A null value erases.
  void store_under(std::string key, bytes_ptr value) {
    changes_[std::move(key)] = std::move(value);
  }
  void store(const row_key& row, bytes_ptr value) {
    store_under(codec::encode(row), std::move(value));
  }
  void erase(const row_key& row) { store(row, nullptr); }
  /// Counts bytes against the service's limit and its disk, or gives why not.
  status charge(std::size_t bytes, std::size_t in_place_of = 0);
  /// The same for the disk alone.
  status find_room(std::size_t bytes);
  /// For bytes that are stored already, whatever the limit.
  void note_loaded(std::size_t bytes) { charged_ += bytes; }
  void refund(std::size_t bytes) { charged_ -= bytes; }

  /// Replies to a call that is safe to carry out again.
  void answer(ticket call, status outcome, bytes_ptr value = {},
              std::vector<listed_key> entries = {});
  /// Replies to a call that must count once, and stores the reply as its receipt.
  void acknowledge(ticket call, status outcome = {}, bytes_ptr value = {});
  /// Lets a call wait. `withdraw` runs if its client gives up or goes before it is answered. False
  /// if it has been refused instead.
  bool park(ticket call, std::function<void()> withdraw);
  void raise(link_id link, alarm news);
  void tell_terms(ticket call, barrier_time time);

  /// `problem` is empty on success. Otherwise call `retry` later.
  void committed(const std::string& problem);
  bool is_storing() const { return !commit_.held.empty(); }
  bool needs_retry() const { return commit_.needs_retry(); }
  void retry() { commit_.retry(*outside_); }
  /// While this holds, clients send only the calls that erase.
  bool in_trouble() const { return !commit_.trouble().empty(); }
  void flush();

  bool needs_sweeps() const { return clients_.any_absent() || !discarded_.empty(); }
  void sweep();

private:
  /// By number: how to withdraw each call that waits.
  using parked_calls = std::map<std::uint64_t, std::function<void()>>;
  using held_items = std::vector<std::pair<link_id, outflow::item>>;

  void hold(ticket call, reply next);
  void discard_receipt(object_id client, std::uint64_t number);
  void greet_back(link_id link);
  void release(held_items items);

  effects* outside_ = nullptr;
  storage::session_table<parked_calls, std::pair<object_id, std::uint64_t>, reply> clients_;
  /// Moved on by each sweep, so that no time counts in which the head was not running.
  instant swept_{};
  std::size_t charged_ = 0;

  /// For the next commit. A null value erases.
  std::map<std::string, bytes_ptr> changes_;
  /// Receipts to erase, which are worth no commit of their own.
  std::vector<row_key> discarded_;
  held_items held_;
  storage::group_commit<held_items> commit_;
  outflow out_;
};

} // namespace troupe::coordinator

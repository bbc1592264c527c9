#pragma once

#include "durable/owner_context.hpp"

namespace troupe::durable {

/// One durable actor's channels, and the reads that wait for them. Its owner serves those from
/// storage, so a reader keeps no actor in a host.
class channel_table {
public:
  /// The prefixes of the keys of the actor's parts, and of its elements.
  channel_table(owner_context& node, std::string parts, std::string elements)
      : node_(node), parts_(std::move(parts)), elements_(std::move(elements)) {}

  void load(std::uint64_t number, const stored_channel& stored) { channels_[number] = stored; }
  bool has_channels() const { return !channels_.empty(); }
  bool has_reads() const { return !reads_.empty(); }
  bool has_read(task_id id) const { return reads_.contains(id); }
  /// When the elements of one that was dropped are to go.
  wall_time next_expiry() const;

  void write(const protocol::channel_write& sent, round_part& next);
  /// The state has the keys among those, and has dropped any other channel.
  void set_held(const std::vector<object_id>& named);
  /// Stores what has changed, and erases what has expired.
  void store(round_part& next);

  void add_read(const protocol::ticket& asked, protocol::channel_read wish);
  void drop_read(task_id id) { reads_.erase(id); }
  /// Answers those that it can, in the next round. With `may_be_new`, a call is running that may
  /// have made a channel.
  void serve(round_part& next, bool may_be_new);

private:
  struct read {
    object_id job;
    protocol::channel_read wish;
  };

  std::string element_key(std::uint64_t channel, std::optional<std::uint64_t> position = {}) const;
  /// For a read that has no element to get. Null if it is to wait.
  protocol::value_ptr outcome_of(const protocol::channel_read& wish, bool may_be_new) const;

  owner_context& node_;
  std::string parts_;
  std::string elements_;
  std::map<std::uint64_t, stored_channel> channels_;
  std::set<std::uint64_t> changed_;
  std::map<task_id, read> reads_;
};

} // namespace troupe::durable

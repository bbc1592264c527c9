#pragma once

#include "durable/owner_context.hpp"

namespace troupe::durable {

/// One shard's record of its requests, by which one that is sent again counts once. A receipt is
/// stored with the shard's next change, unless it has been confirmed by then. So a call that has
/// changed nothing needs no write, and cannot run again behind one that has. The next owner may run
/// it again, so an answer names its grant.
class receipt_table {
public:
  /// `prefix` is that of its rows.
  receipt_table(owner_context& node, protocol::grant_id grant, std::string prefix)
      : node_(node), grant_(grant), prefix_(std::move(prefix)) {}

  const std::string& prefix() const { return prefix_; }
  void load(const protocol::row& stored);

  /// Even if it changes nothing. Call it before `admit`.
  void store_before_answering(task_id id, round_part& next);
  /// True if it is new. Otherwise it is answered now, or will be.
  bool admit(const protocol::ticket& asked);
  /// For one that was stored unfinished. It may have been admitted already.
  void readmit(const protocol::ticket& asked);
  /// Only its id, if it has been confirmed.
  protocol::ticket ticket_of(task_id id) const;
  bool has_unfinished_of(object_id job) const;
  bool empty() const { return receipts_.empty(); }

  /// Its result is to go with the next round.
  void finish(task_id id, protocol::value_ptr result, round_part& next);
  /// That round has ended.
  void release(task_id id);
  /// Answers so, with no receipt, all that have had no answer. Durable callers' are left to wait.
  void refuse_unreleased(const protocol::value_ptr& refusal) const;
  void confirm(task_id id);
  void confirm_all_of(object_id job);

  /// Whether some rows have only confirmed receipts.
  bool has_garbage() const { return !garbage_.empty(); }
  /// Call it last before each round.
  void write(round_part& next, bool collects_garbage);
  /// Drops those whose callers have vanished, or have stored their results.
  void expire(round_part& next);

private:
  struct receipt {
    object_id job;
    std::string backing;
    std::uint64_t digest = 0;
    protocol::value_ptr result{};
    instant since{};
    /// Its row's serial number, or zero.
    std::uint64_t row = 0;
    bool is_released = false;
  };

  std::string key_of_row(std::uint64_t serial) const;
  void answer(object_id job, task_id id, const protocol::value_ptr& result) const;
  template <class Test> void confirm_if(Test test);

  owner_context& node_;
  protocol::grant_id grant_;
  std::string prefix_;
  id_map<receipt> receipts_;
  /// Those that have results and no row. Some have been confirmed since.
  std::vector<task_id> unstored_;
  /// Those that are not to be answered until a round has stored them.
  id_set must_store_;
  /// The other hosts that have sent an unanswered request. Any one may be its caller's present one.
  std::set<std::pair<task_id, object_id>> also_asked_;
  /// How many receipts each row still has.
  std::map<std::uint64_t, std::size_t> rows_;
  std::uint64_t last_row_ = 0;
  std::vector<std::uint64_t> garbage_;
};

} // namespace troupe::durable

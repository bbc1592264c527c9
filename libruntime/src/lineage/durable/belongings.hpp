#pragma once

#include <set>
#include <unordered_map>

#include "lineage/durable/stored_steps.hpp"

namespace troupe::lineage {

/// What one durable actor has put and submitted, and still needs: its outbox. Each such step has a
/// row, as the task that is to be taken up again, or as its value. That is kept while the call that
/// took the step is running, while its work is unfinished, and while the state or another step
/// names it.
class belongings {
public:
  explicit belongings(builtin_layer& job) : job_(job) {}
  belongings(const belongings&) = delete;
  belongings& operator=(const belongings&) = delete;

  /// A step of the running call, which counts for nothing until `cover`.
  void add(object_record& object, actor_id parent, std::uint64_t step);
  /// One that is stored. Call `connect` after the last.
  void restore(std::uint64_t serial, const protocol::stored_step& stored, bool is_of_running_call);
  void connect();

  bool has(object_id id) const { return steps_.contains(id); }
  bool empty() const { return steps_.empty(); }
  std::vector<object_id> ids() const;
  /// Whether a stored state or value may name it.
  bool can_last(object_id id) const;
  bool has_uncovered() const { return !uncovered_.empty(); }

  /// Has the steps so far count. Gives them in order.
  std::vector<object_id> cover();
  /// Forgets the steps that do not count yet, and gives them.
  std::vector<object_id> drop_uncovered();
  /// The running call's steps are kept no longer for its sake.
  void end_call();
  /// The state names those, in place of what it had.
  void set_state(const std::vector<object_id>& named);
  /// The same, until the next `set_state`, for the steps that do not count yet.
  void keep_until_saved();
  /// For any other user. Ids that are none of these are ignored.
  void use(object_id id);
  void stop_using(object_id id) { unused_.push_back(id); }

  /// Its work has settled, ended, or come due.
  void changed(object_id id);
  /// That step's task has seen something that could have been otherwise. If it is a task further
  /// down, that is null.
  void observed(object_id root, const protocol::observed* seen);
  /// Comes before that step's work does what cannot be undone. With `repeats`, a rerun would do it
  /// again, and so there is none.
  void prepare_effect(object_id root, bool repeats);
  /// A request of that step's is answered, and is to be confirmed once no rerun would make it.
  void answered(object_id root, const std::optional<protocol::confirm>& receipt);
  bool is_restored(object_id root) const { return steps_.at(root).is_restored; }
  std::string key_of(object_id root) const { return protocol::step_key(steps_.at(root).serial); }
  bool is_of_running_call(object_id root) const { return steps_.at(root).is_of_running_call; }

  bool has_changes() const { return !dirty_.empty() || !unused_.empty(); }
  /// Adds the rows that have changed, and what may be confirmed once they are stored, and gives the
  /// steps that are gone. Nothing, and it has added nothing, while a large value is on its way.
  std::optional<std::vector<object_id>> write(protocol::progress& news,
                                              std::vector<protocol::confirm>& receipts);
  /// Lets go of all objects, and writes nothing more.
  void abandon();

private:
  /// What a step's row has.
  enum class form : std::uint8_t { none, placeholder, task, error, value };

  struct step {
    std::uint64_t serial = 0;
    /// Without its `contents` and `task`.
    protocol::stored_step about{};
    /// The steps that it uses.
    std::vector<object_id> uses{};
    std::vector<protocol::observed> unstored_observations{};
    std::vector<protocol::confirm> receipts{};
    std::uint32_t users = 0;
    protocol::wall_time due = protocol::never;
    form stored = form::none;
    bool is_of_running_call = true;
    bool is_restored = false;
    bool is_portable = true;
    /// It rests on a step that is not portable, and so must be taken again if that is.
    bool is_tainted = false;
    /// It must not be taken up again.
    bool is_spent = false;
    /// Some task below its own has observed something.
    bool varies = false;
    bool has_observations = false;
    bool is_dirty = false;
    bool is_pinned = false;
    /// It needs its actor to be in a host.
    bool is_active = false;
  };

  object_record* object_of(object_id id) const;
  bool is_open(object_id id) const { return job_.tasks.open_roots.contains(id); }
  bool is_wanted(object_id id, const step& each) const;
  /// Whether its value is all that a later host needs of it.
  bool is_done(object_id id) const;
  bool has_rows_for(const std::vector<object_id>& ids) const;
  bool awaits_a_copy();
  void mark(object_id id, step& each);
  void set_pinned(object_id id, step& each, bool pinned);
  void set_uses(step& each, std::vector<object_id> ids);
  void set_activity(step& each, bool is_active, protocol::wall_time due);
  /// Gives `none` if its row is to stay as it is.
  form compose(object_id id, const step& each, protocol::stored_step& row);
  void rewrite(object_id id, step& each, protocol::progress& news);
  void erase(object_id id, step& each, protocol::progress& news);

  builtin_layer& job_;
  std::unordered_map<object_id, step> steps_;
  std::uint64_t last_serial_ = 0;
  std::vector<object_id> uncovered_;
  std::vector<object_id> of_running_call_;
  std::vector<object_id> named_by_state_;
  /// The actors to which the running call has a call that is left to its rerun. A later host must
  /// not send its further ones first.
  std::set<actor_id> held_up_;
  /// Each has lost a user.
  std::vector<object_id> unused_;
  /// By their serial numbers, so that a step comes after those that it uses.
  std::map<std::uint64_t, object_id> dirty_;
  std::multiset<protocol::wall_time> alarms_;
  std::size_t active_ = 0;
  std::size_t active_tasks_ = 0;
};

} // namespace troupe::lineage

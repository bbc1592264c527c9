#pragma once

#include "lineage/objects/copy_manager.hpp"

namespace troupe::lineage {

/// A step that a running task or actor is taking: a submit, a put, or a recorded question.
struct open_step {
  /// Null if the step is not recorded, as its taker is never run again.
  object_record* taker = nullptr;
  replay_cursor* cursor = nullptr;
  std::shared_ptr<journal> steps{};
  /// Set if this is the step at which the run has diverged, and so must be stopped. It continues a
  /// sentence about the taker.
  std::string divergence{};
};

/// Writes steps into their takers' journals, and matches a rerun's steps with those, so that
/// nothing is done twice.
class step_matcher {
public:
  explicit step_matcher(object_layer& job) : job_(job) {}

  open_step begin(object_id parent, std::uint64_t number) const;
  void end(const open_step& step);

  /// For a child that has no record yet. Its `result` is set if it must not run now.
  static journal::entry match_child(open_step& step, object_record& child,
                                    const protocol::submitted& record);
  /// What that `once` is to give without running, or null if it may run.
  protocol::value_ptr match_once(open_step& step, const protocol::q::begin_once& asked) const;
  static void match_put(open_step& step, object_record& object, const protocol::provenance& origin,
                        bool fresh);
  /// The answer that an earlier run was given, or nothing.
  static std::string match_question(open_step& step, std::uint64_t digest);
  /// Storing or reading an object is a step only if it fails, so this may give the step back.
  static protocol::earlier_storage_error match_storage_error(open_step& step, std::uint64_t digest);
  /// `how` says what the rerun has done, such as "put another value".
  static void diverge(open_step& step, const std::string& how);

  /// False if no journal takes it.
  bool record(const protocol::observed& seen);
  void record(const protocol::absorbed_steps& taken);
  /// Notes that a running task or actor does something after that many steps which cannot be
  /// undone.
  void note_effect(object_id taker, std::uint64_t steps) const;
  void note_read_by_main(object_id id) const;
  /// Leaves in its parent's journal what a rerun needs of a child that is no longer in use.
  void hand_to_journal(object_record& child) const;

  /// Gives the journal those of its taker's children between these steps that have records.
  void adopt_children(object_id parent, std::uint64_t after, std::uint64_t last,
                      const std::shared_ptr<journal>& steps) const;
  /// Pins the children that follow step `after`, and `others`, in place of the cursor's pins.
  void pin_for_rerun(replay_cursor& cursor, object_id parent, std::uint64_t after,
                     std::vector<object_id> others = {});
  void unpin_all(replay_cursor& cursor) {
    if (!cursor.pinned.empty())
      for (const auto id : std::exchange(cursor.pinned, {}))
        job_.objects.unpin(id);
  }

private:
  static journal::entry entry_for_main(const object_record& child,
                                       const protocol::value_ptr& result);

  object_layer& job_;
};

} // namespace troupe::lineage

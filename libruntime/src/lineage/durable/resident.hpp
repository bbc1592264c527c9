#pragma once

#include "lineage/durable/belongings.hpp"
#include "protocol/address.hpp"

namespace troupe::lineage {

struct hosted_group {
  protocol::group_id id;
  protocol::actor_origin origin;
  std::shared_ptr<const protocol::task_settings> settings;
  /// For a new actor, and for a checkpoint with its fields' names.
  function_id maker = no_function;
  function_id loader = no_function;

  bool keeps_state() const { return origin.settings.plan.state == recover::state; }
};

/// What its owner is yet to be told of a resident, and what waits for that to be stored.
struct unsent_progress final : pooled<unsent_progress> {
  protocol::progress news;
  std::vector<std::function<void()>> waiting;
  /// The results from here on count only with a checkpoint.
  std::optional<std::size_t> first_unsaved;
};

/// One stay of a durable actor in this tracker, where it is an ordinary actor.
struct resident {
  protocol::stay_id stay{};
  const hosted_group* group = nullptr;
  /// As `address::bytes`.
  std::string address{};
  std::string row_prefix{};
  /// Its id as an ordinary actor. It gets another after it has exited.
  actor_id local{};
  /// What it is to start from, until it does.
  std::unique_ptr<protocol::adopt> stored{};

  /// Null until it has any.
  std::unique_ptr<belongings> steps{};
  /// As it is stored.
  std::unique_ptr<protocol::started_call> started{};
  /// What its running call has observed since its steps were last stored.
  std::vector<protocol::observed> observations{};
  /// The requests that each promise is to answer, and those of the promises that are set.
  std::multimap<object_id, task_id> replies{};
  std::vector<object_id> kept_promises{};

  std::unique_ptr<unsent_progress> unsent{};
  /// For each record that wants an acknowledgement.
  std::vector<std::vector<std::function<void()>>> unacknowledged{};

  /// Nothing may be reported until it has been saved.
  bool needs_save = false;
  bool was_constructed = false;
  /// A call has ended since it was loaded or made.
  bool has_answered = false;
  /// It has called `exit_actor()`, and will not be restarted.
  bool is_exiting = false;
  /// It has exited, and takes no call until it is revived.
  bool has_exited = false;
  /// Its present incarnation is its last.
  bool pauses = false;
  /// Its last record is written, or about to be.
  bool is_over = false;
};

} // namespace troupe::lineage

#pragma once

#include "lineage/actors/actor_manager.hpp"

namespace troupe::lineage {

/// A job's normal end. Its actors are destroyed while the rest of the job still serves them. They
/// end in waves, so that a hundred thousand take a few hundred round trips.
class job_shutdown {
public:
  enum class progress : std::uint8_t { waiting, began_wave, done };

  /// Reports what the job leaves unread or unfinished. Make it with the work lists drained.
  explicit job_shutdown(actor_layer& job);

  /// Has the next wave wait for a call, if a destructor has made it.
  void note_call(const protocol::task_spec& spec);
  /// Call it with the work lists drained, until it is done.
  progress advance();

private:
  void end_wave();

  actor_layer& job_;
  instant began_ = job_.now;
  instant wave_began_ = job_.now;
  /// The next to end is at the back.
  std::vector<actor_id> actors_;
  /// The actors that are ending, and the calls that their destructors have made.
  std::vector<object_id> awaited_;
};

} // namespace troupe::lineage

#include "lineage/records/actor_record.hpp"

#include "core/text.hpp"

namespace troupe::lineage {

using namespace protocol;
using enum actor_phase;

void actor_record::start_again() {
  invariant(!node_ && !shutdown_, "an actor has one incarnation at a time");
  invariant(!death_ || replay.replay_only, "an actor that has died only replays");
  phase_ = starting;
  ++restarts_;
}

void actor_record::place_on(node_index node) {
  invariant(phase_ == starting && !node_, "an incarnation is placed once, as it starts");
  node_ = node;
}

void actor_record::unplace() {
  invariant(is_running() && phase_ != replaying && node_ && !shutdown_,
            "only an incarnation that has not started is handed back");
  phase_ = starting;
  node_.reset();
}

void actor_record::begin_replay() {
  invariant(phase_ <= replaying && node_ && !log.empty(), "a replay follows a restore");
  phase_ = replaying;
}

void actor_record::begin_serving() {
  invariant(phase_ <= replaying && node_ && !death_ && !replay.replay_only,
            "only a live actor's new incarnation begins to serve");
  phase_ = serving;
}

void actor_record::begin_shutdown(shutdown_mode mode) {
  invariant(is_running(), "only an incarnation that exists is shut down");
  shutdown_ = mode;
}

void actor_record::go_down() {
  invariant(is_running(), "an incarnation ends once");
  phase_ = down;
  node_.reset();
  shutdown_.reset();
}

void actor_record::suspend() {
  invariant(!is_running(), "an actor is suspended between incarnations");
  phase_ = suspended;
}

void actor_record::die(value_ptr cause) {
  invariant(!death_ && !node_ && is_failure(cause), "an actor dies once, between incarnations");
  death_ = std::move(cause);
  phase_ = gone;
}

void actor_record::finish() {
  invariant(death_ && !is_running(), "only an actor that has died and stopped is gone");
  phase_ = gone;
}

failure actor_record::beyond_recovery(std::uint64_t journal_limit) const {
  return death_by(
      save_problem
          ? "cannot be recovered, as its calls cannot be replayed and it could not be saved: " +
                *save_problem
          : "cannot be recovered: its journal passed the limit of " + format_size(journal_limit));
}

failure actor_record::named_in(failure cause) const {
  if (cause.function == no_function && cause.kind == failure_kind::actor_died) {
    cause.subject = task_kind::construct;
    cause.function = origin.function;
    cause.name = settings_of(origin).name;
  }
  return cause;
}

} // namespace troupe::lineage

#pragma once

#include <troupe/errors.hpp>

#include "worker/held_steps.hpp"
#include "worker/pieces.hpp"
#include "worker/resumable_main.hpp"

namespace troupe::worker {

/// The kinds of step whose answer may differ from one run to the next.
enum class observation : std::uint8_t {
  question,
  wait,
  timed_get,
  cancel,
  node,
  gpus,
  storage_error,
  arrivals
};

/// Numbers the steps of the calling task, actor or resumable `main`, and has the tracker record
/// them. A step is whatever its rerun must match: a submit, a put, or a look at something that
/// could have been otherwise. Thread-safe.
class step_recorder {
public:
  step_recorder(uplink& link, held_steps& durable, resumable_main& main)
      : link_(link), durable_(durable), main_(main) {}

  /// One step of the calling task or actor, or of this process.
  struct step {
    object_id parent;
    object_id id;
    /// Zero unless the tracker records it.
    std::uint64_t number = 0;
    /// It may have been taken before.
    bool repeats = false;
    bool muted = false;
  };
  step next(client_lock& held);
  /// The same, where `uplink::precede_step` is left to the caller.
  step next_unsent(client_lock& held);
  /// An id that is no step's.
  object_id stray_id(client_lock&) { return stray_ids_.next(); }

  /// Gives `see()`, and has the tracker record that. A rerun gets what its first run saw instead.
  /// `subject` tells one question of a kind from another.
  template <class Answer, class See>
  Answer observe(observation kind, std::uint64_t subject, See see) {
    const context* running = stepping_context();
    if (running == nullptr || !running->journaled)
      return see();
    auto seen = begin_observing(kind, subject);
    if (seen.step == 0)
      return seen.answer.empty() ? see() : codec::decode<Answer>(seen.answer);
    Answer answer = see();
    seen.answer = codec::encode(answer);
    client_lock held(link_);
    send(held, std::move(seen));
    return answer;
  }

  template <class About> typename About::answer observe(const About& about) {
    return observe<typename About::answer>(observation::question, digest_of(about.signature()),
                                           [&] { return link_.ask(about); });
  }

  /// Gives `use()`, which stores or reads a large object. Whether that throws `object_lost` depends
  /// on the node and the moment, so a rerun is told what its first run was.
  template <class Use> auto use_store(std::uint64_t subject, Use use) {
    if (const context* running = stepping_context(); running == nullptr || !running->journaled)
      return use();
    const bool must_succeed = repeat_storage_error(subject);
    try {
      return use();
    } catch (const object_lost& problem) {
      record_storage_error(subject, problem.cause(), must_succeed);
      throw;
    }
  }
  /// With `fatal`, an earlier run has met no error here, so this one is muted. For
  /// `main`, it then stops the job, and throws `cancelled`.
  void record_storage_error(std::uint64_t subject, const protocol::failure& cause, bool fatal);

private:
  /// Its `step` is zero if there is nothing to record, and its `answer` is then any earlier one.
  protocol::observed begin_observing(observation kind, std::uint64_t subject);
  /// Throws the error that an earlier run met at this step, if any. Otherwise says whether an
  /// earlier run got past this step.
  bool repeat_storage_error(std::uint64_t subject);

  void send(client_lock& held, protocol::observed seen);

  uplink& link_;
  held_steps& durable_;
  resumable_main& main_;
  /// For the driver's threads, and those that tasks start.
  id_source stray_ids_{random_id()};
};

} // namespace troupe::worker

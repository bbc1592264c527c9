#include "worker/step_recorder.hpp"

#include "protocol/errors.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

std::uint64_t digest_of_observation(observation kind, std::uint64_t subject) {
  return subject * 8 + static_cast<std::uint64_t>(kind);
}

} // namespace

step_recorder::step step_recorder::next(client_lock& held) {
  if (current_context != nullptr)
    link_.precede_step(held, *current_context);
  return next_unsent(held);
}

step_recorder::step step_recorder::next_unsent(client_lock& held) {
  context* const running = stepping_context();
  auto& ids = running != nullptr ? running->children : stray_ids_;
  step taken{ids.parent(), ids.next()};
  if (running == nullptr)
    return taken;
  if (running == main_context)
    main_.goes_on(held);
  if (running->journaled) {
    taken.number = ids.step();
    taken.repeats = taken.number <= running->recorded;
    if (running->confined && !taken.repeats)
      running->muted = true;
  }
  taken.muted = running->muted;
  return taken;
}

observed step_recorder::begin_observing(observation kind, std::uint64_t subject) {
  client_lock held(link_);
  const auto taken = next(held);
  observed seen{
      taken.parent, taken.muted ? 0 : taken.number, digest_of_observation(kind, subject), {}};
  if (taken.repeats && !taken.muted) {
    seen.answer = link_.ask(held, q::earlier_answer{{seen.parent, seen.step, seen.digest}});
    seen.step = seen.answer.empty() ? seen.step : 0;
  }
  return seen;
}

bool step_recorder::repeat_storage_error(std::uint64_t subject) {
  auto& running = *stepping_context();
  if (running.muted || running.children.step() >= running.recorded)
    return running.finished_before;
  const auto earlier =
      link_.ask(q::storage_error{{running.children.parent(), running.children.step() + 1,
                                  digest_of_observation(observation::storage_error, subject)}});
  if (!earlier.cause)
    return earlier.went_on || running.finished_before;
  running.children.next();
  raise(failure_in(*earlier.cause));
}

void step_recorder::record_storage_error(std::uint64_t subject, const failure& cause, bool fatal) {
  auto& running = *stepping_context();
  if (fatal && &running == main_context)
    main_.give_up(cause);
  client_lock held(link_);
  if (running.muted)
    return;
  if (fatal) {
    running.storage_error = failed_value(cause);
    running.muted = true;
    return;
  }
  const auto taken = next(held);
  send(held, observed{taken.parent, taken.number,
                      digest_of_observation(observation::storage_error, subject),
                      codec::encode(failed_value(cause))});
}

void step_recorder::send(client_lock& held, observed seen) {
  auto& running = *stepping_context();
  if (const bool repeats = seen.step <= running.recorded; running.holds_steps)
    durable_.add(held, running, std::move(seen), repeats);
  else
    link_.send(held, seen, flush_priority::none);
  if (&running == main_context)
    main_.await_commit(held);
}

} // namespace troupe::worker

// A step is whatever a task or actor does that its rerun must match: a submit, a put, or a look at
// something that could have been otherwise.
#include "protocol/errors.hpp"
#include "worker/client.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

std::uint64_t digest_of_look(look kind, std::uint64_t subject) {
  return subject * 8 + static_cast<std::uint64_t>(kind);
}

} // namespace

client::step client::next_step(session&) {
  context* const running = current_context;
  auto& ids = running != nullptr ? running->children : stray_ids_;
  step taken{ids.parent(), ids.next()};
  if (running == nullptr)
    return taken;
  if (running->journaled) {
    taken.number = ids.step();
    taken.repeats = taken.number <= running->recorded;
    if (running->confined && !taken.repeats)
      running->muted = true;
  }
  taken.muted = running->muted;
  return taken;
}

handle client::muted_result(session& held) {
  auto* made = acquire(stray_ids_.next()).first;
  settle(held, made->id,
         failed_value(
             {.kind = failure_kind::cancelled, .text = "the calling actor is being stopped"}));
  return handle(made);
}

observed client::begin_observing(look kind, std::uint64_t subject) {
  session held(*this);
  const auto taken = next_step(held);
  observed seen{taken.parent, taken.muted ? 0 : taken.number, digest_of_look(kind, subject), {}};
  if (taken.repeats && !taken.muted) {
    seen.answer = exchange(held, query{.about = question::recall,
                                       .id = seen.parent,
                                       .skip = seen.step,
                                       .digest = seen.digest});
    seen.step = seen.answer.empty() ? seen.step : 0;
  }
  return seen;
}

void client::end_observing(const observed& seen) {
  session held(*this);
  send(held, seen, haste::none);
}

bool client::repeat_mishap(std::uint64_t subject) {
  auto& running = *current_context;
  if (running.muted || running.children.step() >= running.recorded)
    return running.finished_before;
  const auto earlier = ask<earlier_mishap>({.about = question::mishap,
                                            .id = running.children.parent(),
                                            .skip = running.children.step() + 1,
                                            .digest = digest_of_look(look::mishap, subject)});
  if (!earlier.cause)
    return earlier.went_on || running.finished_before;
  running.children.next();
  raise(failure_in(*earlier.cause));
}

void client::record_mishap(std::uint64_t subject, const failure& cause, bool fatal) {
  session held(*this);
  auto& running = *current_context;
  if (running.muted)
    return;
  if (fatal) {
    running.mishap = failed_value(cause);
    running.muted = true;
    return;
  }
  const auto taken = next_step(held);
  send(held,
       observed{taken.parent, taken.number, digest_of_look(look::mishap, subject),
                codec::encode(failed_value(cause))},
       haste::none);
}

} // namespace troupe::worker

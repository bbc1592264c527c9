// A step is whatever a task or actor does that its rerun must match: a submit, a put, or a look at
// something that could have been otherwise.
#include "worker/client.hpp"

namespace troupe::worker {

using namespace protocol;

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
  observed seen{taken.parent,
                taken.muted ? 0 : taken.number,
                subject * 8 + static_cast<std::uint64_t>(kind),
                {}};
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

} // namespace troupe::worker

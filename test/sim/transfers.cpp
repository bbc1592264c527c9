#include "sim/transfers.hpp"

#include <troupe/errors.hpp>

namespace sim {

void transfers::pull(transfers* source, const protocol::located& where, completion done) {
  const auto object = std::make_shared<arrival>(arrival{source, where, std::move(done)});
  arrivals_[where.id] = object;
  const auto* const there = source != nullptr ? &source->here_ : nullptr;
  if (there != nullptr && here_.can_dial(*there)) {
    object->deadline = world::now() + (where.is_relayed ? troupe::limits::first_chunk_wait : 0s);
    receive(object);
  } else if (there != nullptr && !there->alive() && there->machine.reaches(here_.machine) &&
             !where.source.empty()) {
    end(latency(here_.machine, there->machine), object, "Connection refused");
  } else {
    end(troupe::limits::node_silence, object, "no answer in 3 s");
  }
}

troupe::store::block_ptr transfers::origin_of(const arrival& object) {
  auto& source = *object.source;
  const auto& where = object.where;
  auto& objects = source.store_.objects();
  auto origin = where.is_relayed ? objects.find(where.id, where.digest) : objects.find(where.id);
  if (const auto coming = source.arrivals_.find(where.id);
      !origin && where.is_relayed && coming != source.arrivals_.end() &&
      coming->second->where.digest == where.digest && coming->second->received > object.received)
    origin = coming->second->target;
  return origin && origin->size == where.size && source.here_.alive() ? origin : nullptr;
}

void transfers::receive(const arrival_ptr& object) {
  if (const auto origin = origin_of(*object))
    return copy_chunk(object, *origin);
  if (world::now() >= object->deadline)
    return end(2 * latency(here_.machine, object->source->here_.machine), object,
               object->received == 0 ? "its holder no longer has it" : "no answer in 3 s");
  object->pause = std::clamp<span>(object->pause * 5 / 4, 20us, 50ms);
  here_.after(object->pause, [this, object] { receive(object); });
}

void transfers::copy_chunk(const arrival_ptr& object, const troupe::store::block& origin) {
  auto& sender = object->source->here_.machine;
  const auto size = object->where.size;
  const auto at = object->received;
  const auto count = std::min<std::uint64_t>(troupe::limits::transfer_chunk, size - at);
  sender.sends_until = std::max(sender.sends_until, world::now()) + sender.chunk_time;
  const auto delay =
      sender.sends_until - world::now() + (at == 0 ? 2 * latency(here_.machine, sender) : 0s);
  if (at == 0) {
    object->target = store_.objects().allocate(size, false);
    if (!store_.bytes()->commit(*object->target))
      object->target = store_.objects().allocate(size, true);
  }
  try {
    const auto bytes = object->source->store_.bytes()->read(origin);
    store_.bytes()->write(*object->target, at, {bytes.get() + at, count});
  } catch (const troupe::error& problem) {
    return end(delay, object, problem.what(), true);
  }
  here_.after(delay, [this, object, count] {
    object->deadline = world::now() + troupe::limits::node_silence;
    object->pause = {};
    (object->received += count) < object->where.size ? receive(object) : end(0s, object, {});
  });
}

void transfers::end(span delay, const arrival_ptr& object, const std::string& problem,
                    bool hopeless) {
  here_.after(delay, [=, this] {
    if (!problem.empty())
      world::trace("cannot pull: {}", problem);
    std::erase_if(arrivals_, [&](const auto& each) { return each.second == object; });
    object->done(problem.empty() ? object->target : nullptr, problem, hopeless);
  });
}

} // namespace sim

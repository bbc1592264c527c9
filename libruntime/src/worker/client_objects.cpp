// The refs that this process holds, and the bytes of their values.
#include <algorithm>

#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "protocol/errors.hpp"
#include "protocol/portable.hpp"
#include "store/streaming_copy.hpp"
#include "worker/arrivals.hpp"
#include "worker/client.hpp"

namespace troupe::worker {

using namespace protocol;

std::pair<entry*, bool> client::acquire(object_id id) {
  auto& slot = entries_[id];
  if (slot != nullptr) {
    ++slot->count;
    return {slot, false};
  }
  slot = new entry;
  slot->id = id;
  slot->owner = shared_from_this();
  return {slot, true};
}

handle client::adopt(object_id id, std::string_view address) {
  client_lock held(link);
  // Two entities' keys may have one hash.
  for (const entry* known = nullptr; id.low == detail::entity_mark &&
                                     (known = entries_.find(id)) != nullptr &&
                                     *known->address != address;)
    ++id.high;
  const auto [found, fresh] = acquire(id);
  if (fresh && detail::has_address(id))
    found->address = std::make_unique<const std::string>(address);
  if (fresh && !is_durable(id))
    link.send(held, hold{id}, flush_priority::none);
  return handle(found);
}

void client::release(entry* target) noexcept {
  if (target->owner->link.is_forked())
    return;
  if (context* running = current_context; running != nullptr && running->keeps_dropped_refs()) {
    running->lingering.emplace_back(target);
    return;
  }
  if (main_context != nullptr && target->owner->main.keep(target))
    return;
  for (auto count = target->count.load(); count > 1;)
    if (target->count.compare_exchange_weak(count, count - 1))
      return;
  std::unique_ptr<entry> last; // Outlives the lock, as it may be what keeps the client alive.
  client_lock held(target->owner->link);
  last = target->owner->entries_.drop_count(held, *target);
}

void client::settle(client_lock& held, object_id id, const value_ptr& contents) {
  auto* const found = entries_.find(id);
  if (found == nullptr)
    return;
  auto& target = *found;
  if (!target.contents) {
    target.contents = contents;
    main.settled(held, target);
    target.ready.store(true, std::memory_order_release);
    for (auto* each : target.waiters) {
      auto* sleeper = each->collector != nullptr ? each->collector->note(target) : each;
      if (sleeper != nullptr && sleeper->remaining > 0 && --sleeper->remaining == 0)
        held.wake(*sleeper);
    }
    target.waiters.clear();
    if (target.has_listener && listener_ != nullptr)
      tell_listener(held, target);
  }
  if (target.stage == submit_stage::sent)
    window_.finished(held, target);
  leave_backlog(held, target);
}

void client::on(client_lock& held, orphaned&& record) {
  if (auto* const found = entries_.find(record.id))
    leave_backlog(held, *found);
}

void client::leave_backlog(client_lock& held, entry& target) {
  if (target.weight == 0)
    return;
  const auto payer = std::move(target.payer);
  auto& owed = payer ? *payer : backlog_;
  owed.bytes -= std::exchange(target.weight, 0);
  ++owed.results;
  if (owed.bytes < settings_.backlog_bytes / 2)
    owed.extra = 0;
  if (!owed.submitters.empty() && owed.bytes < (settings_.backlog_bytes + owed.extra) / 4 * 3)
    for (auto* each : std::exchange(owed.submitters, {}))
      held.wake(*each);
  entries_.drop_count(held, target);
}

object_id client::id_of(const handle& target) const {
  if (const auto& owner = target.get()->owner; owner.get() != this)
    throw error(
        owner->host_ == nullptr && host_ == nullptr
            ? "a ref or actor of an earlier runtime cannot be used in this one"
            : "with in_process, a ref or actor must reach a task as an argument or a result, "
              "and cannot be passed on by a thread that the task has started");
  return target.get()->id;
}

std::vector<object_id> client::ids_of(const std::vector<handle>& handles) const {
  if (handles.size() > limits::refs_in_value)
    throw error(fmt::format("a value holds {} refs, over the limit of {}", handles.size(),
                            limits::refs_in_value));
  std::vector<object_id> ids;
  ids.reserve(handles.size());
  for (const auto& each : handles)
    ids.push_back(id_of(each));
  return ids;
}

void client::give_way(std::uint64_t size, failure cause) {
  if (current_context != nullptr)
    link.ask(no_room{current_context->children.parent(), size, cause.text});
  raise(std::move(cause));
}

client::pinned_block client::take_block(const block_grant& grant, std::uint64_t size) {
  if (grant.failed && grant.only_here)
    give_way(size, failure_in(*grant.failed));
  if (grant.failed)
    raise(failure_in(*grant.failed));
  return {{grant.block, size},
          {this, [self = shared_from_this(), block = grant.block](const void*) {
             if (self->link.is_forked())
               return;
             client_lock held(self->link);
             if (!self->link.closed())
               self->link.send(held, unpin{block}, flush_priority::paced);
           }}};
}

std::optional<client::pinned_block> client::take_spare(std::uint64_t size, bool waits) {
  if (host_ == nullptr || size == 0)
    return std::nullopt;
  client_lock held(link);
  auto spare = spares_.take(held, size, host_->status().queued);
  if (!spare && waits)
    for (const auto only : link.ask(held, allocate_spares{size, 1}))
      spare = only;
  held.unlock();
  if (!spare)
    return std::nullopt;
  auto room = take_block({*spare}, size);
  return settings_.store->commit(room.first) ? std::optional(std::move(room)) : std::nullopt;
}

client::pinned_block client::find_room(std::uint64_t size) {
  auto room = take_block(link.ask(protocol::allocate{size, false}), size);
  if (!settings_.store->commit(room.first))
    room = take_block(link.ask(protocol::allocate{size, true}), size);
  return room;
}

packed_value client::pack(detail::writer& written, std::uint64_t digest, storing which) {
  const bool must_store = which == storing::all || written.size() > limits::inline_bytes;
  if (written.size() == 0 && written.handles.empty() && !must_store) {
    static const auto* const blank = new value;
    return {{value_ptr(), blank}, 0, nullptr};
  }
  auto made = make_pooled<value>();
  made->contains = ids_of(written.handles);
  const bool is_middling =
      which == storing::middling && written.size() > limits::inline_lasting_bytes;
  auto spare = must_store || is_middling ? take_spare(written.size(), !must_store) : std::nullopt;
  if (!spare && !must_store) {
    made->bytes = take_bytes(written);
    return {std::move(made), 0, nullptr};
  }
  made->kind = value_kind::stored;
  made->stored_size = written.size();
  made->digest = digest;
  auto room = spare ? std::move(*spare) : find_room(written.size());
  const auto& bytes = *settings_.store;
  try {
    std::uint64_t at = 0;
    for_each_piece(written, [&](std::string_view piece) {
      // Spares are written in turn, so each has long left the caches.
      spare ? store::streaming_copy(bytes.memory_of(room.first) + at, piece)
            : bytes.write(room.first, at, piece);
      at += piece.size();
    });
  } catch (const error& problem) {
    give_way(written.size(), {.kind = failure_kind::object_lost,
                              .text = fmt::format("on node {}, {}", settings_.node, problem.what()),
                              .node = settings_.node});
  }
  return {std::move(made), room.first.address, std::move(room.second)};
}

value_ptr client::pack_portable(detail::writer& written, std::size_t most) {
  if (std::ranges::any_of(written.handles,
                          [](const handle& each) { return !is_durable(each.id()); }))
    throw error(holds_a_ref);
  if (written.size() > most)
    throw error(too_large(written.size(), most));
  return carried_value(take_bytes(written));
}

detail::pinned_bytes client::unpack(object_id id, const value_ptr& contents) {
  if (contents->kind == value_kind::carried)
    return {contents->bytes, contents};
  client_lock held(link);
  if (auto* watch = current_context != nullptr ? current_context->watch : nullptr) {
    watch->reads.push_back(id);
    watch->bytes_read += contents->stored_size;
  }
  const auto ask_for_block = [&](bool fetch) {
    return link.ask(held, map_object{id, contents->stored_size, contents->digest, fetch});
  };
  auto grant = ask_for_block(host_ == nullptr);
  if (grant.elsewhere) {
    // It may have to be rebuilt, by a task that needs this one's CPU.
    const blocked_scope blocked(*this, held);
    grant = ask_for_block(true);
  }
  held.unlock();
  auto [block, pin] = take_block(grant, grant.failed ? contents->stored_size : grant.size);
  const auto mapped = settings_.store->read(block);
  using both = std::pair<std::shared_ptr<const void>, std::shared_ptr<const void>>;
  return {{mapped.get(), block.size}, std::make_shared<both>(std::move(pin), mapped)};
}

handle client::put(detail::writer& value, bool hashed) {
  const unwatched own_work;
  link.keep_pace();
  const bool journaled = stepping_context() != nullptr && stepping_context()->journaled;
  const auto digest = journaled || hashed ? digest_of(value) : 0;
  const auto write = [&] { return pack(value, digest); };
  return put(value.size() > limits::inline_bytes ? steps.use_store(digest, write) : write(),
             digest);
}

handle client::put(const packed_value& packed, std::uint64_t digest) {
  handle made; // Outlives the lock, as its release takes the lock.
  client_lock held(link);
  link.require_open();
  const auto taken = steps.next(held);
  if (taken.muted)
    return muted_result(held);
  made = handle(acquire(taken.id).first);
  settle(held, made.id(), packed.contents);
  make_known(held, packed.contents->contains);
  const bool is_held = current_context != nullptr && current_context->holds_steps;
  const provenance origin{taken.number != 0 || is_held ? taken.parent : object_id{}, taken.number,
                          digest};
  // A block is handed over at once, and has no effect by itself.
  if (is_held)
    durable_steps.add(held, *current_context,
                      protocol::put{made.id(), packed.contents, packed.block, origin},
                      taken.repeats || is_stored(packed.contents));
  else
    link.out(held).add_fields<protocol::put>(made.id(), packed.contents, packed.block, origin);
  if (taken.number != 0 && stepping_context()->watch != nullptr && is_stored(packed.contents))
    current_context->watch->puts.push_back(made.id());
  link.flush(held, flush_priority::none);
  return made;
}

void client::send_element(stream_element&& element, const std::vector<handle>& inside) {
  element.contains = ids_of(inside);
  link.keep_pace();
  client_lock held(link);
  throw_if_interrupted();
  if (current_context->muted)
    return;
  link.precede_step(held, *current_context);
  make_known(held, element.contains);
  link.send(held, element, flush_priority::paced);
}

} // namespace troupe::worker

#include "scheduler/object_cache.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe::scheduler {

using namespace protocol;

namespace {

/// The tracker spaces the tries out, so that these outlast its finding that a source has died.
constexpr std::uint32_t most_pulls = 16;

auto holder_in(entry& object, const client& by) {
  return std::find_if(object.holders.begin(), object.holders.end(),
                      [&](const auto& holder) { return holder.by == &by; });
}

} // namespace

entry& object_cache::entry_for(job& owner, object_id id, bool implied) {
  auto& slot = owner.entries[id];
  if (!slot) {
    slot = std::make_unique<entry>();
    if (!implied)
      owner.out.add(hold{id});
  }
  return *slot;
}

entry::holder& object_cache::add_holder(entry& object, client& by) {
  if (const auto found = holder_in(object, by); found != object.holders.end())
    return *found;
  ++by.holds;
  return object.holders.emplace_back(entry::holder{&by, false});
}

void object_cache::want(job& owner, object_id id, entry& object) {
  if (!object.contents && !std::exchange(object.watched, true))
    owner.out.add(watch{id});
}

void object_cache::forget_if_unused(job& owner, object_id id, const entry& object) {
  if (!object.holders.empty() || !object.waiting.empty())
    return;
  owner.entries.erase(id);
  owner.out.add(release{id});
}

void object_cache::on(client& from, release&& record) {
  auto* object = from.owner->entries.find(record.id);
  if (object == nullptr)
    return;
  if (const auto found = holder_in(*object, from); found != object->holders.end()) {
    object->holders.erase(found);
    invariant(from.holds-- > 0, "a client releases only what it holds");
    forget_if_unused(*from.owner, record.id, *object);
  }
}

void object_cache::on(job& from, orphaned&& record) {
  if (const auto* object = from.entries.find(record.id))
    for (const auto& [holder, watching] : object->holders)
      holder->out.add(record);
}

void object_cache::release_all(client& gone) {
  if (gone.holds == 0)
    return;
  std::vector<std::pair<object_id, entry*>> held;
  for (const auto& [id, object] : gone.owner->entries) {
    if (const auto found = holder_in(*object, gone); found != object->holders.end()) {
      object->holders.erase(found);
      held.emplace_back(id, object.get());
    }
  }
  for (const auto& [id, object] : held)
    forget_if_unused(*gone.owner, id, *object);
}

void object_cache::on(client& from, watch&& record) {
  auto& object = entry_for(*from.owner, record.id, false);
  add_holder(object, from).watching = true;
  if (object.contents)
    from.out.add_fields<resolved>(record.id, object.contents);
  want(*from.owner, record.id, object);
}

void object_cache::resolve(job& owner, object_id id, const value_ptr& contents,
                           const client* knows) {
  auto* object = owner.entries.find(id);
  if (object == nullptr || object->contents)
    return;
  object->contents = contents;
  for (const auto& holder : object->holders)
    if (holder.watching && holder.by != knows)
      holder.by->out.add_fields<resolved>(id, contents);
  if (!object->waiting.empty())
    owner.newly_resolved.push_back(id);
}

void object_cache::put(client& from, const protocol::put& record) {
  auto& owner = *from.owner;
  add_holder(entry_for(owner, record.id, true), from);
  owner.out.add_fields<stored>(record.id, record.contents,
                               seal(from, record.id, record.contents, record.block), record.origin);
  resolve(owner, record.id, record.contents, &from);
}

void object_cache::on(client& from, reproduced&& record) {
  if (is_failure(record.contents))
    return from.owner->out.add(not_copied{record.id, record.contents, true});
  from.owner->out.add(copied{record.id, seal(from, record.id, record.contents, record.block)});
}

copy_serial object_cache::seal(client& writer, object_id id, const value_ptr& contents,
                               store::block_address block) {
  const auto pinned = is_stored(contents) ? writer.pins.find(block) : writer.pins.end();
  return pinned == writer.pins.end()
             ? 0
             : node_.store.publish(writer.owner->tracker, id,
                                   store::trimmed(pinned->second, contents->stored_size),
                                   contents->digest);
}

void object_cache::grant(client& to, std::uint64_t token, const store::block_ptr& block,
                         const value_ptr& failed, bool only_here) {
  if (block)
    to.pins.emplace(block->address, block);
  const auto granted = block ? block_grant{block->address, nullptr, false, block->size}
                             : block_grant{.failed = failed, .only_here = only_here};
  to.out.add(answer{to.link, token, codec::encode(granted)});
}

void object_cache::on(client& from, question<protocol::allocate>&& asked) {
  const auto& record = asked.about;
  const auto block = node_.store.allocate(record.size, record.on_disk);
  grant(from, asked.token, block,
        block ? nullptr
              : failed_value({.kind = failure_kind::object_lost,
                              .text = fmt::format("node {} has no room for an object of {}",
                                                  node_.self.name, format_size(record.size)),
                              .node = node_.self.name}),
        true);
}

void object_cache::on(client& from, question<allocate_spares>&& asked) {
  allocate_spares::answer granted;
  while (granted.size() < asked.about.count && !node_.memory_short) {
    auto block = node_.store.allocate_if_roomy(asked.about.size);
    if (!block)
      break;
    granted.push_back(block->address);
    from.pins.emplace(granted.back(), std::move(block));
  }
  from.out.add(answer{from.link, asked.token, codec::encode(granted)});
}

void object_cache::on(client& from, unpin&& record) {
  if (const auto pinned = from.pins.find(record.block); pinned != from.pins.end())
    from.pins.erase(pinned);
}

void object_cache::grant_read(client& to, std::uint64_t token, object_id id) {
  node_.note_read(to.owner, id);
  grant(to, token, node_.store.find(id), nullptr);
}

void object_cache::on(client& from, question<map_object>&& asked) {
  const auto& record = asked.about;
  if (node_.store.find(record.id, record.digest))
    grant_read(from, asked.token, record.id);
  else if (!record.fetch)
    from.out.add(answer{from.link, asked.token, codec::encode(block_grant{.elsewhere = true})});
  else
    start_fetch(*from.owner, record.id, record.size, record.digest)
        .readers.emplace_back(from.link, asked.token);
}

void object_cache::on(job& from, replicate_object&& record) {
  start_fetch(from, record.id, record.contents->stored_size, record.contents->digest).replicating =
      true;
}

void object_cache::on(job& from, alias_object&& record) {
  auto& store = node_.store;
  const auto block = store.find(record.replica);
  invariant(block != nullptr, "the driver has a replica until it is told to drop that");
  from.out.add(copied{
      record.id, store.publish(from.tracker, record.id, block, store.digest_of(record.replica))});
}

fetch& object_cache::start_fetch(job& owner, object_id id, std::uint64_t size,
                                 std::uint64_t digest) {
  auto& slot = owner.fetches[id];
  if (!slot) {
    slot = std::make_unique<fetch>();
    slot->size = size;
    slot->digest = digest;
    owner.out.add(locate{id, 0});
  }
  return *slot;
}

object_cache::ended_fetch object_cache::located(job& owner, const protocol::located& record) {
  auto* wanted = lookup(owner.fetches, record.id);
  if (wanted == nullptr)
    return {};
  if (record.size != 0)
    std::tie(wanted->size, wanted->digest) = std::tie(record.size, record.digest);
  if (node_.store.find(record.id, wanted->digest))
    return end_fetch(owner, record.id, nullptr);
  if (record.loss)
    return end_fetch(owner, record.id, record.loss);
  node_.outside.pull(
      owner.tracker, owner.about.job,
      {record.id, record.source, nullptr, wanted->size, wanted->digest, record.is_relayed});
  return {};
}

object_cache::ended_fetch object_cache::pulled(job& owner, object_id id, store::block_ptr written,
                                               const std::string& problem, bool hopeless) {
  auto* wanted = lookup(owner.fetches, id);
  if (wanted == nullptr)
    return {};
  if (written) {
    owner.out.add(
        copied{id, node_.store.publish(owner.tracker, id, std::move(written), wanted->digest)});
    return end_fetch(owner, id, nullptr);
  }
  if (!hopeless && ++wanted->failed_tries < most_pulls) {
    owner.out.add(locate{id, wanted->failed_tries});
    return {};
  }
  // Its `node` tells the tracker that the trouble is here, and not on the way.
  return end_fetch(owner, id,
                   failed_value({.kind = failure_kind::object_lost,
                                 .text = fmt::format("object {} could not be copied to node {}: {}",
                                                     to_string(id), node_.self.name, problem),
                                 .node = hopeless ? node_.self.name : ""}),
                   true);
}

object_cache::ended_fetch object_cache::end_fetch(job& owner, object_id id, const value_ptr& loss,
                                                  bool only_here) {
  const auto ended = std::move(owner.fetches.at(id));
  owner.fetches.erase(id);
  if (loss && ended->replicating)
    owner.out.add(not_copied{id, loss});
  for (const auto& [link, token] : ended->readers)
    if (auto* reader = lookup(node_.clients, link))
      loss ? grant(*reader, token, nullptr, loss, only_here) : grant_read(*reader, token, id);
  return {std::move(ended->tasks), loss, only_here, ended->size};
}

} // namespace troupe::scheduler

// References, values, blocks and fetches.
#include <algorithm>

#include <fmt/core.h>

#include "core/text.hpp"
#include "scheduler/scheduler.hpp"

namespace troupe::scheduler {

using namespace protocol;

namespace {

/// The home spaces the tries out, so that these outlast its finding that a source has died.
constexpr std::uint32_t most_pulls = 16;

auto holder_in(entry& object, const client& by) {
  return std::find_if(object.holders.begin(), object.holders.end(),
                      [&](const auto& holder) { return holder.by == &by; });
}

} // namespace

entry& scheduler::entry_for(job& owner, object_id id, bool implied) {
  auto& slot = owner.entries[id];
  if (!slot) {
    slot = std::make_unique<entry>();
    if (!implied)
      owner.out.add(hold{id});
  }
  return *slot;
}

entry::holder& scheduler::add_holder(entry& object, client& by) {
  if (const auto found = holder_in(object, by); found != object.holders.end())
    return *found;
  ++by.holds;
  return object.holders.emplace_back(entry::holder{&by, false});
}

void scheduler::want(job& owner, object_id id, entry& object) {
  if (!object.contents && !std::exchange(object.watched, true))
    owner.out.add(watch{id});
}

void scheduler::forget_if_unused(job& owner, object_id id, const entry& object) {
  if (!object.holders.empty() || !object.waiting.empty())
    return;
  owner.entries.erase(id);
  owner.out.add(release{id});
}

void scheduler::on(client& from, hold&& record) {
  add_holder(entry_for(*from.owner, record.id, false), from);
}

void scheduler::on(client& from, release&& record) {
  auto* object = from.owner->entries.find(record.id);
  if (object == nullptr)
    return;
  if (const auto found = holder_in(*object, from); found != object->holders.end()) {
    object->holders.erase(found);
    --from.holds;
    forget_if_unused(*from.owner, record.id, *object);
  }
}

void scheduler::release_all(client& gone) {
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

void scheduler::on(client& from, watch&& record) {
  auto& object = entry_for(*from.owner, record.id, false);
  add_holder(object, from).watching = true;
  if (object.contents)
    from.out.add_fields<resolved>(record.id, object.contents);
  want(*from.owner, record.id, object);
}

void scheduler::on(job& from, resolved&& record) {
  resolve(from, record.id, record.contents, nullptr);
}

void scheduler::resolve(job& owner, object_id id, const value_ptr& contents, const client* knows) {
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

void scheduler::on(client& from, put&& record) {
  auto& owner = *from.owner;
  note_step(from, record.origin.parent);
  add_holder(entry_for(owner, record.id, true), from);
  owner.out.add_fields<stored>(record.id, record.contents,
                               seal(from, record.id, record.contents, record.block), record.origin);
  resolve(owner, record.id, record.contents, &from);
}

void scheduler::on(client& from, reproduced&& record) {
  if (is_failure(record.contents))
    return from.owner->out.add(not_copied{record.id, record.contents});
  from.owner->out.add(copied{record.id, seal(from, record.id, record.contents, record.block)});
}

copy_serial scheduler::seal(client& writer, object_id id, const value_ptr& contents,
                            store::block_address block) {
  const auto pinned = is_stored(contents) ? writer.pins.find(block) : writer.pins.end();
  return pinned == writer.pins.end()
             ? 0
             : objects_.publish(writer.owner->home, id, pinned->second, contents->digest);
}

void scheduler::on(job&, drop&& record) { objects_.drop(record.id, record.serial); }

void scheduler::grant(client& to, std::uint64_t token, const store::block_ptr& block,
                      const value_ptr& failed) {
  if (block)
    to.pins.emplace(block->address, block);
  to.out.add(
      answer{to.link, token,
             codec::encode(block ? block_grant{block->address, nullptr} : block_grant{0, failed})});
}

void scheduler::on(client& from, protocol::allocate&& record) {
  const auto block = objects_.allocate(record.size, record.on_disk);
  grant(from, record.token, block,
        block ? nullptr
              : failed_value({.kind = failure_kind::object_lost,
                              .text = fmt::format("node {} has no room for an object of {}",
                                                  self_.name, format_size(record.size)),
                              .node = self_.name}));
}

void scheduler::on(client& from, unpin&& record) {
  if (const auto pinned = from.pins.find(record.block); pinned != from.pins.end())
    from.pins.erase(pinned);
}

void scheduler::on(client& from, map_object&& record) {
  const auto block = objects_.find(record.id);
  if (block && objects_.digest_of(record.id) != record.digest)
    grant(from, record.token, nullptr,
          failed_value({.kind = failure_kind::object_lost,
                        .text = fmt::format("object {} came out differently when its task was "
                                            "rerun; code that is rerun must be deterministic",
                                            to_string(record.id)),
                        .node = self_.name}));
  else if (block)
    grant(from, record.token, block, nullptr);
  else if (!record.fetch)
    from.out.add(answer{from.link, record.token, codec::encode(block_grant{.elsewhere = true})});
  else
    start_fetch(*from.owner, record.id, record.size, record.digest)
        .readers.emplace_back(from.link, record.token);
}

void scheduler::on(job& from, secure_object&& record) {
  start_fetch(from, record.id, record.contents->stored_size, record.contents->digest).securing =
      true;
}

fetch& scheduler::start_fetch(job& owner, object_id id, std::uint64_t size, std::uint64_t digest) {
  auto& slot = owner.fetches[id];
  if (!slot) {
    slot = std::make_unique<fetch>();
    slot->size = size;
    slot->digest = digest;
    owner.out.add(locate{id, 0});
  }
  return *slot;
}

void scheduler::on(job& from, located&& record) {
  const auto* wanted = lookup(from.fetches, record.id);
  if (wanted == nullptr)
    return;
  if (objects_.find(record.id) && objects_.digest_of(record.id) == wanted->digest)
    end_fetch(from, record.id, nullptr);
  else if (record.loss)
    end_fetch(from, record.id, record.loss);
  else
    outside_.pull(from.home, from.about.job, record.source, record.id, wanted->size);
}

void scheduler::pulled(link_id home, object_id id, store::block_ptr written,
                       const std::string& problem, bool hopeless) {
  auto* owner = lookup(jobs_, home);
  auto* wanted = owner != nullptr ? lookup(owner->fetches, id) : nullptr;
  if (wanted == nullptr)
    return;
  if (written) {
    owner->out.add(copied{id, objects_.publish(home, id, std::move(written), wanted->digest)});
    end_fetch(*owner, id, nullptr);
  } else if (!hopeless && ++wanted->failed_tries < most_pulls) {
    owner->out.add(locate{id, wanted->failed_tries});
  } else {
    // Its `node` tells the home that the trouble is here, and not on the way.
    end_fetch(*owner, id,
              failed_value({.kind = failure_kind::object_lost,
                            .text = fmt::format("object {} could not be copied to node {}: {}",
                                                to_string(id), self_.name, problem),
                            .node = hopeless ? self_.name : ""}));
  }
}

void scheduler::end_fetch(job& owner, object_id id, const value_ptr& loss) {
  const auto ended = std::move(owner.fetches.at(id));
  owner.fetches.erase(id);
  if (loss && ended->securing)
    owner.out.add(not_copied{id, loss});
  const auto block = loss ? nullptr : objects_.find(id);
  for (const auto& [link, token] : ended->readers)
    if (auto* reader = lookup(clients_, link))
      grant(*reader, token, block, loss);
  for (const auto each : ended->tasks) {
    auto* pending = owner.tasks.find(each);
    if (pending == nullptr || pending->state != task_state::fetching)
      continue;
    if (loss) {
      fail(owner, *pending, loss);
    } else if (--pending->missing == 0) {
      detach(owner, *pending);
      advance(owner, *pending);
    }
  }
}

} // namespace troupe::scheduler

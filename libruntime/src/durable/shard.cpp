#include "durable/shard.hpp"

namespace troupe::durable {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

template <class T> void put_ahead(std::vector<T>& later, std::vector<T>& earlier) {
  earlier.insert(earlier.end(), std::move_iterator(later.begin()), std::move_iterator(later.end()));
  later = std::exchange(earlier, {});
}

} // namespace

shard::shard(group_context& group, shard_index index, grant_id grant, std::deque<shard*>& dirty)
    : shard_context(group, index, grant), grant(grant), dirty_(dirty) {
  shard::next().read({{receipts.prefix()}, {key_of(row_kind::count, group.id, index)}},
                     std::bind_front(&shard::open, this));
}

shard::~shard() {
  std::erase(dirty_, this);
  group.usage.stored -= stored_count_;
}

void shard::open(std::span<rows> found) {
  for (const auto& each : found[0])
    receipts.load(each);
  for (const auto& each : found[1])
    group.usage.stored += count = stored_count_ = codec::decode<std::uint64_t>(each.value);
  is_open_ = true;
  if (!group.origin.is_entity)
    actor_for("").advance();
  for (auto& each : std::exchange(early_, {}))
    on(std::move(each));
  for (const auto job : std::exchange(handed_over_early_, {}))
    hand_over(job);
  tick();
}

round_part& shard::next() {
  if (!std::exchange(is_dirty_, true))
    dirty_.push_back(this);
  return next_;
}

owned_actor& shard::actor_for(const std::string& key) {
  if (auto* const known = lookup(actors_, key))
    return *known;
  auto made = std::make_unique<owned_actor>(*this, key);
  const std::string_view own = made->key();
  return *actors_.emplace(own, std::move(made)).first->second;
}

void shard::on(request&& record) {
  if (!is_open_)
    return early_.push_back(std::move(record));
  if (record.is_taken_over)
    receipts.store_before_answering(record.asked.id, next());
  if (record.kind != task_kind::builtin && !receipts.admit(record.asked))
    return;
  auto& actor = actor_for(record.key);
  if (record.kind == task_kind::builtin) {
    reads_[record.asked.id] = record.key;
    actor.add_read(record);
  } else {
    actor.enqueue(std::move(record));
  }
  actor.advance();
}

void shard::on(const confirm& record) {
  std::erase_if(early_, [&](const request& each) { return each.asked.id == record.id; });
  receipts.confirm(record.id);
  if (const auto read = reads_.find(record.id); read != reads_.end()) {
    if (auto* const actor = lookup(actors_, read->second))
      actor->drop_read(record.id);
    reads_.erase(read);
  }
  report_if_emptied();
}

void shard::on(const delete_entity& record) {
  if (!is_open_)
    return void(next().actions.emplace_back([this, record] { on(record); }));
  auto& actor = actor_for(record.key);
  actor.remove([&node = group.node, reply = record](bool existed) mutable {
    reply.existed = existed;
    node.to_registry.add(reply);
  });
  actor.advance();
}

void shard::announce_end(const failure& cause) {
  end_ = ending::announced;
  next().actions.emplace_back([this, cause] {
    group.node.to_registry.add(group_ended{group.id, cause});
  });
}

void shard::on(const group_ended&) {
  end_ = std::max(end_, ending::acknowledged);
  for (const auto id : std::exchange(held_answers_, {}))
    receipts.release(id);
  report_if_emptied();
}

void shard::report_if_emptied() {
  const auto next_stage = receipts.empty() ? ending::emptied : ending::only_receipts;
  if (end_ < ending::acknowledged || end_ >= next_stage || !actor_for("").is_emptied())
    return;
  end_ = next_stage;
  next().actions.emplace_back([this, next_stage] {
    group.node.to_registry.add(group_emptied{group.id, next_stage != ending::emptied});
  });
}

bool shard::has_unfinished_of(object_id job) const {
  return receipts.has_unfinished_of(job) ||
         std::ranges::any_of(early_, [&](const request& each) { return each.asked.job == job; });
}

void shard::hand_over(object_id job) {
  if (!is_open_)
    return handed_over_early_.push_back(job);
  for_each_actor([&](owned_actor& each) { each.hand_over(job); });
}

void shard::load(owned_actor& actor) {
  to_load_.push_back(&actor);
  next();
}

void shard::unload(owned_actor& actor) {
  const bool is_due_soon = actor.wake() <= group.node.wall + 2 * owned_actor::lead;
  if (!is_due_soon)
    actor.end_stay();
  if (!actor.can_be_dropped())
    return actor.advance();
  next_wake_ = std::min(next_wake_, actor.wake());
  actors_.erase(actors_.find(actor.key()));
}

void shard::scan_wakes(std::string after) {
  constexpr std::size_t page = 64;
  is_scanning_ = true;
  const auto prefix = key_of(row_kind::wake, group.id, index);
  next().read({{prefix, std::move(after), page}}, [this, prefix](std::span<rows> found) {
    is_scanning_ = false;
    for (const auto& each : found.front()) {
      const auto due = static_cast<wall_time>(number_in_key(each.key, prefix.size()));
      if (due > group.node.wall + owned_actor::lead)
        return void(next_wake_ = std::min(next_wake_, due));
      if (const auto key = each.key.substr(prefix.size() + sizeof due); !actors_.contains(key))
        actor_for(key).advance();
    }
    // The next page waits until these are loaded.
    if (found.front().size() == page)
      scan_from_ = found.front().back().key;
  });
}

void shard::tick() {
  if (!is_open_)
    return;
  auto& node = group.node;
  for (const auto& key : std::exchange(watched_, {}))
    if (auto* const actor = lookup(actors_, key))
      actor->advance();
  if (group.origin.is_entity && !is_leaving && !is_scanning_ && !scan_from_ &&
      next_wake_ <= node.wall + owned_actor::lead) {
    auto before = key_of(row_kind::wake, group.id, index);
    if (const auto from = std::exchange(next_wake_, never); from > 0)
      append_to_key(before, static_cast<std::uint64_t>(from - 1));
    scan_wakes(before);
  }
  if (node.now < next_expiry_)
    return;
  next_expiry_ = node.now + 10s;
  if (!receipts.empty())
    receipts.expire(next());
  if ((collects_garbage_ = receipts.has_garbage()))
    next();
  erase_if(reads_, [this](const auto& item) {
    const auto* actor = lookup(actors_, item.second);
    return actor == nullptr || !actor->has_read(item.first);
  });
  report_if_emptied();
}

void shard::leave(instant::duration patience) {
  leave_by_ =
      is_leaving ? std::min(leave_by_, group.node.now + patience) : group.node.now + patience;
  patience_ = patience;
  is_leaving = true;
  advance_all();
}

bool shard::may_go() {
  const auto now = group.node.now;
  const auto awaits_save = [](const auto& item) { return item.second->awaits_save(); };
  if (now < leave_by_)
    return is_open_ && next_.empty() && writing_.empty() && to_load_.empty() &&
           end_ != ending::announced && std::ranges::none_of(actors_, [&](const auto& item) {
             return item.second->is_busy() || awaits_save(item);
           });
  if (patience_ == 0s || has_extra_time_ || std::ranges::none_of(actors_, awaits_save))
    return true;
  // A call that does not end may be the reason for the move. A replay saves the actor without it.
  has_extra_time_ = true;
  leave_by_ = now + limits::longest_upgrade / 2;
  for_each_actor([](owned_actor& each) { each.end_stay(); });
  return false;
}

released shard::release_note() const {
  released note{group.id, index, grant};
  if (const auto* only = lookup(actors_, ""))
    note.logged_calls = only->logged_calls();
  note.why_unsaved = group.usage.problem;
  return note;
}

bool shard::begin_round(storage_round& work, std::size_t& loads) {
  for (; loads > 0 && !to_load_.empty(); --loads, to_load_.pop_front())
    next_.read({{.prefix = to_load_.front()->key_of(row_kind::state), .may_be_damaged = true},
                {.prefix = to_load_.front()->key_of(row_kind::part), .may_be_damaged = true}},
               [actor = to_load_.front()](std::span<rows> found) {
                 actor->loaded(found);
                 actor->advance();
               });
  if (scan_from_ && to_load_.empty() && !is_leaving)
    scan_wakes(*std::exchange(scan_from_, std::nullopt));
  if (count != stored_count_ && group.origin.is_entity)
    next_.put(key_of(row_kind::count, group.id, index), count);
  group.usage.stored += count - std::exchange(stored_count_, count);
  receipts.write(next_, std::exchange(collects_garbage_, false));
  is_dirty_ = !to_load_.empty();
  if (is_dirty_)
    dirty_.push_back(this);
  if (next_.empty())
    return false;
  ++round;
  writing_ = std::exchange(next_, {});
  work.changes.insert(work.changes.end(), writing_.changes.begin(), writing_.changes.end());
  work.reads.insert(work.reads.end(), writing_.ranges.begin(), writing_.ranges.end());
  return true;
}

std::size_t shard::bytes_in_round() const {
  std::size_t bytes = 0;
  for (const auto& each : writing_.changes)
    bytes += each.value ? each.value->size() : 0;
  return bytes;
}

void shard::end_round(std::span<rows> found) {
  const auto ended = std::exchange(writing_, {});
  for (const auto id : ended.answers)
    end_ == ending::announced ? held_answers_.push_back(id) : receipts.release(id);
  for (const auto& [ranges, use] : ended.readers) {
    use(found.first(ranges));
    found = found.subspan(ranges);
  }
  for (const auto& each : ended.actions)
    each();
  if (scan_from_)
    next();
  report_if_emptied();
}

void shard::repeat_round() {
  put_ahead(next().changes, writing_.changes);
  put_ahead(next_.ranges, writing_.ranges);
  put_ahead(next_.readers, writing_.readers);
  put_ahead(next_.actions, writing_.actions);
  put_ahead(next_.answers, writing_.answers);
  storage::drop_superseded(next_.changes);
  ++round;
}

void shard::refuse_calls(const std::string& why) {
  receipts.refuse_unreleased(
      failed_value({failure_kind::cluster_unreachable,
                    "a call to a durable actor may or may not take effect: " + why}));
}

} // namespace troupe::durable

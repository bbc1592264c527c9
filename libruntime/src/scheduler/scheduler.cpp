// Jobs that come and go, and what the node tells their trackers about itself.
#include "scheduler/scheduler.hpp"

#include <fmt/core.h>

namespace troupe::scheduler {

using namespace protocol;

namespace {

constexpr std::size_t most_shed = 4096;

/// The tracker acts only on whether there is work or room, so other changes wait for the next
/// batch.
bool differs(const node_load& a, const node_load& b) {
  return (a.queued > 0) != (b.queued > 0) || (a.running > 0) != (b.running > 0) ||
         (a.others > 0) != (b.others > 0) || a.free != b.free ||
         (a.free.cpus > 0 && a.received != b.received);
}

} // namespace

void scheduler::open(link_id tracker, open_job&& about) {
  if (node_.jobs.contains(tracker))
    return;
  auto& slot = node_.jobs[tracker];
  slot = std::make_unique<job>();
  slot->tracker = tracker;
  slot->last_progress = node_.now;
  slot->left.drain = node_.self.drain;
  slot->about = std::move(about);
  if (const auto seed = slot->about.kill_seed)
    slot->test_kills = std::make_unique<kill_schedule>(*seed, node_.self.name);
  slot->out.add(job_opened{node_.self});
  node_.outside.job_changed(slot->about, true);
  if (tracker == link_id::self)
    (node_.clients[tracker] = std::make_unique<client>())->owner = slot.get();
  else
    node_.outside.log(level::info, fmt::format("job {} ({}) started", slot->about.name,
                                               to_string(slot->about.job)));
}

void scheduler::tracker_lost(link_id tracker) {
  const auto ended = node_.jobs.extract(tracker);
  if (!ended)
    return;
  const auto& owner = *ended.mapped();
  for (auto& [link, each] : node_.clients) {
    if (each->owner == &owner) {
      each->owner = nullptr;
      each->deadline.reset();
      if (link != link_id::self)
        node_.kill(*each);
    }
  }
  node_.store.drop_job(tracker);
  node_.outside.job_changed(owner.about, false);
  if (tracker != link_id::self)
    node_.outside.log(level::info, fmt::format("job {} ({}) ended", owner.about.name,
                                               to_string(owner.about.job)));
}

bool scheduler::stop(object_id job_id, actor_id actor) {
  auto* found = node_.find_job(job_id);
  if (found == nullptr)
    return false;
  if (actor != actor_id{}) {
    found->out.add(stop_ordered{actor});
    return true;
  }
  // It ends here at once, as its driver may be hung.
  stopped_.push_back(found->tracker);
  tracker_lost(stopped_.back());
  return true;
}

void scheduler::update(const std::optional<std::string>& address, std::optional<bool> drains) {
  node_.self.address = address.value_or(node_.self.address);
  if (!drains || *drains == (node_.self.drain != 0))
    return;
  node_.self.drain = *drains ? ++drains_ : 0;
  for (const auto& [link, each] : node_.jobs)
    each->out.add(draining{node_.self.drain});
}

void scheduler::pulled(link_id tracker, object_id id, store::block_ptr written,
                       const std::string& problem, bool hopeless) {
  if (auto* owner = lookup(node_.jobs, tracker))
    work_.fetched(*owner, cache_.pulled(*owner, id, std::move(written), problem, hopeless));
}

void scheduler::on(job& from, answer&& record) {
  if (auto* asker = lookup(node_.clients, record.client); asker != nullptr && asker->owner == &from)
    asker->out.add(record);
}

void scheduler::on(job& from, shed&& record) {
  from.shed_room = std::move(record.room);
  from.recalled_for_shed = false;
}

void scheduler::answer_shed(job& owner) {
  if (!owner.shed_room)
    return;
  std::vector<task_id> given;
  for (auto& queue : owner.queues) {
    // What needs nothing is not queued for want of room, and would be passed round for ever.
    const auto& kind = queue.kind();
    if ((!owner.avoided && (kind.pinned || kind.needs == resources{})) ||
        share_of(&owner, kind.share) != nullptr || !fits(kind.needs, *owner.shed_room))
      continue;
    for (auto left = owner.avoided ? queue.size() : (queue.size() + 1) / 2;
         left > 0 && given.size() < most_shed; --left) {
      auto& last = *queue.back();
      given.push_back(last.spec.id);
      work_.surrender(owner, last);
    }
  }
  if (given.empty()) {
    bool coming = false;
    for (auto* worker : node_.workers) {
      if (worker->owner != &owner)
        continue;
      if (!owner.recalled_for_shed && !worker->recalling && worker->spare() > 0)
        worker->ask_back(false);
      coming = coming || worker->recalling;
    }
    owner.recalled_for_shed = true;
    if (coming)
      return;
  }
  std::reverse(given.begin(), given.end());
  owner.out.add(surrendered{std::move(given), true});
  owner.shed_room.reset();
}

void scheduler::report_load(job& owner) {
  node_load load{.free = ledger_.free, .received = owner.assigned};
  // Tasks whose inputs are on their way will soon want the CPUs that look idle.
  load.free.cpus = rationed() ? 0
                              : std::max(0, ledger_.cpus_for(owner, {.needs = {.cpus = 1}}) -
                                                static_cast<int>(owner.fetching));
  for (const auto& queue : owner.queues)
    load.queued += queue.size();
  for (const auto* worker : node_.workers) {
    if (worker->owner == &owner) {
      load.queued += worker->spare();
      load.running += worker->active() && worker->status.blocked == 0 ? 1 : worker->status.running;
    }
  }
  for (const auto& [link, other] : node_.jobs)
    load.others += other.get() == &owner ? 0 : other->tasks.size();
  if (owner.out.empty() && owner.reported && !differs(load, *owner.reported))
    return;
  owner.out.add(load);
  owner.reported = std::move(load);
}

} // namespace troupe::scheduler

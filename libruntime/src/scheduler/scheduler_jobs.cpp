// Jobs that come and go, and what the node tells their homes about itself.
#include <algorithm>

#include <fmt/core.h>

#include "scheduler/scheduler.hpp"

namespace troupe::scheduler {

using namespace protocol;

namespace {

/// Past this, workers' pipes fill up and their printing waits for the driver's.
constexpr std::uint64_t most_unprinted = limits::mib;
constexpr std::size_t most_shed = 4096;
constexpr std::size_t most_actors_listed = 1000;

/// The home acts only on whether there is work or room, so other changes wait for the next batch.
bool differs(const node_load& a, const node_load& b) {
  return (a.queued > 0) != (b.queued > 0) || (a.running > 0) != (b.running > 0) ||
         (a.others > 0) != (b.others > 0) || a.free != b.free ||
         (a.free.cpus > 0 && a.received != b.received);
}

} // namespace

scheduler::job_table::iterator scheduler::find_job(object_id id) {
  return std::find_if(jobs_.begin(), jobs_.end(),
                      [&](const auto& item) { return item.second->about.job == id; });
}

void scheduler::open(link_id home, open_job&& about) {
  if (jobs_.contains(home))
    return;
  // After a partition the home has given up on this node, and restarted its work elsewhere, long
  // before the old link falls silent here. Nothing from that time may be seen again.
  const auto stale = find_job(about.job);
  if (stale != jobs_.end()) {
    const auto old_link = stale->first;
    outside_.close_link(old_link);
    home_lost(old_link);
  }
  auto& slot = jobs_[home];
  slot = std::make_unique<job>();
  slot->home = home;
  slot->last_progress = now_;
  slot->left.drain = self_.drain;
  slot->about = std::move(about);
  slot->out.add(job_opened{self_});
  outside_.job_changed(slot->about, true);
  if (home == link_id::self)
    (clients_[home] = std::make_unique<client>())->owner = slot.get();
  else
    outside_.log(level::info,
                 fmt::format("job {} ({}) started", slot->about.name, to_string(slot->about.job)));
}

void scheduler::home_lost(link_id home) {
  const auto ended = jobs_.extract(home);
  if (!ended)
    return;
  const auto& owner = *ended.mapped();
  for (auto& [link, each] : clients_) {
    if (each->owner == &owner) {
      each->owner = nullptr;
      each->deadline.reset();
      if (link != link_id::self)
        kill(*each);
    }
  }
  objects_.drop_job(home);
  outside_.job_changed(owner.about, false);
  if (home != link_id::self)
    outside_.log(level::info,
                 fmt::format("job {} ({}) ended", owner.about.name, to_string(owner.about.job)));
}

void scheduler::on(client& from, query&& record) {
  record.client = from.link;
  from.owner->out.add(record);
}

void scheduler::on(job& from, answer&& record) {
  if (auto* asker = lookup(clients_, record.client); asker != nullptr && asker->owner == &from)
    asker->out.add(record);
}

void scheduler::on(client& from, log_line&& record) {
  outside_.log(record.severity, fmt::format("{}: {}", from.owner->about.name, record.text));
  from.owner->out.add(record);
}

bool scheduler::printed(link_id worker, output&& text) {
  auto* source = lookup(clients_, worker);
  if (source == nullptr || source->owner == nullptr)
    return true;
  if (source->owner->closed_streams.contains(text.stream))
    return false;
  source->printing.pass(text, now_);
  if (!text.text.empty())
    pass_output(*source->owner, text);
  return true;
}

void scheduler::release_output(client& worker, instant unchanged_since) {
  for (const auto& each : worker.printing.release(unchanged_since))
    pass_output(*worker.owner, each);
}

void scheduler::pass_output(job& owner, const output& text) {
  owner.out.add(text);
  owner.unprinted += text.text.size();
  set_output_paused(owner, owner.unprinted > most_unprinted);
}

void scheduler::on(job& from, output_printed&& record) {
  if (record.closed_stream != 0)
    from.closed_streams.insert(record.closed_stream);
  from.unprinted -= std::min(from.unprinted, record.bytes);
  set_output_paused(from, from.unprinted > most_unprinted);
}

void scheduler::set_output_paused(job& owner, bool paused) {
  if (std::exchange(owner.output_paused, paused) == paused)
    return;
  for (auto* worker : workers_) {
    if (worker->owner == &owner) {
      worker->printing.renew(now_);
      outside_.pause_output(worker->link, paused);
    }
  }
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
    if (queue.kind().pinned || share_of(&owner, queue.kind().share) != nullptr ||
        queue.kind().needs == resources{} || !fits(queue.kind().needs, *owner.shed_room))
      continue;
    for (auto left = (queue.size() + 1) / 2; left > 0 && given.size() < most_shed; --left) {
      auto& last = *queue.back();
      given.push_back(last.spec.id);
      owner.actors.erase(last.spec.id);
      owner.reserved.erase(last.spec.id);
      erase(owner, last);
    }
  }
  if (given.empty()) {
    bool coming = false;
    for (auto* worker : workers_) {
      if (worker->owner != &owner)
        continue;
      if (!owner.recalled_for_shed && !worker->recalling && worker->spare() > 0)
        ask_back(*worker, false);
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
  node_load load{.free = free_, .received = owner.assigned};
  // Tasks whose inputs are on their way will soon want the CPUs that look idle.
  load.free.cpus =
      rationed()
          ? 0
          : std::max(0, cpus_for(owner, {.needs = {.cpus = 1}}) - static_cast<int>(owner.fetching));
  for (const auto& queue : owner.queues)
    load.queued += queue.size();
  for (const auto* worker : workers_) {
    if (worker->owner == &owner) {
      load.queued += worker->spare();
      load.running += worker->active() && worker->status.blocked == 0 ? 1 : worker->status.running;
    }
  }
  for (const auto& [link, other] : jobs_)
    load.others += other.get() == &owner ? 0 : other->tasks.size();
  if (owner.out.empty() && owner.reported && !differs(load, *owner.reported))
    return;
  owner.out.add(load);
  owner.reported = std::move(load);
}

void scheduler::set_draining(bool on) {
  if (on == (self_.drain != 0))
    return;
  self_.drain = on ? ++drains_ : 0;
  for (const auto& [link, each] : jobs_)
    each->out.add(draining{self_.drain});
}

drain_report scheduler::left_to_drain() const {
  drain_report all{self_.drain};
  for (const auto& [link, each] : jobs_) {
    const auto left = each->left.drain == self_.drain
                          ? each->left
                          : drain_report{.tasks = 1, .obstacle = "its driver has not answered"};
    all.tasks += left.tasks;
    all.actors += left.actors;
    all.objects += left.objects;
    if (!left.obstacle.empty())
      all.obstacle = fmt::format("in job {}, {}", each->about.name, left.obstacle);
  }
  return all;
}

bool scheduler::stop(object_id job_id, actor_id actor) {
  const auto found = find_job(job_id);
  if (found == jobs_.end())
    return false;
  if (actor != actor_id{}) {
    found->second->out.add(stop_ordered{actor});
    return true;
  }
  // It ends here at once, as its driver may be hung.
  stopped_.push_back(found->first);
  home_lost(stopped_.back());
  return true;
}

node_status scheduler::status() const {
  const auto stored = objects_.used();
  node_status all{.name = self_.name,
                  .total = self_.total,
                  .free = free_,
                  .finished = finished_,
                  .store_objects = stored.objects,
                  .store_bytes = stored.memory_bytes,
                  .spilled_bytes = stored.disk_bytes};
  all.reserved_slots = reserved_slots_;
  if (self_.drain != 0)
    all.left = left_to_drain();
  for (const auto* worker : workers_)
    all.workers.push_back(worker->pid);
  for (const auto& [link, owner] : jobs_) {
    job_status one{
        owner->about.job, owner->about.name, owner->tasks.size(), owner->actors.size(), {}};
    for (const bool named : {true, false})
      for (const auto& [id, each] : owner->actors)
        if (each->name.empty() != named && one.actors.size() < most_actors_listed)
          one.actors.push_back({id, each->name, each->host != nullptr ? each->host->pid : 0});
    all.jobs.push_back(std::move(one));
  }
  return all;
}

} // namespace troupe::scheduler

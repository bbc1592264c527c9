// What a client has read counts only once it has been released. Until then it has a claim on each
// split that it was given, and if it dies they are all issued again: to the rerun of its task, or
// else to any reader.
#include <algorithm>

#include "data/dispatch.hpp"

namespace troupe::data {
namespace {

/// Whether the two are one reader, in any runs of its task.
bool is_same_reader(const std::optional<ds::reader_identity>& one,
                    const ds::reader_identity& other) {
  return one && one->task == other.task && one->number == other.number;
}

} // namespace

void dispatch::refuse_given_up(const std::string& job) {
  refuse(code::data_loss,
         "what this task had read of data job {} has gone to other readers, as it was away for too "
         "long",
         shown_name(job));
}

bool dispatch::must_be_whole(const iteration_record& run) const {
  return !job_of(run).name.empty() && !metadata_of(run).endless;
}

void dispatch::claim(client_id by, split_id split, const stored_claim& part) {
  if (clients_.at(by).claims.emplace(split, part).second)
    store({row_kind::claim, number_of(by), {}, split}, part);
}

void dispatch::set_state(client_id id, reader_state state) {
  auto& own = clients_.at(id);
  own.state = state;
  if (own.reader)
    store({row_kind::reader, number_of(id)}, stored_reader{*own.reader, state});
}

void dispatch::stop_client(iteration_record& run, client_id id) {
  auto& claims = clients_.at(id).claims;
  set_state(id, reader_state::stopped);
  for (auto& [split, held] : run.leases) {
    if (held.client != id)
      continue;
    held = {.position = held.position};
    save(run, split);
    const auto had = claims.extract(split);
    if (had && had.mapped().from < held.position)
      claim(id, split, {had.mapped().from, held.position});
    else
      erase({row_kind::claim, number_of(id), {}, split});
  }
}

void dispatch::erase_claims(client_id id, client_record& of) {
  for (const auto& [split, part] : std::exchange(of.claims, {}))
    erase({row_kind::claim, number_of(id), {}, split});
}

void dispatch::erase_rows(client_id id, client_record& of) {
  erase({row_kind::client, number_of(id)});
  if (of.reader)
    erase({row_kind::reader, number_of(id)});
  erase_claims(id, of);
}

void dispatch::retire_client(iteration_record& run, client_id id) {
  auto gone = clients_.extract(id);
  if (gone.mapped().state >= reader_state::released)
    run.former.insert(std::move(gone));
  else
    erase_rows(id, gone.mapped());
}

bool dispatch::is_withheld(const iteration_record& run, split_id split, client_id asker) const {
  const auto* own = asker != client_id{} ? &clients_.at(asker) : nullptr;
  return own != nullptr && std::any_of(run.clients.begin(), run.clients.end(), [&](client_id each) {
           const auto& other = clients_.at(each);
           const auto part = other.claims.find(split);
           if (part == other.claims.end() || !part->second.until || other.spoke > own->joined)
             return false;
           // By then the asker has had it given up, unless its task is to run again.
           return task_known_to(*own, other) == object_id{} ||
                  now_ - other.heard <= 2 * limits::overdue_report;
         });
}

object_id dispatch::task_known_to(const client_record& asker, const client_record& other) {
  const bool same_job = other.reader && asker.reader && other.reader->job == asker.reader->job;
  return same_job ? other.reader->task : object_id{};
}

bool dispatch::reissue(iteration_record& run, split_id split, const stored_claim& part,
                       client_id heir) {
  const auto rest = run.leases.find(split);
  const bool was_done = rest == run.leases.end();
  if (part.until &&
      (was_done || rest->second.client != client_id{} || rest->second.position != *part.until))
    return false;
  run.leases[split] = {.client = heir, .position = part.from};
  run.splits_done -= was_done ? 1 : 0;
  run.finished = false;
  save(run, split);
  return true;
}

void dispatch::give_up(iteration_record& run, const std::vector<client_id>& ids) {
  const auto& job = job_of(run);
  const auto spoil = [&](const std::string& why) {
    if (run.problem.empty())
      run.problem = fmt::format("a reader of data job {} has died unfinished, and {}",
                                shown_name(job.name), why);
  };
  if (must_be_whole(run) && !leases_to_clients(job))
    spoil(fmt::format("under sharding {} what it had cannot be given to another",
                      to_string(job.sharding)));
  std::vector<std::pair<split_id, stored_claim>> all;
  for (const auto id : ids) {
    if (auto former = run.former.extract(id)) {
      all.insert(all.end(), former.mapped().claims.begin(), former.mapped().claims.end());
      erase_rows(id, former.mapped());
      continue;
    }
    auto& dead = clients_.at(id);
    all.insert(all.end(), dead.claims.begin(), dead.claims.end());
    if (!dead.claims.empty()) {
      dead.elements = 0;
      if (dead.reader && dead.reader->task != object_id{})
        set_state(id, reader_state::given_up);
    }
    erase_claims(id, dead);
    drop_client(id);
  }
  // Where several have had parts of one split, the last part goes back first.
  std::sort(all.begin(), all.end(),
            [](const auto& a, const auto& b) { return a.second.from > b.second.from; });
  for (const auto& [split, part] : all)
    if (!reissue(run, split, part, {}))
      spoil("others have read on from where it had stopped, so what it had cannot be given again");
  save(run);
  drop_if_ruined(run);
}

ds::nothing dispatch::serve(const ds::give_up_client& wish) {
  if (const auto found = clients_.find(wish.client); found != clients_.end())
    give_up(iterations_.at(found->second.iteration), {wish.client});
  return {};
}

void dispatch::supersede(iteration_record& run, client_id id) {
  const auto own = clients_.at(id).reader.value_or(ds::reader_identity{});
  const auto is_replaced = [&](const client_record& each) {
    return each.reader && own.task != object_id{} &&
           (is_same_reader(each.reader, own) ||
            (own.gang != object_id{} && each.reader->gang == own.gang &&
             each.reader->generation < own.generation));
  };
  std::vector<client_id> replaced;
  for (const auto each : run.clients)
    if (each != id && is_replaced(clients_.at(each)))
      replaced.push_back(each);
  for (const auto& [each, record] : run.former)
    if (is_replaced(record))
      replaced.push_back(each);
  if (replaced.empty())
    return;
  give_up(run, replaced);
  // Their reruns are here, and have nothing to be told.
  for (const auto each : replaced)
    if (auto former = run.former.extract(each))
      erase_rows(each, former.mapped());
}

std::optional<client_id> dispatch::predecessor(const iteration_record& run,
                                               const ds::reader_identity& of) const {
  for (const auto each : run.clients)
    if (is_same_reader(clients_.at(each).reader, of))
      return each;
  for (const auto& [id, each] : run.former)
    if (is_same_reader(each.reader, of) && each.state == reader_state::given_up)
      refuse_given_up(job_of(run).name);
  return std::nullopt;
}

bool dispatch::take_over(iteration_record& run, client_id earlier, client_id heir) {
  if (!leases_to_clients(job_of(run))) {
    give_up(run, {earlier});
    return false;
  }
  bool has_all = true;
  for (const auto& [split, part] : clients_.at(earlier).claims) {
    // The rerun is to stop at the same place, so the rest stays with others.
    has_all = !part.until && reissue(run, split, part, heir) && has_all;
    claim(heir, split, part);
  }
  clients_.at(earlier).elements = 0;
  drop_client(earlier);
  return has_all;
}

bool dispatch::awaits_rerun(const client_record& silent) const {
  const auto& run = iterations_.at(silent.iteration);
  if (!silent.reader || silent.reader->task == object_id{} || !must_be_whole(run))
    return false;
  // Only the readers of its own job can ask whether it will run again.
  const bool all_can_ask = std::all_of(run.clients.begin(), run.clients.end(), [&](client_id each) {
    const auto& other = clients_.at(each).reader;
    return other && other->job == silent.reader->job;
  });
  const auto patience = std::chrono::milliseconds(timeout_ms_of(silent) + rules_.keep_unused_ms);
  return all_can_ask && (rules_.keep_unused_ms < 0 || now_ - silent.heard <= patience);
}

std::vector<absent_client> dispatch::absent_beside(const client_record& asker) const {
  const auto& run = iterations_.at(asker.iteration);
  std::vector<absent_client> all;
  if (!must_be_whole(run))
    return all;
  for (const auto id : run.clients) {
    const auto& other = clients_.at(id);
    if (&other == &asker || (other.claims.empty() && leases_to_clients(job_of(run))))
      continue;
    const bool overdue = now_ - other.heard > limits::overdue_report;
    const auto task = task_known_to(asker, other);
    if (other.spoke <= asker.joined || (overdue && task != object_id{}))
      all.push_back({id, task, overdue});
  }
  return all;
}

} // namespace troupe::data

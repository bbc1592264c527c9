// What a client has read counts only once it has been released. Until then it has a claim on each
// split that it was given, and if it dies they are all issued again: to the rerun of its task, or
// else to any reader.
#include <algorithm>

#include "data/dispatch.hpp"

namespace troupe::data {

bool dispatch::must_be_whole(const iteration_record& run) const {
  return !job_of(run).name.empty() && !metadata_of(run).endless;
}

void dispatch::claim(client_id by, split_id split, std::uint64_t position) {
  if (clients_.at(by).claims.emplace(split, position).second)
    store({row_kind::claim, number_of(by), {}, split}, position);
}

void dispatch::forget_client(client_id id) {
  const auto gone = clients_.extract(id).mapped();
  erase({row_kind::client, number_of(id)});
  if (gone.reader)
    erase({row_kind::reader, number_of(id)});
  for (const auto& [split, position] : gone.claims)
    erase({row_kind::claim, number_of(id), {}, split});
}

void dispatch::give_up(client_id id, client_id heir) {
  auto& dead = clients_.at(id);
  auto& run = iterations_.at(dead.iteration);
  if (must_be_whole(run) && !leases_to_clients(job_of(run)) && run.problem.empty())
    run.problem = fmt::format("a reader of data job {} has died unfinished, and under sharding "
                              "{} what it had cannot be given to another",
                              shown_name(job_of(run).name), to_string(job_of(run).sharding));
  for (const auto& [split, position] : dead.claims) {
    const bool was_done = !run.leases.contains(split);
    run.leases[split] = {.client = heir, .position = position};
    run.splits_done -= was_done ? 1 : 0;
    run.finished = false;
    dead.elements = 0;
    save(run, split);
    if (heir != client_id{})
      claim(heir, split, position);
  }
  drop_client(id);
}

ds::nothing dispatch::serve(const ds::give_up_client& wish) {
  if (clients_.contains(wish.client))
    give_up(wish.client);
  return {};
}

bool dispatch::take_over(iteration_record& run, client_id heir) {
  const auto& own = clients_.at(heir).reader;
  const auto earlier = std::find_if(run.clients.begin(), run.clients.end(), [&](client_id each) {
    return each != heir && clients_.at(each).reader == own;
  });
  if (!own || own->task == object_id{} || earlier == run.clients.end())
    return false;
  give_up(*earlier, heir);
  return leases_to_clients(job_of(run));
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
    const bool same_job = other.reader && asker.reader && other.reader->job == asker.reader->job;
    const auto task = same_job ? other.reader->task : object_id{};
    if (other.spoke <= asker.joined || (overdue && task != object_id{}))
      all.push_back({id, task, overdue});
  }
  return all;
}

} // namespace troupe::data

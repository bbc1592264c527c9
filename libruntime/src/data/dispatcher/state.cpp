#include "data/dispatcher/state.hpp"

#include "core/text.hpp"

namespace troupe::data {
namespace {

template <class Table, class Key> auto& loaded(Table& table, const Key& key) {
  const auto found = table.find(key);
  if (found == table.end())
    throw codec::malformed();
  return found->second;
}

} // namespace

void dispatch_state::load(const row_key& row, std::string_view value) {
  switch (row.kind) {
  case row_kind::counter:
    counter = codec::decode<std::uint64_t>(value);
    return;
  case row_kind::dataset:
    datasets[row.name] = {codec::decode<stored_dataset>(value)};
    return;
  case row_kind::definition:
    loaded(datasets, row.name).definition = std::make_shared<const std::string>(value);
    definition_bytes += value.size();
    return;
  case row_kind::job: {
    const auto& job = jobs[job_id{row.id}] = {codec::decode<job_options>(value)};
    loaded(datasets, job.dataset).jobs.insert(job_id{row.id});
    if (!job.name.empty())
      job_names[job.name] = job_id{row.id};
    return;
  }
  case row_kind::worker:
    workers[codec::decode<worker_key>(row.name)] = {codec::decode<worker_info>(value)};
    return;
  case row_kind::iteration: {
    const iteration_id id{row.id};
    const auto& run = iterations[id] = {codec::decode<stored_iteration>(value), id};
    loaded(jobs, run.job).iterations[run.repetition] = id;
    return;
  }
  case row_kind::client: {
    const auto& reader = clients[client_id{row.id}] = {codec::decode<stored_client>(value)};
    loaded(iterations, reader.iteration).clients.insert(client_id{row.id});
    return;
  }
  case row_kind::task: {
    const auto& work = tasks[task_id{row.id}] = {codec::decode<stored_task>(value)};
    loaded(iterations, work.iteration).tasks[work.worker] = task_id{row.id};
    return;
  }
  case row_kind::lease:
    loaded(iterations, iteration_id{row.id}).leases[row.split] = codec::decode<stored_lease>(value);
    return;
  case row_kind::reader: {
    const auto stored = codec::decode<stored_reader>(value);
    auto& own = loaded(clients, client_id{row.id});
    own.reader = stored.identity;
    own.state = stored.state;
    return;
  }
  case row_kind::claim:
    loaded(clients, client_id{row.id}).claims[row.split] = codec::decode<stored_claim>(value);
    return;
  }
  throw codec::malformed();
}

dataset_record& dispatch_state::dataset(const std::string& id) {
  const auto found = datasets.find(id);
  if (found == datasets.end())
    refuse(code::not_found, "there is no dataset {}", quoted_name(id));
  found->second.used = now;
  return found->second;
}

client_record& dispatch_state::client(client_id id) {
  const auto found = clients.find(id);
  if (found == clients.end())
    refuse(code::not_found,
           "the dispatcher does not know client {}: it was released, was silent for too long, or "
           "its job was removed",
           number_of(id));
  found->second.heard = found->second.spoke = now;
  return found->second;
}

task_record& dispatch_state::task(task_id id) {
  const auto found = tasks.find(id);
  if (found == tasks.end())
    refuse(code::not_found, "the dispatcher does not know task {}", number_of(id));
  return found->second;
}

std::uint64_t dispatch_state::new_number() {
  store({row_kind::counter}, ++counter);
  return counter;
}

std::uint64_t dispatch_state::new_unguessable() {
  return new_number() << random_id_bits | outside->new_incarnation() >> (64 - random_id_bits);
}

void dispatch_state::check_room(std::size_t count, const char* what) {
  if (count >= limits::data_entries)
    refuse(code::resource_exhausted, "the dispatcher has {} {}, which is the limit", count, what);
}

void dispatch_state::save(const iteration_record& run) {
  store<stored_iteration>({row_kind::iteration, number_of(run.id)}, run);
}

void dispatch_state::save(const iteration_record& run, split_id split) {
  store({row_kind::lease, number_of(run.id), {}, split}, run.leases.at(split));
}

bool dispatch_state::is_exhausted(const iteration_record& run) const {
  const auto& shape = metadata_of(run);
  if (job_of(run).sharding != sharding::dynamic || shape.repetitions == 0)
    return false;
  for (std::size_t source = 0; source < run.sources.size(); ++source) {
    const auto [repetition, next] = run.sources[source];
    const auto last = shape.repetitions - 1;
    if (repetition < last || (repetition == last && next < shape.splits.at(source)))
      return false;
  }
  return true;
}

bool dispatch_state::must_be_whole(const iteration_record& run) const {
  return !job_of(run).name.empty() && !metadata_of(run).endless;
}

void dispatch_state::renew_all() {
  for (auto& [id, each] : datasets)
    each.used = now;
  for (auto& [id, each] : jobs)
    each.used = now;
  for (auto& [id, each] : iterations)
    each.used = now;
  for (auto& [id, each] : clients)
    each.heard = now;
  for (auto& [key, each] : workers)
    each.heard = now;
}

} // namespace troupe::data

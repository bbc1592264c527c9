// The dispatcher's life: its stored state, its calls' way in, and its timeouts.
#include "data/dispatch.hpp"

#include <algorithm>

namespace troupe::data {
namespace {

constexpr std::chrono::milliseconds tick_period{500};

/// Whether a second run of the call would do or answer something else.
template <class What> bool needs_receipt(const What& wish) {
  using std::is_same_v;
  if constexpr (is_same_v<What, ds::get_split>)
    return !wish.request.after;
  else
    return is_same_v<What, ds::remove_dataset> || is_same_v<What, ds::get_or_create_job> ||
           is_same_v<What, ds::remove_job> || is_same_v<What, ds::get_or_create_iteration> ||
           is_same_v<What, ds::release_client> || is_same_v<What, ds::worker_died>;
}

template <class Table, class Key> auto& loaded(Table& table, const Key& key) {
  const auto found = table.find(key);
  if (found == table.end())
    throw codec::malformed();
  return found->second;
}

/// The keys of the entries for which `holds`, so that the caller is free to change the table.
template <class Table, class Test> auto keys_where(const Table& table, Test holds) {
  std::vector<typename Table::key_type> keys;
  for (const auto& [key, entry] : table)
    if (holds(entry))
      keys.push_back(key);
  return keys;
}

} // namespace

service_config rules_of(const config::cluster& cluster) {
  const auto& given = cluster.data;
  service_config rules{deployment::cluster,          given.workers,
                       !given.workers.empty(),       given.worker_timeout.count(),
                       given.reader_timeout.count(), given.keep_unused.count()};
  for (const auto& each : cluster.nodes)
    if (!rules.only_listed && each.cpus != 0)
      rules.workers.push_back(each.name);
  return rules;
}

void dispatch::load(std::string_view key, std::string_view value) {
  if (key.starts_with(static_cast<char>(coordinator::row_kind::receipt)))
    front_.load_receipt(codec::decode<coordinator::row_key>(key), value);
  else
    load(codec::decode<row_key>(key), value);
}

void dispatch::load(const row_key& row, std::string_view value) {
  switch (row.kind) {
  case row_kind::counter:
    counter_ = codec::decode<std::uint64_t>(value);
    return;
  case row_kind::dataset:
    datasets_[row.name] = {codec::decode<stored_dataset>(value)};
    return;
  case row_kind::definition:
    loaded(datasets_, row.name).definition = std::make_shared<const std::string>(value);
    definition_bytes_ += value.size();
    return;
  case row_kind::job: {
    const auto& job = jobs_[job_id{row.id}] = {codec::decode<job_options>(value)};
    loaded(datasets_, job.dataset).jobs.insert(job_id{row.id});
    if (!job.name.empty())
      job_names_[job.name] = job_id{row.id};
    return;
  }
  case row_kind::worker:
    workers_[codec::decode<worker_key>(row.name)] = {codec::decode<worker_info>(value)};
    return;
  case row_kind::iteration: {
    const iteration_id id{row.id};
    const auto& run = iterations_[id] = {codec::decode<stored_iteration>(value), id};
    loaded(jobs_, run.job).iterations[run.repetition] = id;
    return;
  }
  case row_kind::client: {
    const auto& reader = clients_[client_id{row.id}] = {codec::decode<stored_client>(value)};
    loaded(iterations_, reader.iteration).clients.insert(client_id{row.id});
    return;
  }
  case row_kind::task: {
    const auto& work = tasks_[task_id{row.id}] = {codec::decode<stored_task>(value)};
    loaded(iterations_, work.iteration).tasks[work.worker] = task_id{row.id};
    return;
  }
  case row_kind::lease:
    loaded(iterations_, iteration_id{row.id}).leases[row.split] =
        codec::decode<stored_lease>(value);
    return;
  case row_kind::reader: {
    const auto stored = codec::decode<stored_reader>(value);
    auto& own = loaded(clients_, client_id{row.id});
    own.reader = stored.identity;
    own.state = stored.state;
    return;
  }
  case row_kind::claim:
    loaded(clients_, client_id{row.id}).claims[row.split] = codec::decode<stored_claim>(value);
    return;
  }
  throw codec::malformed();
}

void dispatch::start(instant now, coordinator::effects& outside) {
  now_ = now;
  outside_ = &outside;
  front_.start(outside);
  for (const auto id :
       keys_where(clients_, [](auto& each) { return each.state >= reader_state::released; })) {
    auto& run = iterations_.at(clients_.at(id).iteration);
    run.clients.erase(id);
    retire_client(run, id);
  }
  renew_all();
}

void dispatch::renew_all() {
  for (auto& [id, each] : datasets_)
    each.used = now_;
  for (auto& [id, each] : jobs_)
    each.used = now_;
  for (auto& [id, each] : iterations_)
    each.used = now_;
  for (auto& [id, each] : clients_)
    each.heard = now_;
  for (auto& [key, each] : workers_)
    each.heard = now_;
}

template <class What> void dispatch::on(link_id from, ds::ask<What>&& wish) {
  const ticket call{from, wish.number};
  if (!front_.admit(call))
    return;
  try {
    if constexpr (std::is_same_v<What, ds::maybe_remove_task>)
      ask_removal(call, wish.what);
    else if constexpr (std::is_same_v<What, ds::get_definition>)
      front_.answer(call, {}, serve(wish.what));
    else if (needs_receipt(wish.what))
      front_.acknowledge(call, {}, protocol::co::pack(serve(std::move(wish.what))));
    else
      front_.answer(call, {}, protocol::co::pack(serve(std::move(wish.what))));
  } catch (const failed& problem) {
    front_.answer(call, {problem.code(), problem.what()});
  }
}

void dispatch::receive(link_id from, std::string_view records) {
  ds::to_dispatcher::read(records, [&](auto record) { this->on(from, std::move(record)); });
}

std::uint64_t dispatch::new_number() {
  store({row_kind::counter}, ++counter_);
  return counter_;
}

std::uint64_t dispatch::new_unguessable() {
  return new_number() << random_id_bits | outside_->new_incarnation() >> (64 - random_id_bits);
}

void dispatch::check_room(std::size_t count, const char* what) {
  if (count >= limits::data_entries)
    refuse(code::resource_exhausted, "the dispatcher has {} {}, which is the limit", count, what);
}

instant dispatch::next_deadline() const {
  const bool collects =
      rules_.keep_unused_ms >= 0 &&
      (!jobs_.empty() || std::any_of(datasets_.begin(), datasets_.end(),
                                     [](auto& each) { return !each.second.kept; }));
  const bool waits = !workers_.empty() || !clients_.empty() || !tasks_.empty();
  return waits || collects || front_.in_trouble() ? next_tick_ : instant::max();
}

void dispatch::flush() {
  if (now_ >= next_tick_)
    tick();
  front_.flush();
}

void dispatch::committed(const std::string& problem) {
  commit_is_old_ = false;
  front_.committed(problem);
}

/// Nobody sends a heartbeat while the reply to the last one waits for the disk.
void dispatch::excuse_slow_commit() {
  if (!std::exchange(commit_is_old_, front_.is_storing()))
    return;
  const auto waited = now_ - (next_tick_ - tick_period);
  for (auto& [id, each] : clients_)
    each.heard = std::min(each.heard + waited, now_);
  for (auto& [key, each] : workers_)
    each.heard = std::min(each.heard + waited, now_);
}

void dispatch::tick() {
  excuse_slow_commit();
  next_tick_ = now_ + tick_period;
  if (front_.in_trouble())
    renew_all();
  if (front_.needs_retry())
    front_.retry();
  const auto silent = [this](instant heard, std::int64_t timeout_ms) {
    return now_ - heard > coordinator::from_ms(static_cast<std::uint64_t>(timeout_ms));
  };
  for (const auto& key : keys_where(
           workers_, [&](auto& each) { return silent(each.heard, rules_.worker_timeout_ms); }))
    drop_worker(key);
  std::map<iteration_id, std::vector<client_id>> dead;
  for (const auto& [id, each] : clients_)
    if (silent(each.heard, timeout_ms_of(each)) && !awaits_rerun(each))
      dead[each.iteration].push_back(id);
  for (const auto& [run, ids] : dead)
    give_up(iterations_.at(run), ids);
  for (auto& [id, each] : tasks_)
    answer_removals(each, false, now_);
  if (rules_.keep_unused_ms >= 0)
    collect_unused();
}

void dispatch::collect_unused() {
  const auto since = now_ - std::chrono::milliseconds(rules_.keep_unused_ms);
  for (const auto id : keys_where(
           iterations_, [&](auto& each) { return each.clients.empty() && each.used < since; }))
    drop_iteration(id);
  for (const auto id :
       keys_where(jobs_, [&](auto& each) { return each.iterations.empty() && each.used < since; }))
    drop_job(id);
  for (const auto& id : keys_where(datasets_, [&](auto& each) {
         return !each.kept && each.jobs.empty() && each.used < since;
       }))
    drop_dataset(id);
}

overview dispatch::overview() const {
  constexpr std::size_t most = 1000;
  data::overview all;
  for (auto each = datasets_.rbegin(); each != datasets_.rend() && all.datasets.size() < most;
       ++each)
    all.datasets.push_back({each->first, each->second.fingerprint, each->second.metadata});
  for (auto each = iterations_.rbegin(); each != iterations_.rend() && all.iterations.size() < most;
       ++each) {
    const auto& run = each->second;
    auto& line = all.iterations.emplace_back(
        iteration_summary{run.job, job_of(run), run.repetition, run.finished,
                          run.problem.substr(0, run.problem.find('\n')), run.clients.size(),
                          run.tasks.size(), run.elements, run.splits_done});
    for (const auto id : run.clients)
      line.elements += clients_.at(id).elements;
    if (const auto& shape = metadata_of(run); !run.sources.empty() && shape.repetitions != 0)
      line.splits = shape.repetitions * splits_in_pass(shape);
  }
  std::reverse(all.datasets.begin(), all.datasets.end());
  std::reverse(all.iterations.begin(), all.iterations.end());
  return all;
}

} // namespace troupe::data

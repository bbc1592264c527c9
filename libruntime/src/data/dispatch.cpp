#include "data/dispatch.hpp"

#include <ranges>

#include "data/dispatcher/catalog.hpp"
#include "data/dispatcher/claims.hpp"
#include "data/dispatcher/clients.hpp"
#include "data/dispatcher/iterations.hpp"
#include "data/dispatcher/leases.hpp"
#include "data/dispatcher/rounds.hpp"
#include "data/dispatcher/workers.hpp"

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

service_config serve(const dispatch_state& db, ds::get_config) { return db.rules; }
dataset_metadata serve(dispatch_state& db, const ds::get_metadata& wish) {
  return db.dataset(wish.dataset).metadata;
}

/// The keys of the entries for which `holds`, so that the caller is free to change the table.
template <class Table, class Test> auto keys_where(const Table& table, Test holds) {
  std::vector<typename Table::key_type> keys;
  for (const auto& [key, entry] : table)
    if (holds(entry))
      keys.push_back(key);
  return keys;
}

/// As many of a table's last entries as an overview lists.
template <class Table> auto last_entries(const Table& table) {
  constexpr std::ptrdiff_t most = 1000;
  return std::ranges::subrange(std::prev(table.end(), std::min(std::ssize(table), most)),
                               table.end());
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
    db_.sessions.load_receipt(codec::decode<coordinator::row_key>(key), value);
  else
    db_.load(codec::decode<row_key>(key), value);
}

void dispatch::start(instant now, coordinator::effects& outside) {
  db_.now = now;
  db_.outside = &outside;
  db_.sessions.start(outside);
  for (const auto id :
       keys_where(db_.clients, [](auto& each) { return each.state >= reader_state::released; })) {
    auto& run = db_.iterations.at(db_.clients.at(id).iteration);
    run.clients.erase(id);
    retire_client(db_, run, id);
  }
  db_.renew_all();
}

template <class What> void dispatch::on(link_id from, ds::ask<What>&& wish) {
  const ticket call{from, wish.number};
  if (!db_.sessions.admit(call))
    return;
  try {
    if constexpr (std::is_same_v<What, ds::maybe_remove_task>)
      ask_removal(db_, call, wish.what);
    else if constexpr (std::is_same_v<What, ds::get_definition>)
      db_.sessions.answer(call, {}, db_.dataset(wish.what.dataset).definition);
    else if constexpr (std::is_same_v<What, ds::get_overview>)
      db_.sessions.answer(call, {}, protocol::co::pack(overview()));
    else if (needs_receipt(wish.what))
      db_.sessions.acknowledge(call, {}, protocol::co::pack(serve(db_, std::move(wish.what))));
    else
      db_.sessions.answer(call, {}, protocol::co::pack(serve(db_, std::move(wish.what))));
  } catch (const failed& problem) {
    db_.sessions.answer(call, {problem.code(), problem.what()});
  }
}

void dispatch::receive(link_id from, std::string_view records) {
  ds::to_dispatcher::read(records, [&](auto record) { this->on(from, std::move(record)); });
}

instant dispatch::next_deadline() const {
  const bool collects = db_.rules.keep_unused_ms >= 0 &&
                        (!db_.jobs.empty() || std::ranges::any_of(db_.datasets, [](auto& each) {
                          return !each.second.kept;
                        }));
  const bool waits = !db_.workers.empty() || !db_.clients.empty() || !db_.tasks.empty();
  return waits || collects || db_.sessions.in_trouble() ? next_tick_ : instant::max();
}

void dispatch::flush() {
  if (db_.now >= next_tick_)
    tick();
  db_.sessions.flush();
}

void dispatch::committed(const std::string& problem) {
  commit_is_old_ = false;
  db_.sessions.committed(problem);
}

/// Nobody sends a heartbeat while the reply to the last one waits for the disk.
void dispatch::excuse_slow_commit() {
  if (!std::exchange(commit_is_old_, db_.sessions.is_storing()))
    return;
  const auto waited = db_.now - (next_tick_ - tick_period);
  for (auto& [id, each] : db_.clients)
    each.heard = std::min(each.heard + waited, db_.now);
  for (auto& [key, each] : db_.workers)
    each.heard = std::min(each.heard + waited, db_.now);
}

void dispatch::tick() {
  excuse_slow_commit();
  next_tick_ = db_.now + tick_period;
  if (db_.sessions.in_trouble())
    db_.renew_all();
  if (db_.sessions.needs_retry())
    db_.sessions.retry();
  const auto silent = [this](instant heard, std::int64_t timeout_ms) {
    return db_.now - heard > coordinator::from_ms(static_cast<std::uint64_t>(timeout_ms));
  };
  for (const auto& key : keys_where(db_.workers, [&](auto& each) {
         return silent(each.heard, db_.rules.worker_timeout_ms);
       }))
    drop_worker(db_, key);
  std::map<iteration_id, std::vector<client_id>> dead;
  for (const auto& [id, each] : db_.clients)
    if (silent(each.heard, db_.timeout_ms_of(each)) && !awaits_rerun(db_, each))
      dead[each.iteration].push_back(id);
  for (const auto& [run, ids] : dead)
    give_up(db_, db_.iterations.at(run), ids);
  for (auto& [id, each] : db_.tasks)
    answer_removals(db_, each, false, db_.now);
  if (db_.rules.keep_unused_ms >= 0)
    collect_unused();
}

void dispatch::collect_unused() {
  const auto since = db_.now - std::chrono::milliseconds(db_.rules.keep_unused_ms);
  for (const auto id : keys_where(
           db_.iterations, [&](auto& each) { return each.clients.empty() && each.used < since; }))
    drop_iteration(db_, id);
  for (const auto id : keys_where(
           db_.jobs, [&](auto& each) { return each.iterations.empty() && each.used < since; }))
    drop_job(db_, id);
  for (const auto& id : keys_where(db_.datasets, [&](auto& each) {
         return !each.kept && each.jobs.empty() && each.used < since;
       }))
    drop_dataset(db_, id);
}

overview dispatch::overview() const {
  data::overview all;
  for (const auto& [name, each] : last_entries(db_.datasets))
    all.datasets.push_back({name, each.fingerprint, each.metadata});
  for (const auto& [number, run] : last_entries(db_.iterations)) {
    auto& line = all.iterations.emplace_back(
        iteration_summary{run.job, db_.job_of(run), run.repetition, run.finished,
                          run.problem.substr(0, run.problem.find('\n')), run.clients.size(),
                          run.tasks.size(), run.elements, run.splits_done});
    for (const auto id : run.clients)
      line.elements += db_.clients.at(id).elements;
    if (const auto& shape = db_.metadata_of(run); !run.sources.empty() && shape.repetitions != 0)
      line.splits = shape.repetitions * splits_in_pass(shape);
  }
  return all;
}

} // namespace troupe::data

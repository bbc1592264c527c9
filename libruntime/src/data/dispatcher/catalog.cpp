#include "data/dispatcher/catalog.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "data/dispatcher/iterations.hpp"
#include "worker/pieces.hpp"

namespace troupe::data {
namespace {

std::vector<std::string> differences(const job_options& known, const job_options& asked) {
  std::vector<std::string> all;
  const auto compare = [&](const char* what, auto shown) {
    if (shown(known) != shown(asked))
      all.push_back(fmt::format("{} {}, not {}", what, shown(known), shown(asked)));
  };
  compare("dataset", [](auto& job) { return quoted_name(job.dataset); });
  compare("sharding", [](auto& job) { return to_string(job.sharding); });
  compare("targets",
          [](auto& job) { return job.targets == target_workers::any ? "any" : "local"; });
  compare("consumers", [](auto& job) { return job.consumers; });
  compare("cache", [](auto& job) { return job.cache; });
  // A pool follows from the dataset, unless it is made by hand.
  if (known.dataset == asked.dataset)
    compare("pool", [](auto& job) { return quoted_name(job.pool); });
  return all;
}

void make_room_for_dataset(dispatch_state& db, std::size_t bytes) {
  while (db.definition_bytes + bytes > limits::all_definitions_bytes ||
         db.datasets.size() >= limits::data_entries) {
    auto oldest = db.datasets.end();
    for (auto each = db.datasets.begin(); each != db.datasets.end(); ++each)
      if (!each->second.kept && each->second.jobs.empty() &&
          (oldest == db.datasets.end() || each->second.used < oldest->second.used))
        oldest = each;
    if (oldest == db.datasets.end())
      refuse(code::resource_exhausted,
             "the dispatcher is at its limit of {} datasets, or {} of them; remove some",
             limits::data_entries, format_size(limits::all_definitions_bytes));
    drop_dataset(db, std::string(oldest->first));
  }
}

void check_job(dispatch_state& db, const job_options& options) {
  check_name("a job's name", options.name);
  check_name("a pool's name", options.pool);
  const bool endless = db.dataset(options.dataset).metadata.endless;
  if (options.sharding > sharding::hint || options.targets > target_workers::local)
    refuse(code::invalid_argument, "a job's sharding or targets has no known value");
  if (options.consumers < 0 || options.consumers > limits::consumers)
    refuse(code::invalid_argument, "consumers is {}; it must be from 0 to {}", options.consumers,
           limits::consumers);
  if (options.cache != 0 && (options.name.empty() || !endless || options.consumers != 0))
    refuse(code::invalid_argument, "a cache for trainers needs {}",
           options.name.empty() ? "a job with a name"
           : !endless           ? "a dataset without end; add repeat()"
                                : "reads that are not coordinated");
  if (options.consumers != 0 && !endless)
    refuse(code::failed_precondition, "coordinated reads need a dataset without end; add repeat()");
  if (options.consumers != 0 &&
      (is_static(options.sharding) || options.targets == target_workers::local))
    refuse(code::invalid_argument, "in coordinated reads every consumer reads every worker, so "
                                   "they cannot have static sharding or local targets");
  if (is_static(options.sharding) && db.rules.workers.empty())
    refuse(code::failed_precondition,
           "sharding by {} needs a list of workers; give it as `workers` under [data] in the "
           "head's config",
           to_string(options.sharding));
}

} // namespace

void drop_job(dispatch_state& db, job_id id) {
  auto& doomed = db.jobs.at(id);
  while (!doomed.iterations.empty())
    drop_iteration(db, doomed.iterations.begin()->second);
  db.datasets.at(doomed.dataset).jobs.erase(id);
  db.job_names.erase(doomed.name);
  db.jobs.erase(id);
  db.erase({row_kind::job, number_of(id)});
}

void drop_dataset(dispatch_state& db, const std::string& id) {
  auto& doomed = db.datasets.at(id);
  while (!doomed.jobs.empty())
    drop_job(db, *doomed.jobs.begin());
  db.definition_bytes -= doomed.definition->size();
  db.datasets.erase(id);
  db.erase({row_kind::dataset, 0, id});
  db.erase({row_kind::definition, 0, id});
}

std::string serve(dispatch_state& db, ds::register_dataset wish) {
  check_name("a dataset's id", wish.id);
  if (!wish.definition)
    throw codec::malformed();
  check_definition(wish.definition->size());
  if (wish.metadata.splits.size() > limits::dataset_sources ||
      wish.metadata.description.size() > limits::description_bytes)
    refuse(code::invalid_argument, "a dataset may have {} sources, and a description of {} bytes",
           limits::dataset_sources, limits::description_bytes);
  const auto fingerprint = worker::digest_of(*wish.definition);
  const auto same_definition = [&](const dataset_record& known) {
    return known.fingerprint == fingerprint && *known.definition == *wish.definition;
  };
  if (const auto taken = db.datasets.find(wish.id); taken != db.datasets.end()) {
    auto& known = taken->second;
    if (!same_definition(known) || known.metadata != wish.metadata)
      refuse(code::invalid_argument, "dataset {} exists with {}; remove it, or take another id",
             quoted_name(wish.id),
             same_definition(known) ? "other metadata" : "another definition");
    if (!std::exchange(known.kept, true))
      db.store<stored_dataset>({row_kind::dataset, 0, wish.id}, known);
    return wish.id;
  }
  for (auto& [id, known] : db.datasets) {
    if (wish.id.empty() && same_definition(known) && known.metadata == wish.metadata) {
      known.used = db.now;
      return id;
    }
  }
  if (const auto room = db.sessions.find_room(wish.definition->size()); !room.ok())
    throw failed(room.code, room.message);
  make_room_for_dataset(db, wish.definition->size());
  auto id = wish.id;
  while (id.empty() || db.datasets.contains(id))
    id = std::to_string(db.new_number());
  auto& added = db.datasets[id] = {
      {std::move(wish.metadata), fingerprint, !wish.id.empty()}, wish.definition, {}, db.now};
  db.definition_bytes += added.definition->size();
  db.store<stored_dataset>({row_kind::dataset, 0, id}, added);
  db.sessions.store_under(codec::encode(row_key{row_kind::definition, 0, id}), added.definition);
  return id;
}

ds::nothing serve(dispatch_state& db, const ds::remove_dataset& wish) {
  db.dataset(wish.dataset);
  drop_dataset(db, wish.dataset);
  return {};
}

job_id serve(dispatch_state& db, const ds::get_or_create_job& wish) {
  const auto& options = wish.options;
  check_job(db, options);
  if (const auto named = db.job_names.find(options.name); named != db.job_names.end()) {
    auto& known = db.jobs.at(named->second);
    const bool look_alike = known.dataset != options.dataset &&
                            db.datasets.at(known.dataset).metadata.description ==
                                db.datasets.at(options.dataset).metadata.description;
    if (const auto other = differences(known, options); !other.empty())
      refuse(code::invalid_argument,
             "data job {} exists with {}{}; remove it, or take another name",
             quoted_name(options.name), fmt::join(other, ", and "),
             look_alike ? " (the datasets have the same steps, so their files or arguments differ)"
                        : "");
    known.used = db.now;
    return named->second;
  }
  dispatch_state::check_room(db.jobs.size(), "jobs");
  const job_id id{db.new_number()};
  db.jobs[id] = {options, {}, db.now};
  db.datasets.at(options.dataset).jobs.insert(id);
  if (!options.name.empty())
    db.job_names[options.name] = id;
  db.store({row_kind::job, number_of(id)}, options);
  return id;
}

ds::nothing serve(dispatch_state& db, const ds::remove_job& wish) {
  const auto named = db.job_names.find(wish.name);
  const auto id = named != db.job_names.end() ? named->second : wish.job;
  if (!db.jobs.contains(id))
    refuse(code::not_found, "there is no data job {}",
           wish.name.empty() ? std::to_string(number_of(id)) : quoted_name(wish.name));
  db.dataset(db.jobs.at(id).dataset);
  drop_job(db, id);
  return {};
}

} // namespace troupe::data

// Datasets and jobs.
#include <fmt/format.h>

#include "core/text.hpp"
#include "data/dispatch.hpp"
#include "worker/pieces.hpp"

namespace troupe::data {
namespace {

std::vector<std::string> differences(const job_options& known, const job_options& asked) {
  std::vector<std::string> all;
  const auto compare = [&](const char* what, auto shown) {
    if (shown(known) != shown(asked))
      all.push_back(fmt::format("{} {}, not {}", what, shown(known), shown(asked)));
  };
  compare("dataset", [](auto& job) { return shown_name(job.dataset); });
  compare("sharding", [](auto& job) { return to_string(job.sharding); });
  compare("targets",
          [](auto& job) { return job.targets == target_workers::any ? "any" : "local"; });
  compare("consumers", [](auto& job) { return job.consumers; });
  compare("cache", [](auto& job) { return job.cache; });
  // A pool follows from the dataset, unless it is made by hand.
  if (known.dataset == asked.dataset)
    compare("pool", [](auto& job) { return shown_name(job.pool); });
  return all;
}

} // namespace

dispatch::dataset_record& dispatch::dataset(const std::string& id) {
  const auto found = datasets_.find(id);
  if (found == datasets_.end())
    refuse(code::not_found, "there is no dataset {}", shown_name(id));
  found->second.used = now_;
  return found->second;
}

std::string dispatch::serve(ds::register_dataset wish) {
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
  if (const auto taken = datasets_.find(wish.id); taken != datasets_.end()) {
    auto& known = taken->second;
    if (!same_definition(known) || known.metadata != wish.metadata)
      refuse(code::invalid_argument, "dataset {} exists with {}; remove it, or take another id",
             shown_name(wish.id), same_definition(known) ? "other metadata" : "another definition");
    if (!std::exchange(known.kept, true))
      store<stored_dataset>({row_kind::dataset, 0, wish.id}, known);
    return wish.id;
  }
  for (auto& [id, known] : datasets_) {
    if (wish.id.empty() && same_definition(known) && known.metadata == wish.metadata) {
      known.used = now_;
      return id;
    }
  }
  make_room_for_dataset(wish.definition->size());
  auto id = wish.id;
  while (id.empty() || datasets_.contains(id))
    id = std::to_string(new_number());
  auto& added = datasets_[id] = {
      {std::move(wish.metadata), fingerprint, !wish.id.empty()}, wish.definition, {}, now_};
  definition_bytes_ += added.definition->size();
  store<stored_dataset>({row_kind::dataset, 0, id}, added);
  front_.store_under(codec::encode(row_key{row_kind::definition, 0, id}), added.definition);
  return id;
}

void dispatch::make_room_for_dataset(std::size_t bytes) {
  while (definition_bytes_ + bytes > limits::all_definitions_bytes ||
         datasets_.size() >= limits::data_entries) {
    auto oldest = datasets_.end();
    for (auto each = datasets_.begin(); each != datasets_.end(); ++each)
      if (!each->second.kept && each->second.jobs.empty() &&
          (oldest == datasets_.end() || each->second.used < oldest->second.used))
        oldest = each;
    if (oldest == datasets_.end())
      refuse(code::resource_exhausted,
             "the dispatcher is at its limit of {} datasets, or {} of them; remove some",
             limits::data_entries, format_size(limits::all_definitions_bytes));
    drop_dataset(std::string(oldest->first));
  }
}

ds::nothing dispatch::serve(const ds::remove_dataset& wish) {
  dataset(wish.dataset);
  drop_dataset(wish.dataset);
  return {};
}

void dispatch::drop_dataset(const std::string& id) {
  auto& doomed = datasets_.at(id);
  while (!doomed.jobs.empty())
    drop_job(*doomed.jobs.begin());
  definition_bytes_ -= doomed.definition->size();
  datasets_.erase(id);
  erase({row_kind::dataset, 0, id});
  erase({row_kind::definition, 0, id});
}

void dispatch::check_job(const job_options& options) {
  check_name("a job's name", options.name);
  check_name("a pool's name", options.pool);
  const bool endless = dataset(options.dataset).metadata.endless;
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
  if (is_static(options.sharding) && rules_.workers.empty())
    refuse(code::failed_precondition,
           "sharding by {} needs a list of workers; give it as `workers` under [data] in the "
           "head's config",
           to_string(options.sharding));
}

job_id dispatch::serve(const ds::get_or_create_job& wish) {
  const auto& options = wish.options;
  check_job(options);
  if (const auto named = job_names_.find(options.name); named != job_names_.end()) {
    auto& known = jobs_.at(named->second);
    const bool look_alike =
        known.dataset != options.dataset && datasets_.at(known.dataset).metadata.description ==
                                                datasets_.at(options.dataset).metadata.description;
    if (const auto other = differences(known, options); !other.empty())
      refuse(code::invalid_argument,
             "data job {} exists with {}{}; remove it, or take another name",
             shown_name(options.name), fmt::join(other, ", and "),
             look_alike ? " (the datasets have the same steps, so their files or arguments differ)"
                        : "");
    known.used = now_;
    return named->second;
  }
  check_room(jobs_.size(), "jobs");
  const job_id id{new_number()};
  jobs_[id] = {options, {}, now_};
  datasets_.at(options.dataset).jobs.insert(id);
  if (!options.name.empty())
    job_names_[options.name] = id;
  store({row_kind::job, number_of(id)}, options);
  return id;
}

ds::nothing dispatch::serve(const ds::remove_job& wish) {
  const auto named = job_names_.find(wish.name);
  const auto id = named != job_names_.end() ? named->second : wish.job;
  if (!jobs_.contains(id))
    refuse(code::not_found, "there is no data job {}",
           wish.name.empty() ? std::to_string(number_of(id)) : shown_name(wish.name));
  dataset(jobs_.at(id).dataset);
  drop_job(id);
  return {};
}

void dispatch::drop_job(job_id id) {
  auto& doomed = jobs_.at(id);
  while (!doomed.iterations.empty())
    drop_iteration(doomed.iterations.begin()->second);
  datasets_.at(doomed.dataset).jobs.erase(id);
  job_names_.erase(doomed.name);
  jobs_.erase(id);
  erase({row_kind::job, number_of(id)});
}

} // namespace troupe::data

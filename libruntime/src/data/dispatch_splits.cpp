// Splits and their leases.
//
// A split's elements all go to one client, which therefore knows how far it has come, and is the
// one to say so. When a worker is lost, the split is issued again for that same client.
#include <algorithm>

#include "data/dispatch.hpp"

namespace troupe::data {

void dispatch::save(const iteration_record& run, split_id split) {
  store({row_kind::lease, number_of(run.id), {}, split}, run.leases.at(split));
}

bool dispatch::is_exhausted(const iteration_record& run) const {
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

lease dispatch::issue(iteration_record& run, split_id split, const split_request& request) {
  auto& held = run.leases[split];
  held = {request.task, request.client, request.lane, ++run.newest_lease, held.position};
  if (request.client != client_id{} && must_be_whole(run))
    claim(request.client, split, {held.position});
  save(run, split);
  save(run);
  return {split, held.serial, held.position};
}

split_reply dispatch::serve(const ds::get_split& wish) {
  const auto& request = wish.request;
  auto& run = iterations_.at(task(request.task).iteration);
  if (const auto mode = job_of(run).sharding; mode != sharding::dynamic)
    refuse(code::failed_precondition, "only dynamic sharding has splits, and this job's is {}",
           to_string(mode));
  if (request.source >= run.sources.size())
    refuse(code::invalid_argument, "there is no source {}, as the dataset has {}", request.source,
           run.sources.size());
  if (request.client != client_id{} && (!run.clients.contains(request.client) ||
                                        clients_.at(request.client).state != reader_state::reading))
    refuse(code::not_found, "that task has no client {}", number_of(request.client));
  auto& source = run.sources[request.source];
  const auto& shape = metadata_of(run);
  const auto is_past_end = [&](std::uint64_t repetition) {
    return shape.repetitions != 0 && repetition >= shape.repetitions;
  };
  const auto reply = [&](std::optional<lease> granted) {
    return split_reply{granted, source.repetition, !granted && is_past_end(source.repetition)};
  };

  std::optional<lease> own;
  std::optional<split_id> returned;
  for (const auto& [split, held] : run.leases) {
    if (split.source != request.source)
      continue;
    if (request.after && held.task == request.task && held.client == request.client &&
        held.lane == request.lane && held.serial > *request.after &&
        (!own || held.serial < own->serial))
      own = lease{split, held.serial, held.position};
    if (!returned && held.task == task_id{} &&
        (held.client == client_id{} ? !is_withheld(run, split, request.client)
                                    : held.client == request.client))
      returned = split;
  }
  if (own)
    return reply(own);
  // If it is given up, others will read again all that it has had since.
  if (request.client != client_id{} &&
      now_ - clients_.at(request.client).heard > limits::unreported_reading)
    return reply({});
  if (returned)
    return reply(issue(run, *returned, request));
  if (request.repetition < source.repetition || is_past_end(request.repetition))
    return reply({});
  if (run.leases.size() >= limits::leases)
    refuse(code::resource_exhausted, "{} splits are leased, which is the limit", limits::leases);
  if (request.repetition > source.repetition)
    source = {request.repetition, 0};
  if (source.next < shape.splits.at(request.source))
    return reply(issue(run, {request.source, source.repetition, source.next++}, request));
  source = {source.repetition + 1, 0};
  save(run);
  finish_if_done(run);
  return reply({});
}

void dispatch::finish_split(iteration_record& run, split_id split) {
  run.leases.erase(split);
  erase({row_kind::lease, number_of(run.id), {}, split});
  ++run.splits_done;
  save(run);
}

/// A pass without elements ends a repetition without end, as it does in a serial run.
void dispatch::count_empty_split(iteration_record& run, std::uint64_t repetition) {
  const auto& shape = metadata_of(run);
  if (shape.repetitions != 0 || ++run.empty_splits[repetition] < splits_in_pass(shape))
    return;
  run.empty_splits.erase(repetition);
  if (std::none_of(run.leases.begin(), run.leases.end(),
                   [&](const auto& each) { return each.first.repetition < repetition; })) {
    run.finished = true;
    save(run);
  }
}

void dispatch::take_report(iteration_record& run, const client_report& report) {
  for (const auto& [split, position, done] : report.progress) {
    const auto held = run.leases.find(split);
    if (held == run.leases.end() || held->second.client != report.client)
      continue;
    if (done) {
      finish_split(run, split);
      if (position == 0)
        count_empty_split(run, split.repetition);
      else
        run.empty_splits.clear();
    } else if (position > held->second.position) {
      held->second.position = position;
      save(run, split);
    }
  }
  for (const auto lost : report.unreachable)
    reclaim(run, [&](const stored_lease& held) {
      return held.task == lost && lost != task_id{} && held.client == report.client;
    });
  finish_if_done(run);
}

void dispatch::reclaim(iteration_record& run, const std::function<bool(stored_lease&)>& is_lost) {
  for (auto& [split, held] : run.leases) {
    if (is_lost(held)) {
      held.task = {};
      save(run, split);
    }
  }
}

} // namespace troupe::data

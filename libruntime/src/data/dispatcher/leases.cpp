#include "data/dispatcher/leases.hpp"

namespace troupe::data {
namespace {

/// Whether the rest of a split waits, as the client that stopped in it may have died, and the
/// split may have to be issued whole.
bool is_withheld(const dispatch_state& db, const iteration_record& run, split_id split,
                 client_id asker) {
  const auto* own = asker != client_id{} ? &db.clients.at(asker) : nullptr;
  return own != nullptr && std::ranges::any_of(run.clients, [&](client_id each) {
           const auto& other = db.clients.at(each);
           const auto part = other.claims.find(split);
           if (part == other.claims.end() || !part->second.until || other.spoke > own->joined)
             return false;
           // By then the asker has had it given up, unless its task is to run again.
           return task_known_to(*own, other) == object_id{} ||
                  db.now - other.heard <= 2 * limits::overdue_report;
         });
}

lease issue(dispatch_state& db, iteration_record& run, split_id split,
            const split_request& request) {
  auto& held = run.leases[split];
  held = {request.task, request.client, request.lane, ++run.newest_lease, held.position};
  if (request.client != client_id{} && db.must_be_whole(run))
    claim(db, request.client, split, {held.position});
  db.save(run, split);
  db.save(run);
  return {split, held.serial, held.position};
}

/// A pass without elements ends a repetition without end, as it does in a serial run.
void count_empty_split(dispatch_state& db, iteration_record& run, std::uint64_t repetition) {
  const auto& shape = db.metadata_of(run);
  if (shape.repetitions != 0 || ++run.empty_splits[repetition] < splits_in_pass(shape))
    return;
  run.empty_splits.erase(repetition);
  if (std::ranges::none_of(run.leases,
                           [&](const auto& each) { return each.first.repetition < repetition; })) {
    run.finished = true;
    db.save(run);
  }
}

} // namespace

void claim(dispatch_state& db, client_id by, split_id split, const stored_claim& part) {
  if (db.clients.at(by).claims.emplace(split, part).second)
    db.store({row_kind::claim, number_of(by), {}, split}, part);
}

object_id task_known_to(const client_record& asker, const client_record& other) {
  const bool same_job = other.reader && asker.reader && other.reader->job == asker.reader->job;
  return same_job ? other.reader->task : object_id{};
}

void finish_if_done(dispatch_state& db, iteration_record& run) {
  const auto is_complete = [&](const auto& each) { return db.tasks.at(each.second).complete; };
  if (!run.is_open() || !run.leases.empty())
    return;
  if ((db.is_exhausted(run) && leases_to_clients(db.job_of(run))) ||
      (!run.tasks.empty() && std::ranges::all_of(run.tasks, is_complete))) {
    run.finished = true;
    db.save(run);
  }
}

split_reply serve(dispatch_state& db, const ds::get_split& wish) {
  const auto& request = wish.request;
  auto& run = db.iterations.at(db.task(request.task).iteration);
  if (const auto mode = db.job_of(run).sharding; mode != sharding::dynamic)
    refuse(code::failed_precondition, "only dynamic sharding has splits, and this job's is {}",
           to_string(mode));
  if (request.source >= run.sources.size())
    refuse(code::invalid_argument, "there is no source {}, as the dataset has {}", request.source,
           run.sources.size());
  if (request.client != client_id{} &&
      (!run.clients.contains(request.client) ||
       db.clients.at(request.client).state != reader_state::reading))
    refuse(code::not_found, "that task has no client {}", number_of(request.client));
  auto& source = run.sources[request.source];
  const auto& shape = db.metadata_of(run);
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
        (held.client == client_id{} ? !is_withheld(db, run, split, request.client)
                                    : held.client == request.client))
      returned = split;
  }
  if (own)
    return reply(own);
  // If it is given up, others will read again all that it has had since.
  if (request.client != client_id{} &&
      db.now - db.clients.at(request.client).heard > limits::unreported_reading)
    return reply({});
  if (returned)
    return reply(issue(db, run, *returned, request));
  if (request.repetition < source.repetition || is_past_end(request.repetition))
    return reply({});
  if (run.leases.size() >= limits::leases)
    refuse(code::resource_exhausted, "{} splits are leased, which is the limit", limits::leases);
  if (request.repetition > source.repetition)
    source = {request.repetition, 0};
  if (source.next < shape.splits.at(request.source))
    return reply(issue(db, run, {request.source, source.repetition, source.next++}, request));
  source = {source.repetition + 1, 0};
  db.save(run);
  finish_if_done(db, run);
  return reply({});
}

void finish_split(dispatch_state& db, iteration_record& run, split_id split) {
  run.leases.erase(split);
  db.erase({row_kind::lease, number_of(run.id), {}, split});
  ++run.splits_done;
  db.save(run);
}

void reclaim(dispatch_state& db, iteration_record& run,
             const std::function<bool(stored_lease&)>& is_lost) {
  for (auto& [split, held] : run.leases) {
    if (is_lost(held)) {
      held.task = {};
      db.save(run, split);
    }
  }
}

void take_report(dispatch_state& db, iteration_record& run, const client_report& report) {
  for (const auto& [split, position, done] : report.progress) {
    const auto held = run.leases.find(split);
    if (held == run.leases.end() || held->second.client != report.client)
      continue;
    if (done) {
      finish_split(db, run, split);
      if (position == 0)
        count_empty_split(db, run, split.repetition);
      else
        run.empty_splits.clear();
    } else if (position > held->second.position) {
      held->second.position = position;
      db.save(run, split);
    }
  }
  for (const auto lost : report.unreachable)
    reclaim(db, run, [&](const stored_lease& held) {
      return held.task == lost && lost != task_id{} && held.client == report.client;
    });
  finish_if_done(db, run);
}

} // namespace troupe::data

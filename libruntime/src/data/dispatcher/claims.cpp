#include "data/dispatcher/claims.hpp"

#include "core/text.hpp"
#include "data/dispatcher/iterations.hpp"
#include "data/dispatcher/leases.hpp"

namespace troupe::data {
namespace {

/// Whether the two are one reader, in any runs of its task.
bool is_same_reader(const std::optional<ds::reader_identity>& one,
                    const ds::reader_identity& other) {
  return one && one->task == other.task && one->number == other.number;
}

bool is_of_thread(const ds::reader_identity& reader) {
  return reader.task == object_id{} && reader.gang != object_id{};
}

/// False if the rest of that split has gone to another.
bool reissue(dispatch_state& db, iteration_record& run, split_id split, const stored_claim& part,
             client_id heir) {
  const auto rest = run.leases.find(split);
  const bool was_done = rest == run.leases.end();
  if (part.until &&
      (was_done || rest->second.client != client_id{} || rest->second.position != *part.until))
    return false;
  run.leases[split] = {.client = heir, .position = part.from};
  run.splits_done -= was_done ? 1 : 0;
  run.finished = false;
  db.save(run, split);
  return true;
}

} // namespace

void refuse_given_up(const std::string& job) {
  refuse(code::data_loss,
         "what this task had read of data job {} has gone to other readers, as it was away for too "
         "long",
         quoted_name(job));
}

void stop_client(dispatch_state& db, iteration_record& run, client_id id) {
  auto& claims = db.clients.at(id).claims;
  set_state(db, id, reader_state::stopped);
  for (auto& [split, held] : run.leases) {
    if (held.client != id)
      continue;
    held = {.position = held.position};
    db.save(run, split);
    const auto had = claims.extract(split);
    if (had && had.mapped().from < held.position)
      claim(db, id, split, {had.mapped().from, held.position});
    else
      db.erase({row_kind::claim, number_of(id), {}, split});
  }
}

void give_up(dispatch_state& db, iteration_record& run, const std::vector<client_id>& ids) {
  const auto& job = db.job_of(run);
  const auto spoil = [&](const std::string& why) {
    if (run.problem.empty())
      run.problem = fmt::format("a reader of data job {} has died unfinished, and {}",
                                quoted_name(job.name), why);
  };
  if (db.must_be_whole(run) && !leases_to_clients(job))
    spoil(fmt::format("under sharding {} what it had cannot be given to another",
                      to_string(job.sharding)));
  std::vector<std::pair<split_id, stored_claim>> all;
  for (const auto id : ids) {
    if (auto former = run.former.extract(id)) {
      all.insert(all.end(), former.mapped().claims.begin(), former.mapped().claims.end());
      erase_rows(db, id, former.mapped());
      continue;
    }
    auto& dead = db.clients.at(id);
    all.insert(all.end(), dead.claims.begin(), dead.claims.end());
    if (!dead.claims.empty()) {
      dead.elements = 0;
      if (dead.reader && dead.reader->task != object_id{})
        set_state(db, id, reader_state::given_up);
    }
    erase_claims(db, id, dead);
    drop_client(db, id);
  }
  // Where several have had parts of one split, the last part goes back first.
  std::ranges::sort(all, std::greater{}, [](const auto& each) { return each.second.from; });
  for (const auto& [split, part] : all)
    if (!reissue(db, run, split, part, {}))
      spoil("others have read on from where it had stopped, so what it had cannot be given again");
  db.save(run);
  drop_if_ruined(db, run);
}

ds::nothing serve(dispatch_state& db, const ds::give_up_client& wish) {
  if (const auto found = db.clients.find(wish.client); found != db.clients.end())
    give_up(db, db.iterations.at(found->second.iteration), {wish.client});
  return {};
}

void refuse_if_unattributed(const dispatch_state& db, const iteration_record& run,
                            const ds::reader_identity& joining) {
  if (!is_of_thread(joining) || joining.generation == 0 || !db.must_be_whole(run))
    return;
  const auto is_in_doubt = [&](const client_record& each) {
    return each.reader && is_of_thread(*each.reader) && each.reader->job == joining.job &&
           (each.reader->gang == joining.job || joining.gang == joining.job);
  };
  if (std::ranges::any_of(run.clients,
                          [&](client_id id) { return is_in_doubt(db.clients.at(id)); }) ||
      std::ranges::any_of(run.former, [&](const auto& each) { return is_in_doubt(each.second); }))
    refuse(code::data_loss,
           "a retry reads data job {} on a thread that several tasks may share, so nobody can tell "
           "what its earlier run had read; call data::read in the task itself, and hand the reader "
           "to that thread",
           quoted_name(db.job_of(run).name));
}

void supersede(dispatch_state& db, iteration_record& run, client_id id) {
  const auto own = db.clients.at(id).reader.value_or(ds::reader_identity{});
  const auto is_replaced = [&](const client_record& each) {
    return each.reader && ((own.task != object_id{} && is_same_reader(each.reader, own)) ||
                           (own.gang != object_id{} && each.reader->gang == own.gang &&
                            each.reader->generation < own.generation));
  };
  std::vector<client_id> replaced;
  for (const auto each : run.clients)
    if (each != id && is_replaced(db.clients.at(each)))
      replaced.push_back(each);
  for (const auto& [each, record] : run.former)
    if (is_replaced(record))
      replaced.push_back(each);
  if (replaced.empty())
    return;
  give_up(db, run, replaced);
  // Their reruns have joined, so no later run will ask for these records.
  for (const auto each : replaced)
    if (auto former = run.former.extract(each))
      erase_rows(db, each, former.mapped());
}

std::optional<client_id> predecessor(const dispatch_state& db, const iteration_record& run,
                                     const ds::reader_identity& of) {
  for (const auto each : run.clients)
    if (is_same_reader(db.clients.at(each).reader, of))
      return each;
  for (const auto& [id, each] : run.former)
    if (is_same_reader(each.reader, of) && each.state == reader_state::given_up)
      refuse_given_up(db.job_of(run).name);
  return std::nullopt;
}

bool take_over(dispatch_state& db, iteration_record& run, client_id earlier, client_id heir) {
  if (!leases_to_clients(db.job_of(run))) {
    give_up(db, run, {earlier});
    return false;
  }
  bool has_all = true;
  for (const auto& [split, part] : db.clients.at(earlier).claims) {
    // The rerun is to stop at the same place, so the rest stays with others.
    has_all = !part.until && reissue(db, run, split, part, heir) && has_all;
    claim(db, heir, split, part);
  }
  db.clients.at(earlier).elements = 0;
  drop_client(db, earlier);
  return has_all;
}

bool awaits_rerun(const dispatch_state& db, const client_record& silent) {
  const auto& run = db.iterations.at(silent.iteration);
  if (!silent.reader || silent.reader->task == object_id{} || !db.must_be_whole(run))
    return false;
  // Only the readers of its own job can ask whether it will run again.
  const bool all_can_ask = std::ranges::all_of(run.clients, [&](client_id each) {
    const auto& other = db.clients.at(each).reader;
    return other && other->job == silent.reader->job;
  });
  const auto patience =
      std::chrono::milliseconds(db.timeout_ms_of(silent) + db.rules.keep_unused_ms);
  return all_can_ask && (db.rules.keep_unused_ms < 0 || db.now - silent.heard <= patience);
}

std::vector<absent_client> absent_beside(const dispatch_state& db, const client_record& asker) {
  const auto& run = db.iterations.at(asker.iteration);
  std::vector<absent_client> all;
  if (!db.must_be_whole(run))
    return all;
  for (const auto id : run.clients) {
    const auto& other = db.clients.at(id);
    if (&other == &asker || (other.claims.empty() && leases_to_clients(db.job_of(run))))
      continue;
    const bool overdue = db.now - other.heard > limits::overdue_report;
    const auto task = task_known_to(asker, other);
    if (other.spoke <= asker.joined || (overdue && task != object_id{}))
      all.push_back({id, task, overdue});
  }
  return all;
}

} // namespace troupe::data

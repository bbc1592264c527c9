#include "lineage/resume/record_writer.hpp"

#include <fmt/core.h>

namespace troupe::lineage {

using namespace protocol;
using namespace std::chrono_literals;

record_writer::record_writer(actor_layer& job, const slot_objects& gangs, record_image& earlier)
    : job_(job), gangs_(gangs), streams_(std::move(earlier.streams)), log_(earlier.summary.log) {
  for (const auto& [id, serial] : earlier.copies) {
    const auto& object = earlier.objects.at(id);
    notes_[id] = {.bytes = object.bytes, .value_digest = object.contents->digest};
    object_bytes_ += object.contents->stored_size;
  }
}

bool record_writer::advance() try {
  if (began_ || job_.gate.is_shut || job_.stopped ||
      (job_.gate.waiting.empty() && job_.now < next_due_) || awaits_copies())
    return false;
  looks_ = 0;
  waiting_ = std::exchange(job_.gate.waiting, {});
  if (start_commit())
    return false;
  const bool has_waiters = !waiting_.empty();
  open_gate();
  return has_waiters;
} catch (const paged_log::damaged& problem) {
  job_.stop(
      fmt::format("cannot store job {}: {}", job_.settings.resumes.value().name, problem.what()));
  return false;
}

void record_writer::committed() {
  const std::chrono::duration<double, std::nano> took = job_.now - began_.value();
  began_.reset();
  if (auto& cost = job_.gate.write_ns_for_a_byte;
      bytes_writing_ >= storage::record_commit::longest_piece)
    cost += (took.count() / static_cast<double>(bytes_writing_) - cost) / 2;
  open_gate();
}

void record_writer::open_gate() {
  constexpr auto between_idle_commits = 50ms;
  next_due_ = job_.now + between_idle_commits;
  for (const auto& each : std::exchange(waiting_, {}))
    each();
}

bool record_writer::is_large(const object_record& object) const {
  return is_stored(object.contents) && !object.is_hosted && !job_.objects.is_put_of_main(object);
}

void record_writer::copy_if_sole(object_record& object) {
  const auto& more = object.lineage;
  if (is_large(object) && !object.lost() &&
      (!more || !(more->recipe || more->unreplicable || more->replicating)))
    job_.copies.replicate(object);
}

bool record_writer::is_needed_copy_late(object_id id) const {
  const auto* object = job_.objects.all().find(id);
  return object != nullptr && object->lineage && object->lineage->replicating && !object->lost() &&
         is_large(*object) && (object->readers > 0 || !object->can_be_rebuilt());
}

bool record_writer::awaits_copies() {
  // Under a steady flow of them there is always one.
  constexpr int most_looks = 3;
  boost::unordered::erase_if(late_, [this](object_id id) { return !is_needed_copy_late(id); });
  if (!late_.empty())
    return true;
  const bool may_wait = looks_++ < most_looks;
  // The driver's own node has yet to file some copy.
  bool awaits_alias = false;
  for (std::size_t next = 0; next < job_.objects.touched.size(); ++next) {
    auto* const object = job_.objects.all().find(job_.objects.touched[next]);
    if (object == nullptr)
      continue;
    if (may_wait && is_stored(object->contents)) {
      copy_if_sole(*object);
      if (is_needed_copy_late(object->id))
        late_.insert(object->id);
    }
    awaits_alias = awaits_alias || std::ranges::count(object->copies, 0U, &copy_record::serial) > 0;
  }
  return awaits_alias || !late_.empty();
}

bool record_writer::start_commit() {
  settle_doubts();
  const bool is_new_log = has_outgrown_itself();
  if (is_new_log)
    start_new_log();
  // What this touches in turn is for the next.
  for (const auto id : std::exchange(job_.objects.touched, {}))
    add_object(id);
  for (const auto id : std::exchange(recipes_due_, {}))
    add_recipe(id);
  add_job();
  if (entries_.empty())
    return false;
  streams_.append(log_, std::exchange(entries_, {}));
  most_notes_ = std::max(is_new_log ? 0 : most_notes_, notes_.size());
  if (is_new_log) {
    streams_.end_census();
    bytes_at_start_ = streams_.bytes() - object_bytes_;
  }
  auto next = std::exchange(streams_.next, {});
  next.summary = {log_,
                  streams_.length_of(log_),
                  streams_.last(),
                  streams_.bytes(),
                  job_.tasks.finished_count,
                  job_.wall};
  bytes_writing_ = 0;
  for (const auto& each : next.pieces)
    bytes_writing_ += each.bytes.data.size();
  began_ = job_.now;
  job_.settings.resumes.value().commit(std::move(next));
  return true;
}

bool record_writer::has_outgrown_itself() const {
  if (!bytes_at_start_)
    return true;
  const auto bytes = streams_.bytes() - object_bytes_;
  return bytes > job_.settings.resumes.value().small_record &&
         (bytes > 2 * *bytes_at_start_ || 4 * notes_.size() < most_notes_);
}

void record_writer::start_new_log() {
  streams_.begin_census();
  log_ = 0;
  job_digest_ = 0;
  recipes_.clear();
  for (auto& [id, each] : notes_)
    each.entry_digest = 0;
  for (const auto& [id, each] : job_.objects.all())
    job_.objects.touch(*each);
}

template <class Entry> void record_writer::add(const Entry& entry, std::uint64_t& last_digest) {
  const auto start = entries_.size();
  codec::append(entries_, log_entries::tag<Entry>(), entry);
  const auto digest = digest_of(std::string_view(entries_).substr(start));
  if (std::exchange(last_digest, digest) == digest)
    entries_.resize(start);
}

bool record_writer::is_worth_storing(const object_record& object) const {
  if (object.placeholder || object.is_hosted)
    return false;
  const auto* task = object.task.get();
  if (task == nullptr || object.contents || object.passed_on)
    return true;
  const auto& spec = task->spec;
  // Its thread will be gone, and so will the state that it was to change.
  if (is_call(spec.kind) && spec.step == 0) {
    const auto* callee = job_.objects.all().find(spec.actor);
    return callee == nullptr || !callee->actor || callee->actor->plan().state != recover::fresh;
  }
  // A resumed `main` submits again any of its own tasks of which nothing else has a trace.
  return task->steps || task->extras || spec.kind != task_kind::function || spec.step == 0 ||
         spec.parent != job_.settings.job || !spec.inputs.empty() || !spec.contains.empty();
}

void record_writer::add_object(object_id id) {
  if (!recipes_.empty() && recipes_.contains(id))
    recipes_due_.insert(id);
  auto* const object = job_.objects.all().find(id);
  if (object != nullptr)
    object->is_touched = false;
  if (object == nullptr || !is_worth_storing(*object)) {
    const auto known = notes_.find(id);
    if (known == notes_.end())
      return;
    drop_bytes(known->second);
    notes_.erase(known);
    return codec::append(entries_, log_entries::tag<erased_object>(), erased_object{id});
  }
  auto& known = notes_[id];
  add_bytes(*object, known);
  auto entry = encoder_.encode(*object);
  entry.bytes = known.bytes;
  add(entry, known.entry_digest);
  if (object->lineage && object->lineage->recipe) {
    const auto& recipe = object->lineage->recipe;
    recipes_[recipe->spec.id].task = recipe;
    recipes_due_.insert(recipe->spec.id);
  }
}

void record_writer::drop_bytes(note& known) {
  if (known.bytes == 0)
    return;
  object_bytes_ -= streams_.length_of(known.bytes);
  streams_.erase(std::exchange(known.bytes, 0));
}

void record_writer::add_bytes(object_record& object, note& known) {
  const bool is_safe = is_large(object) && job_.copies.is_safe(object);
  // The record may be that of a rerun, in place of one that has been freed since the last commit.
  if (!is_safe || known.value_digest != object.contents->digest)
    drop_bytes(known);
  if (known.bytes != 0)
    return streams_.count(known.bytes);
  if (!is_large(object) || object.lost())
    return;
  if (is_safe) {
    if (const auto bytes = job_.settings.read_own(object.id); bytes && !bytes->data.empty()) {
      streams_.append(known.bytes, *bytes);
      known.value_digest = object.contents->digest;
      object_bytes_ += bytes->data.size();
    }
  } else if (!object.lineage || !object.lineage->recipe) {
    copy_if_sole(object);
  } else if (object.readers > 0 && !std::exchange(known.is_doubtful, true)) {
    const duration write_time(job_.gate.write_ns_for_a_byte *
                              static_cast<double>(object.contents->stored_size) / 1e9);
    doubtful_.emplace(job_.now + bounded(std::max<duration>(10 * write_time, 10s)), object.id);
  }
}

void record_writer::settle_doubts() {
  for (; !doubtful_.empty() && doubtful_.begin()->first <= job_.now;
       doubtful_.erase(doubtful_.begin()))
    if (auto* object = job_.objects.all().find(doubtful_.begin()->second);
        object != nullptr && !object->dormant && !object->lost())
      job_.copies.replicate(*object);
}

void record_writer::add_recipe(task_id id) {
  auto& known = recipes_.at(id);
  if (const auto task = known.task.lock())
    add(stored_recipe{encoder_.encode(*task)}, known.entry_digest);
  else
    recipes_.erase(id);
}

void record_writer::add_job() {
  const auto& main = *job_.objects.main->task;
  add(stored_job{main.cursor.high, main.steps->save(streams_), job_.start_steps,
                 job_.events.save(streams_), gangs_.save()},
      job_digest_);
}

} // namespace troupe::lineage

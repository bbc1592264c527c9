#include "worker/state_keeper.hpp"

#include "core/functions.hpp"
#include "core/shape_table.hpp"
#include "protocol/address.hpp"
#include "protocol/portable.hpp"
#include "worker/directory.hpp"
#include "worker/pieces.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

std::uint64_t calls_between_saves(const recovery_plan& plan) {
  return plan.checkpoint_every == recovery_plan::vouched_for ? 0 : plan.checkpoint_every;
}

} // namespace

state_keeper::state_keeper(client& owner, const run_task& first, context& running,
                           shared_habit& habit)
    : policy(calls_between_saves(settings_of(first.spec).plan)), client_(owner), running_(running),
      habit_(habit), id_(first.spec.id), constructor_(first.spec.function),
      watches_(settings_of(first.spec).plan.state == recover::state &&
               !settings_of(first.spec).plan.is_deterministic()),
      saves_(!first.again || !first.again->unsaveable),
      is_entity_(running.durable && address::in(*running.durable).is_entity()) {}

const char* state_keeper::standing_cause() const {
  if (is_entity_)
    return "is an entity's";
  const char* habit = habit_.load(std::memory_order_relaxed);
  return !prepare_to_watch() ? "cannot be watched here"
         : habit != nullptr  ? habit
                             : habit_of_process().load(std::memory_order_relaxed);
}

const char* state_keeper::cause_in(const call_watch& watch, bool is_constructor) const {
  if (owes_save_)
    return "follows a save that has failed";
  if (running_.expects_replay && !is_entity_)
    return nullptr;
  // Neither the log's first entry nor a stored call has room for readings.
  if (watch.cause() == nullptr && !watch.readings().empty() && (is_constructor || running_.durable))
    return "reads the clock";
  // Another actor may have formed a habit meanwhile.
  return watch.cause() != nullptr ? watch.cause() : standing_cause();
}

bool state_keeper::leaves_state_alone(function_id method) {
  if (!find_function(method)->is_const || running_.has_moved)
    return false;
  if (!can_change_while_const_)
    can_change_while_const_ = detail::can_change_while_const(find_function(constructor_)->state());
  return !*can_change_while_const_;
}

const char* state_keeper::note_findings(const task_spec& call, const call_watch& watch,
                                        bool took_steps, turn& done) {
  const char* cause = cause_in(watch, call.kind == task_kind::construct);
  if (cause == nullptr) {
    has_logged_ = true;
    if (const auto seen = watch.readings(); !seen.empty())
      done.found = make_pooled<findings>(findings{false, {seen.begin(), seen.end()}});
    // A replay needs the same bytes, which the task that made them may not give again.
    const bool lacks_bytes =
        !watch.reads.empty() && !running_.durable &&
        (policy.is_small() || took_steps || 2 * watch.bytes_read >= policy.state_bytes() ||
         !replicate(watch.reads));
    return lacks_bytes ? "reads large objects" : nullptr;
  }
  const bool changes_nothing = !took_steps && leaves_state_alone(call.function);
  replicate(watch.puts);
  const auto replica = replicate_result(done);
  if (!changes_nothing || is_stored(done.made.result.contents))
    done.found = make_pooled<findings>(findings{!changes_nothing, {}, replica});
  if (!changes_nothing)
    return cause;
  done.made.digest = 0;
  // It may have flushed a global's buffer, which a replay of the calls before it would fill again.
  // Only its first system call is known, and a type that opens a stream has an `after_restore`.
  const bool may_have_flushed =
      cause != makes_a_system_call || find_function(constructor_)->after_restore != nullptr;
  return has_logged_ && may_have_flushed && !is_entity_ ? cause : nullptr;
}

void state_keeper::secure(const void* state, const task_spec& call, const call_watch* watch,
                          bool took_steps, bool batch_ends, turn& done) {
  const bool is_constructor = call.kind == task_kind::construct;
  const char* cause =
      watch != nullptr && done.made.ran ? note_findings(call, *watch, took_steps, done) : nullptr;
  // A stored call has no steps, without which it cannot be replayed. An entity's are never stored,
  // so all that are sent together can share one checkpoint.
  done.must_save =
      running_.durable && !is_constructor &&
      (running_.exit_requested || (running_.journaled && ((cause != nullptr && !is_entity_) ||
                                                          took_steps || policy.forbids_replay())));
  if (done.must_save && running_.exit_requested)
    return;
  if (cause != nullptr || done.must_save || (running_.durable && is_constructor)) {
    owes_save_ = owes_save_ || (done.found && done.found->unrepeatable);
    save(state, done);
    return weigh_save(call.function, cause, done);
  }
  // The call has changed nothing.
  if (is_entity_)
    return;
  excess_ = std::max(excess_ - (done.made.ended - done.made.started), {});
  const auto due = [&] {
    return (watches_ && policy.is_small()) || policy.due(batch_ends, done.made.ended);
  };
  if (running_.journaled && saves_ && due())
    save(state, done, due);
}

bool state_keeper::replicate(const std::vector<object_id>& ids) {
  return std::ranges::count_if(ids, [this](object_id id) {
           return client_.link.ask(q::replicate{id}) != nullptr;
         }) == 0;
}

/// The result has no id at the tracker until the commit, so its bytes go ahead under another.
object_id state_keeper::replicate_result(turn& done) {
  if (!is_stored(done.made.result.contents))
    return {};
  const unrecorded_scope aside(running_);
  const auto id = done.held.emplace_back(client_.put(done.made.result)).id();
  return replicate({id}) ? id : object_id{};
}

void state_keeper::weigh_save(function_id method, const char* cause, turn& done) {
  if (cause == nullptr || policy.is_small() || warned_ || is_entity_)
    return;
  excess_ += (steady_clock::now() - done.made.ended) - (done.made.ended - done.made.started);
  excess_ = std::max(excess_, {});
  warned_ = excess_ > std::chrono::seconds(2);
  if (warned_)
    done.notice = std::make_unique<slow_saves>(slow_saves{id_, method, cause});
}

void state_keeper::save(const void* state, turn& done) {
  if (!running_.journaled || state == nullptr)
    return;
  if (saves_)
    save(state, done, [] { return true; });
  else
    done.saved = {.id = id_, .state = nullptr, .problem = "saving it has crashed its process"};
}

state_refs_ptr state_keeper::refs_of(std::vector<handle> handles) const {
  if (handles.empty())
    return nullptr;
  return make_pooled<state_refs>(state_refs{client_.ids_of(handles), std::move(handles)});
}

void state_keeper::keep(detail::writer& state, state_refs_ptr expected, turn& done) {
  if (running_.durable && state.size() > limits::durable_state_bytes)
    throw error("its state " + too_large(state.size(), limits::durable_state_bytes));
  const bool is_carried = running_.durable || state.size() <= limits::inline_bytes;
  const bool has_same_refs = state.handles.empty() && state.expected_met == state.expected.size();
  if (!is_carried || !has_same_refs) {
    const auto met = state.expected.first(state.expected_met);
    state.handles.insert(state.handles.begin(), met.begin(), met.end());
  }
  if (is_carried) {
    refs_ = done.saved_refs =
        has_same_refs ? std::move(expected) : refs_of(std::move(state.handles));
    const auto made = make_pooled<value>();
    made->bytes = take_bytes(state);
    if (done.saved_refs)
      made->contains = done.saved_refs->ids;
    done.saved = {id_, made};
    return;
  }
  // Waiting for the copy keeps a busy actor from saving faster than its checkpoints can travel.
  const auto object = client_.put(state);
  done.saved_refs = refs_of({object});
  if (const auto problem = client_.link.ask(q::replicate{object.id()}))
    throw error(describe(failure_in(*problem)));
  done.saved = {id_, object.get()->contents, object.id()};
}

template <class Due> void state_keeper::save(const void* state, turn& done, Due still_due) {
  const auto began = done.made.ran ? done.made.ended : steady_clock::now();
  bool kept = true;
  try {
    const unrecorded_scope aside(running_);
    enter_directory_of(&running_);
    detail::writer out;
    out.own.reserve(std::min(policy.state_bytes(), checkpoint_policy::small_state));
    auto expected = refs_.lock();
    if (expected)
      out.expected = expected->handles;
    running_.mark(blame_page::activity::saving);
    write_checkpoint(constructor_, state, out, running_.durable != nullptr,
                     running_.directory_path);
    running_.mark(blame_page::activity::running);
    policy.measured(out.size());
    kept = still_due();
    if (kept)
      keep(out, std::move(expected), done);
    owes_save_ = owes_save_ && !kept;
    has_logged_ = has_logged_ && !kept;
  } catch (...) {
    running_.mark(blame_page::activity::running);
    policy.measured(limits::inline_bytes + 1);
    done.saved = {.id = id_, .state = nullptr, .problem = thrown_by({}, {}, true).text};
  }
  // Nothing depends on the time that a small state takes, and the clock would be a fifth of it.
  const bool is_timed = policy.state_bytes() > checkpoint_policy::small_state;
  policy.tried(kept, began, is_timed ? steady_clock::now() : began);
}

} // namespace troupe::worker

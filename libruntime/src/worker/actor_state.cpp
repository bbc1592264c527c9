#include "worker/actor_state.hpp"

#include <cstdio>

#include <fmt/core.h>
#include <unistd.h>

#include <troupe/errors.hpp>

#include "core/text.hpp"
#include "observe/log.hpp"
#include "worker/directory.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

std::uint64_t argument_bytes(const run_task& call) {
  std::uint64_t bytes = call.spec.arguments.size();
  for (const auto& input : call.inputs)
    bytes += input->bytes.size() + input->stored_size;
  return bytes;
}

/// A program that runs alone has had no `troupe upgrade` to say so.
void warn_of_drops(const std::set<std::string>& fields) {
  static auto* const mutex = new std::mutex;
  static auto* const said = new std::set<std::string>;
  for (const auto& each : fields)
    if (const std::lock_guard lock(*mutex); said->insert(each).second)
      observe::log(
          level::warn,
          "this program drops {} from each stored state that it changes, as it has no such field",
          each);
}

context& set_up(context& running, const task_spec& constructor) {
  const auto& plan = settings_of(constructor).plan;
  running.is_actor = true;
  if (const auto* type = find_function(constructor.function))
    running.actor_type = type->actor_type;
  if (plan.durable)
    running.durable = std::make_unique<const std::string>(
        codec::decoder(constructor.arguments).next<std::string>());
  running.journaled = plan.state == recover::state;
  running.holds_steps = running.durable && running.journaled;
  running.children =
      running.journaled ? id_source(constructor.id) : id_source::unique(constructor.id);
  running.dropped_refs = linger::while_unwinding;
  return running;
}

} // namespace

actor_state::actor_state(client& owner, const run_task& first, shared_habit& habit)
    : client_(owner), id_(first.spec.id), constructor_(first.spec.function),
      keeper_(owner, first, set_up(running_, first.spec), habit) {}

void actor_state::prepare(const run_task& call, turn& done) {
  running_.attempt = call.attempt;
  running_.confined = call.again && call.again->digest != 0;
  running_.finished_before = running_.confined || (call.again && call.again->finished_before);
  running_.replaying = call.attempt > 0 || running_.confined;
  if (call.again && call.again->saves && !running_.muted)
    keeper_.save(self_, done);
  if (call.again && running_.journaled) {
    running_.children.seek(call.again->first_step);
    running_.recorded = call.again->recorded;
  }
}

void actor_state::run(const run_task& call, bool batch_ends, turn& done) {
  if (!suspended_)
    prepare(call, done);
  if (call.spec.kind == task_kind::stop) {
    const bool retired = call.spec.id == task_id{};
    running_.muted = retired && call.again;
    end(retired ? ending::retired : ending::stopped, "has been stopped", done);
  } else if (call.spec.kind == task_kind::construct) {
    construct(call, batch_ends, done);
  } else if (running_.confined) {
    replay(call, done);
  } else if (call.spec.kind == task_kind::call) {
    serve(call, batch_ends, done);
  }
  if (running_.storage_error && !done.end && !suspended_)
    end(ending::hindered,
        fmt::format("could not be rebuilt on node {}: {}", client_.about().node,
                    describe(failure_in(*running_.storage_error))),
        done);
  enter_directory_of(nullptr);
}

void actor_state::invoke_watched(const run_task& call, call_watch* watch, turn& done) {
  running_.watch = watch;
  done.made = invoke(client_, call, running_, self_);
  running_.watch = nullptr;
}

bool actor_state::advance(const run_task& call, call_notes& notes, turn& done) {
  // It may be resumed on a thread that has yet to be watched.
  if (running_.coroutine && keeper_.watches() && !prepare_to_watch())
    notes.watch.touch("cannot be watched here");
  invoke_watched(call, keeper_.watches() ? &notes.watch : nullptr, done);
  if (done.made.awaits != nullptr)
    suspended_ = std::make_unique<call_notes>(std::move(notes));
  return !suspended_;
}

void actor_state::construct(const run_task& order, bool batch_ends, turn& done) {
  if (order.again && order.again->restores)
    return restore(order, done);
  auto watch = keeper_.new_watch();
  auto* const watched = keeper_.watches() ? &watch : nullptr;
  const auto first_step = running_.children.step();
  invoke_watched(order, watched, done);
  if (running_.muted)
    return done.made.result.contents.reset();
  if (is_failure(done.made.result.contents)) {
    auto cause = failure_in(*std::exchange(done.made.result.contents, nullptr));
    if (cause.kind != failure_kind::task_failed)
      done.end = {id_, ending::unable, std::move(cause)};
    else
      end(ending::failed,
          fmt::format("died: its constructor threw {} on node {}: {}", cause.exception_type,
                      client_.about().node, cause.text),
          done);
    return;
  }
  keeper_.policy.constructed(argument_bytes(order), done.made.ended - done.made.started);
  const bool took_steps = running_.children.step() != first_step;
  const bool exits = std::exchange(running_.exit_requested, false);
  // If it has been built before, there are calls to replay first.
  if (running_.finished_before && running_.journaled)
    return;
  keeper_.secure(self_, order.spec, watched, took_steps, batch_ends, done);
  if (exits)
    end(ending::exited, "has exited, by exit_actor()", done);
}

void actor_state::restore(const run_task& order, turn& done) try {
  const unrecorded_scope aside(running_);
  enter_directory_of(&running_);
  detail::pinned_bytes bytes;
  try {
    bytes = client_.unpack(order.spec.inputs.at(0), order.inputs.at(0));
  } catch (const object_lost& problem) {
    running_.storage_error = failed_value(problem.cause());
    return;
  }
  auto watch = keeper_.new_watch("is no call");
  {
    const watching on(&watch);
    const auto& type = *find_function(constructor_);
    std::string missing;
    const auto go_back = [&](const std::string& directory) {
      if (::chdir(directory.c_str()) != 0)
        missing = fmt::format("cannot enter its directory {}: {}", quoted_text(directory),
                              errno_text(errno));
    };
    detail::shape_changes changes;
    std::unique_ptr<void, void (*)(void*)> loaded(
        read_checkpoint(constructor_, bytes.data, &changes, go_back), type.destroy);
    warn_of_drops(changes.dropped_fields);
    // What its default constructor has sent belongs to its first making.
    if (client_lock held(client_.link); running_.holds_steps)
      client_.end_steps(held, running_, false);
    if (type.after_restore != nullptr)
      type.after_restore(loaded.get());
    // `after_restore` may have made it, or have chosen another.
    if (!missing.empty() && !running_.directory)
      throw error(missing);
    self_ = loaded.release();
  }
  keeper_.policy.measured(bytes.data.size());
  done.made.result.contents = carried_value();
} catch (...) {
  if (!running_.muted)
    end(ending::unrestorable,
        fmt::format("could not be restored from its checkpoint on node {}: {}",
                    client_.about().node, thrown_by(order.spec, {}, true).text),
        done);
}

void actor_state::replay(const run_task& call, turn& done) {
  auto notes = suspended_ ? take_notes() : call_notes{keeper_.new_watch(call.again->readings), 0};
  if (!advance(call, notes, done))
    return;
  keeper_.policy.called(argument_bytes(call), done.made.ended - done.made.started);
  running_.exit_requested = false;
  const auto& result = done.made.result.contents;
  const bool same_steps = running_.children.step() == running_.recorded;
  const bool same_result =
      done.made.digest == call.again->digest || (call.again->digest == any_result && done.made.ran);
  if (running_.cancelled || (same_steps && same_result)) {
    // A result that is wanted was no error, so an error says why it could not be stored.
    if (running_.cancelled || running_.muted || !call.again->keep_result)
      done.made.result.contents = nullptr;
    return;
  }
  const auto how = !done.made.ran ? "could not be replayed: " + describe(failure_in(*result))
                   : !same_steps  ? "made other calls when it was replayed"
                   : is_failure(result)
                       ? fmt::format("threw {} when it was replayed: {}",
                                     failure_in(*result).exception_type, failure_in(*result).text)
                       : "gave another result when it was replayed";
  done.made.result.contents = nullptr;
  running_.muted = true; // Its destructor would act on a state that never was.
  const auto* advice =
      !done.made.ran      ? ""
      : keeper_.watches() ? "; it depends on something outside its actor's state, such as a global "
                            "or an address, so give the actor checkpoint_every = 1"
                          : "; the methods of a deterministic actor must do the same each time";
  end(ending::failed,
      fmt::format("could not be rebuilt on node {}: {} {}{}", client_.about().node,
                  subject_of(call.spec), how, advice),
      done);
}

void actor_state::serve(const run_task& call, bool batch_ends, turn& done) {
  auto notes =
      suspended_ ? take_notes() : call_notes{keeper_.new_watch(), running_.children.step()};
  if (!advance(call, notes, done))
    return;
  if (running_.muted)
    return done.made.result.contents.reset();
  // If the call was cut short before, and has now taken fewer steps, their ids stay used.
  running_.children.seek(std::max(running_.children.step(), running_.recorded));
  keeper_.policy.called(argument_bytes(call), done.made.ended - done.made.started);
  keeper_.secure(self_, call.spec, keeper_.watches() ? &notes.watch : nullptr,
                 running_.children.step() != notes.first_step, batch_ends, done);
  if (running_.exit_requested)
    end(ending::exited, "has exited, by exit_actor()", done);
}

void actor_state::end(ending how, std::string text, turn& done) {
  failure cause{
      .kind = failure_kind::actor_died, .text = std::move(text), .node = client_.about().node};
  done.end = {id_, how, std::move(cause)};
}

/// No loss of its node may undo an exit once the destructor has begun.
void actor_state::await_end() try { client_.link.ask(q::echo{}); } catch (const cancelled&) {
  running_.muted = true; // The worker is ending.
}

void actor_state::destroy(turn& done) {
  if (self_ != nullptr) {
    const unrecorded_scope aside(running_);
    enter_directory_of(&running_);
    if (done.end->how == ending::exited)
      await_end();
    running_.dropped_refs = linger::always;
    find_function(constructor_)->destroy(std::exchange(self_, nullptr));
    enter_directory_of(nullptr);
  }
  std::move(running_.lingering.begin(), running_.lingering.end(), std::back_inserter(done.held));
  std::fflush(stdout);
}

} // namespace troupe::worker

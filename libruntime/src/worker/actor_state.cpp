#include "worker/actor_state.hpp"

#include <cstdio>

#include <fmt/core.h>

#include <troupe/errors.hpp>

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

value_ptr portable_state(detail::writer& state) try {
  return client::pack_portable(state, limits::detached_state_bytes);
} catch (const error& problem) {
  throw error(std::string("its state ") + problem.what());
}

} // namespace

/// For user code that is no part of any call, and so is not replayed: saving, loading, destroying.
class actor_state::unrecorded_scope {
public:
  explicit unrecorded_scope(context& running)
      : running_(running),
        children_(std::exchange(running.children, id_source::unique(running.children.parent()))),
        journaled_(std::exchange(running.journaled, false)),
        outer_(std::exchange(current_context, &running)) {
    enter_directory_of(&running);
  }
  unrecorded_scope(const unrecorded_scope&) = delete;
  unrecorded_scope& operator=(const unrecorded_scope&) = delete;
  ~unrecorded_scope() {
    running_.children = children_;
    running_.journaled = journaled_;
    current_context = outer_;
  }

private:
  context& running_;
  id_source children_;
  bool journaled_;
  context* outer_;
};

actor_state::actor_state(client& owner, const run_task& first)
    : client_(owner), id_(first.spec.id), constructor_(first.spec.function),
      policy_(settings_of(first.spec).plan.checkpoint_every) {
  saves_ = !first.again || !first.again->unsaveable;
  running_.is_actor = true;
  running_.detached = settings_of(first.spec).plan.detached;
  running_.journaled = settings_of(first.spec).plan.state == recover::state;
  running_.children = running_.journaled ? id_source(id_) : id_source::unique(id_);
  running_.dropped_refs = linger::while_unwinding;
}

turn actor_state::run(const run_task& call, bool batch_ends) {
  turn done;
  running_.attempt = call.attempt;
  running_.confined = call.again && call.again->digest != 0;
  running_.finished_before = running_.confined || (call.again && call.again->finished_before);
  running_.replaying = call.attempt > 0 || running_.confined;
  if (call.again && call.again->saves && !running_.muted)
    save(done);
  if (call.again && running_.journaled) {
    running_.children.seek(call.again->first_step);
    running_.recorded = call.again->recorded;
  }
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
  if (running_.storage_error && !done.end)
    end(ending::hindered,
        fmt::format("could not be rebuilt on node {}: {}", client_.about().node,
                    describe(failure_in(*running_.storage_error))),
        done);
  return done;
}

void actor_state::construct(const run_task& order, bool batch_ends, turn& done) {
  if (order.again && order.again->restores)
    return restore(order, done);
  done.made = invoke(client_, order, running_, self_);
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
  policy_.constructed(argument_bytes(order), done.made.ended - done.made.started);
  // If it has been built before, there are calls to replay first.
  const bool before = order.again && running_.journaled;
  if (!before && running_.detached)
    save(done);
  else if (!before)
    save_if_due(batch_ends, done);
  if (std::exchange(running_.exit_requested, false) && !before)
    end(ending::exited, "has exited, by exit_actor()", done);
}

void actor_state::restore(const run_task& order, turn& done) try {
  const unrecorded_scope aside(running_);
  const auto bytes = client_.unpack(order.spec.inputs.at(0), order.inputs.at(0));
  self_ = read_checkpoint(constructor_, bytes.data);
  policy_.measured(bytes.data.size());
  done.made.result.contents = carried_value();
} catch (...) {
  if (!running_.muted)
    end(ending::unrestorable,
        fmt::format("could not be restored from its checkpoint on node {}: {}",
                    client_.about().node, thrown_by(order.spec, {}, true).text),
        done);
}

void actor_state::replay(const run_task& call, turn& done) {
  done.made = invoke(client_, call, running_, self_);
  policy_.called(argument_bytes(call), done.made.ended - done.made.started);
  running_.exit_requested = false;
  const auto& result = done.made.result.contents;
  const bool same_steps = running_.children.step() == running_.recorded;
  if (running_.cancelled || (same_steps && done.made.digest == call.again->digest)) {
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
  end(ending::failed,
      fmt::format("could not be rebuilt on node {}: {} {}{}", client_.about().node,
                  subject_of(call.spec), how,
                  done.made.ran ? "; code that is rerun must be deterministic, or its actor must "
                                  "have checkpoint_every = 1"
                                : ""),
      done);
}

void actor_state::serve(const run_task& call, bool batch_ends, turn& done) {
  const auto first_step = running_.children.step();
  done.made = invoke(client_, call, running_, self_);
  if (running_.muted)
    return done.made.result.contents.reset();
  // If the call was cut short before, and has now taken fewer steps, their ids stay used.
  running_.children.seek(std::max(running_.children.step(), running_.recorded));
  policy_.called(argument_bytes(call), done.made.ended - done.made.started);
  // The head keeps a detached actor's calls but not their steps, without which none can be
  // replayed.
  done.must_save =
      running_.detached &&
      (running_.exit_requested || (running_.journaled && (running_.children.step() != first_step ||
                                                          policy_.forbids_replay())));
  if (!done.must_save)
    save_if_due(batch_ends, done);
  else if (!running_.exit_requested)
    save(done);
  if (running_.exit_requested)
    end(ending::exited, "has exited, by exit_actor()", done);
}

void actor_state::save_if_due(bool batch_ends, turn& done) {
  const auto due = [&] { return policy_.due(batch_ends, done.made.ended); };
  if (running_.journaled && saves_ && due())
    save(done, due);
}

void actor_state::save(turn& done) {
  if (!running_.journaled || self_ == nullptr)
    return;
  if (saves_)
    save(done, [] { return true; });
  else
    done.saved = {.id = id_, .state = nullptr, .problem = "saving it has crashed its process"};
}

template <class Due> void actor_state::save(turn& done, Due still_due) {
  const auto began = steady_clock::now();
  bool kept = true;
  try {
    const unrecorded_scope aside(running_);
    detail::writer out;
    running_.mark(blame_page::activity::saving);
    write_checkpoint(constructor_, self_, out, running_.detached);
    running_.mark(blame_page::activity::running);
    policy_.measured(out.size());
    kept = still_due();
    if (kept && running_.detached) {
      done.saved = {id_, portable_state(out)};
    } else if (kept && out.size() <= limits::inline_bytes) {
      done.saved = {id_, client_.pack(out, 0).contents};
    } else if (kept) {
      // Waiting for the copy keeps a busy actor from saving faster than its checkpoints can travel.
      const auto& object = done.held.emplace_back(client_.put(out));
      if (const auto problem = client_.link.ask(q::replicate{object.id()}))
        throw error(describe(failure_in(*problem)));
      done.saved = {id_, object.get()->contents, object.id()};
    }
  } catch (...) {
    running_.mark(blame_page::activity::running);
    policy_.measured(limits::inline_bytes);
    done.saved = {.id = id_, .state = nullptr, .problem = thrown_by({}, {}, true).text};
  }
  policy_.tried(kept, began, steady_clock::now());
}

void actor_state::end(ending how, std::string text, turn& done) {
  failure cause{
      .kind = failure_kind::actor_died, .text = std::move(text), .node = client_.about().node};
  done.end = {id_, how, std::move(cause)};
}

void actor_state::destroy(turn& done) {
  if (self_ != nullptr) {
    const unrecorded_scope aside(running_);
    running_.dropped_refs = linger::always;
    find_function(constructor_)->destroy(std::exchange(self_, nullptr));
  }
  std::move(running_.lingering.begin(), running_.lingering.end(), std::back_inserter(done.held));
  std::fflush(stdout);
}

} // namespace troupe::worker

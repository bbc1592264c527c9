#include "worker/invocation.hpp"

#include <cstdio>

#include <cxxabi.h>
#include <stdio_ext.h>
#include <unistd.h>

#include <troupe/errors.hpp>

#include "core/exceptions.hpp"
#include "core/text.hpp"
#include "history/timeline.hpp"
#include "observe/log.hpp"
#include "protocol/address.hpp"
#include "protocol/errors.hpp"
#include "protocol/portable.hpp"
#include "worker/directory.hpp"
#include "worker/pieces.hpp"
#include "worker/thread_origin.hpp"

namespace troupe::worker {

using namespace protocol;

namespace {

void settle_effects(context& running, bool count) {
  while (!running.effects.empty()) {
    const auto first = running.effects.front();
    running.effects.erase(running.effects.begin());
    first->settle(count && !running.muted);
  }
}

/// The call has failed already, and its own error matters more.
void settle_after_throw(context& running, bool count) try {
  settle_effects(running, count);
} catch (const std::exception& problem) {
  observe::log(level::warn, "as a method failed: {}", problem.what());
  settle_effects(running, false);
}

class live_invocation final : public detail::invocation {
public:
  outcome made;

  live_invocation(client& owner, const run_task& order, context& running)
      : owner_(owner), order_(order), running_(running), arguments_(order.spec.arguments) {}

  /// All are opened first, so that the loss of one is not mistaken for the task's own exception.
  void open_inputs() {
    if (running_.durable)
      return open_portable_arguments();
    inputs_.reserve(order_.inputs.size());
    for (std::size_t i = 0; i < order_.inputs.size(); ++i)
      inputs_.push_back(open_input(i));
    if (order_.spec.arguments_stored)
      arguments_ = detail::reader(inputs_.back().data);
  }

  /// Has the arguments read from bytes that last as long as what it gives.
  std::vector<detail::pinned_bytes> pin_arguments() {
    auto pins = inputs_;
    if (!order_.spec.arguments_stored) {
      const auto copy = std::make_shared<const std::string>(order_.spec.arguments);
      arguments_ = detail::reader(pins.emplace_back(detail::pinned_bytes{*copy, copy}).data);
    }
    return pins;
  }

  detail::reader& arguments() override {
    return running_.durable ? arguments_ = next_input() : arguments_;
  }
  detail::reader next_input() override {
    detail::reader made(inputs_.at(next_++).data);
    made.is_version_1 = running_.durable && !is_arguments_mark(inputs_.back().data);
    return made;
  }

  std::shared_ptr<void> end_arguments() override {
    // Its end was reported before the refs in its arguments were held, so they may have been freed.
    if (!running_.is_actor && running_.cancelled)
      raise(failure_of(order_.spec, failure_kind::cancelled, "was cancelled"));
    return arguments_.end_value();
  }

  void set_result(detail::writer& result) override {
    const unwatched own_work;
    if (owner_.link.is_forked())
      end_forked_child(0);
    settle_effects(running_, true);
    // Whoever holds the ref of a result that is being rebuilt looks for it in the store.
    const bool replaces = order_.again && order_.again->keep_result;
    if (running_.journaled && !order_.result_lasts &&
        (running_.is_actor || replaces || result.size() > limits::inline_bytes))
      made.digest = digest_of(result);
    if (running_.confined && !order_.again->keep_result)
      return;
    if (running_.durable)
      return set_portable_result(result);
    try {
      const auto usual = order_.result_lasts ? storing::middling : storing::large;
      made.result = owner_.pack(result, made.digest, replaces ? storing::all : usual);
    } catch (const object_lost& problem) {
      made.result.contents =
          failed_value(failure_of(order_.spec, failure_kind::object_lost,
                                  std::string("lost its result: ") + problem.what()));
    }
    // Even if the result is lost, as a rerun that comes before that is heard of may store it.
    made.handles = std::move(result.handles);
  }

private:
  detail::pinned_bytes open_input(std::size_t index) {
    const auto& input = order_.inputs[index];
    const auto lent =
        order_.loan && is_stored(input) ? order_.loan->inputs.at(index) : std::nullopt;
    if (!lent)
      return owner_.unpack(order_.spec.inputs[index], input);
    auto mapped = owner_.about().store->read({*lent, input->stored_size});
    return {{mapped.get(), input->stored_size}, std::move(mapped)};
  }

  void open_portable_arguments() {
    const auto all = std::make_shared<portable_arguments>(
        codec::decode<portable_arguments>(order_.spec.arguments));
    inputs_.reserve(all->parts.size());
    for (const auto& each : all->parts)
      inputs_.push_back({each.value(), all});
  }

  void set_portable_result(detail::writer& result) try {
    if (!find_function(order_.spec.function)->replies_later) {
      made.result.contents = client::pack_portable(result, limits::durable_value_bytes);
      return;
    }
    // The host answers with that promise's value.
    made.result = owner_.pack(result, 0);
    made.handles = std::move(result.handles);
  } catch (const error& problem) {
    made.result.contents =
        failed_value(failure_of(order_.spec, failure_kind::refused,
                                std::string("has run, but its result ") + problem.what()));
  }

  client& owner_;
  const run_task& order_;
  context& running_;
  detail::reader arguments_;
  std::vector<detail::pinned_bytes> inputs_;
  std::size_t next_ = 0;
};

/// What a coroutine's frame takes for its invocation. Each part between two waits has a live one.
class coroutine_run final : public detail::invocation,
                            public suspended_run,
                            public pooled<coroutine_run> {
public:
  coroutine_run(instant now, std::vector<detail::pinned_bytes> viewed)
      : started(now), viewed_(std::move(viewed)) {}

  const instant started;
  live_invocation* part = nullptr;

  detail::reader& arguments() override { return part->arguments(); }
  detail::reader next_input() override { return part->next_input(); }
  std::shared_ptr<void> end_arguments() override { return part->end_arguments(); }
  void set_result(detail::writer& result) override { part->set_result(result); }
  void leave_to(detail::coroutine body) override { body_ = std::move(body); }

  const handle* advance() { return body_.advance(); }

private:
  std::vector<detail::pinned_bytes> viewed_;
  detail::coroutine body_;
};

/// Starts or resumes it. `started` is set once user code has been reached.
outcome run_coroutine(client& owner, const run_task& order, context& running,
                      const detail::function_info& function, void* self, instant now,
                      bool& started) {
  live_invocation part(owner, order, running);
  // Whatever is thrown ends it.
  auto kept = std::move(running.coroutine);
  if (!kept) {
    owner.await_turn(running);
    part.open_inputs();
    auto made = std::make_unique<coroutine_run>(
        now, function.reads_in_place ? part.pin_arguments() : std::vector<detail::pinned_bytes>());
    made->self = self;
    function.run(*made);
    kept = std::move(made);
  }
  auto& call = static_cast<coroutine_run&>(*kept);
  call.part = &part;
  started = true;
  const watching on(running.watch);
  // A task that has a process to itself might as well block.
  const bool may_suspend = running.is_actor || !order.alone;
  while (const auto* awaited = call.advance()) {
    if (auto* const target = awaited->get(); may_suspend && target != nullptr &&
                                             target->owner.get() == &owner &&
                                             !target->is_at_hand() && !running.cancelled) {
      call.part = nullptr;
      running.coroutine = std::move(kept);
      return {.result = {}, .handles = {}, .awaits = target};
    }
  }
  return std::move(part.made);
}

} // namespace

void end_forked_child(int status) {
  std::fflush(stdout);
  ::_exit(status);
}

failure thrown_by(const task_spec& spec, const std::string& node, bool started) {
  auto cause = failure_of(spec, failure_kind::task_failed, "not a std::exception");
  cause.node = node;
  if (const auto* running = current_context; running != nullptr && running->item) {
    cause.item = *running->item;
    cause.name = (cause.name.empty() ? function_name(spec.function) : cause.name) + " (item " +
                 std::to_string(cause.item) + ')';
  }
  const auto* type = abi::__cxa_current_exception_type();
  cause.exception_type = type != nullptr ? demangle(type->name()) : "a foreign exception";
  cause.exception = pack_current_exception();
  try {
    throw;
  } catch (const task_failed& inner) {
    // Not wrapped, which a deep recursion would do thousands of times. A handler may have changed
    // its fields.
    auto passed_on = inner.cause();
    passed_on.item = cause.item;
    if (!cause.exception.empty() && is_twofold(*type))
      passed_on.exception = std::move(cause.exception);
    return passed_on;
  } catch (const remote_error& inner) {
    if (!started)
      return inner.cause();
    cause.text = clipped(inner.what());
  } catch (const std::exception& inner) {
    cause.text = clipped(inner.what());
  } catch (const char* text) {
    cause.text = clipped(text != nullptr ? text : "");
  } catch (const std::string& text) {
    cause.text = clipped(text);
  } catch (const abi::__forced_unwind&) {
    std::abort(); // The thread is being ended under us, which nothing here could survive.
  } catch (...) {
    return cause;
  }
  return cause;
}

outcome invoke(client& owner, const run_task& order, context& running, void*& self) {
  context* const outer = std::exchange(current_context, &running);
  // A child may run on the thread of a parent that is in the middle of reading a value.
  const int outer_decoding = std::exchange(detail::decoding_depth, 0);
  running.call = order.spec.id;
  running.spec = &order.spec;
  const auto* const suspended = static_cast<coroutine_run*>(running.coroutine.get());
  const bool has_waited = suspended != nullptr;
  if (!has_waited)
    running.committed = running.has_left_job = running.expects_replay = running.has_moved = false;
  const int thread = own_thread();
  running.thread.store(thread, std::memory_order_relaxed);
  enter_directory_of(&running);
  outcome made;
  bool started = false;
  const auto start = has_waited ? suspended->started : steady_clock::now();
  try {
    const auto* function = find_function(order.spec.function);
    if (function == nullptr)
      throw error("the worker's executable has no such function");
    if (order.spec.claims_start && !has_waited)
      owner.link.ask(q::commit{order.spec.id});
    if (function->is_coroutine) {
      made = run_coroutine(owner, order, running, *function, self, start, started);
    } else {
      owner.await_turn(running);
      live_invocation call(owner, order, running);
      call.open_inputs();
      call.self = self;
      started = true;
      {
        const watching on(running.watch);
        function->run(call);
      }
      self = call.self;
      made = std::move(call.made);
    }
  } catch (...) {
    const auto cause = thrown_by(order.spec, owner.about().node, started);
    if (owner.link.is_forked()) {
      std::fprintf(stderr, "troupe: in a forked child, %s\n", describe(cause).c_str());
      end_forked_child(1);
    }
    // An actor keeps what a method did before it threw.
    settle_after_throw(running, order.spec.kind == task_kind::call);
    made.result.contents = failed_value(cause);
    // Only the type counts, as the text may name a node.
    made.digest = started ? digest_of("threw " + cause.exception_type) : 0;
  }
  detail::decoding_depth = outer_decoding;
  made.started = start;
  made.ended = steady_clock::now();
  if (made.awaits != nullptr) {
    current_context = outer;
    enter_directory_of(outer);
    return made;
  }
  if (const auto& epoch = owner.about().epoch)
    made.took = {(start.time_since_epoch() + *epoch).count(),
                 static_cast<std::uint64_t>((made.ended - start).count()),
                 has_waited ? history::any_thread : static_cast<std::uint32_t>(thread)};
  if (running.storage_error) {
    made.result.contents = running.storage_error;
    made.digest = 0;
  }
  made.ran = started && !running.storage_error;
  running.call = {};
  running.spec = nullptr;
  current_context = outer;
  enter_directory_of(outer);
  // A method that is cut short will run again, so what it held must outlast its actor's end.
  const bool cut_short = running.is_actor && running.muted;
  auto& keeper = cut_short ? running.lingering : made.handles;
  for (auto& each : std::exchange(cut_short ? made.handles : running.lingering, {}))
    keeper.push_back(std::move(each));
  // An unfinished line must not wait for some later task.
  if (__fpending(stdout) > 0)
    std::fflush(stdout);
  return made;
}

} // namespace troupe::worker

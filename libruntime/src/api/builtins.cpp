// Timers, monitors and promises.
#include "api/builtins.hpp"

#include "api/options.hpp"
#include "core/text.hpp"
#include "worker/invocation.hpp"

namespace troupe {

using namespace protocol;
using detail::handle;
using worker::client;

handle api::submit_builtin(const task_terms& terms, const handle* held, detail::request call) {
  if (held != nullptr)
    call.arguments.handles.push_back(*held);
  return client::current()->submit(
      {.kind = task_kind::builtin, .terms = std::make_shared<task_terms>(terms)}, call);
}

detail::keyed api::new_keyed(builtin kind) {
  if (detail::decoding_depth > 0)
    return {};
  detail::writer nothing;
  auto key = client::current()->put(nothing);
  auto made = submit_builtin({.does = kind, .target = key.id()});
  return {std::move(key), std::move(made)};
}

bool api::is_inert(const handle& target) {
  return detail::decoding_depth > 0 && (target.get() == nullptr || is_durable(target.id()));
}

void api::write_to(const handle& target, const char* what, builtin does, detail::writer& bytes) {
  if (is_inert(target))
    return;
  const auto& found = detail::entry_of(target, what);
  if (found.owner != client::current())
    throw error(fmt::format("the {} belongs to another runtime", what));
  detail::request call;
  call.arguments = std::move(bytes);
  submit_builtin({.does = does, .target = found.id}, nullptr, std::move(call));
}

handle detail::monitor(const handle& actor) {
  if (decoding_depth > 0)
    return {};
  const auto id = entry_of(actor, "actor handle").id;
  if (is_durable(id))
    throw error("a durable actor outlasts this job, which cannot monitor it");
  return api::submit_builtin({.does = builtin::monitor, .target = id});
}

handle detail::timer(duration delay) {
  return api::submit_builtin({.does = builtin::timer, .delay_ns = bounded(delay).count()});
}

handle detail::within(const handle& target, duration timeout, bool owned) {
  if (target.get() == nullptr && decoding_depth > 0)
    return {};
  return api::submit_builtin({.does = builtin::forward,
                              .target = entry_of(target).id,
                              .delay_ns = bounded(timeout).count(),
                              .owns_target = owned},
                             &target);
}

handle detail::unwrap(const handle& outer) {
  if (outer.get() == nullptr)
    return {};
  auto reply = api::submit_builtin(
      {.does = builtin::unwrap, .target = outer.id(), .owns_target = true}, &outer);
  const worker::client_lock held(reply.get()->owner->link);
  reply.get()->maker_kind = outer.get()->maker_kind;
  reply.get()->maker = outer.get()->maker;
  return reply;
}

detail::keyed detail::new_promise() { return api::new_keyed(builtin::promise); }

void detail::fulfil(const handle& promise, writer& value) {
  api::write_to(promise, "promise", builtin::fulfil, value);
}

void detail::reject(const handle& promise, const std::exception_ptr& problem) {
  if (!problem)
    throw error("set_error was given a null exception_ptr");
  const task_spec about{.kind = task_kind::builtin,
                        .terms = std::make_shared<task_terms>(task_terms{builtin::promise})};
  writer cause;
  try {
    std::rethrow_exception(problem);
  } catch (const remote_error& passed_on) {
    cause.own = failed_value(passed_on.cause())->bytes;
  } catch (...) {
    cause.own =
        failed_value(worker::thrown_by(about, client::current()->about().node, true))->bytes;
  }
  api::write_to(promise, "promise", builtin::reject, cause);
}

std::exception_ptr detail::unsliced(const std::exception& problem) {
  auto text = std::make_exception_ptr(std::runtime_error(problem.what()));
  try {
    std::rethrow_exception(std::current_exception() ? std::current_exception() : text);
  } catch (const std::exception& handled) {
    return &handled == &problem ? std::current_exception() : text;
  } catch (...) {
    return text;
  }
}

void detail::throw_spent(const char* what) {
  throw error(fmt::format("the {} is empty: it has been used, or moved from", what));
}

} // namespace troupe

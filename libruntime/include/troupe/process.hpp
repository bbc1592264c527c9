/// What a job's workers have in common with its driver, beyond the program itself.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <troupe/detail/exceptions.hpp>
#include <troupe/detail/invoke.hpp>

namespace troupe {

namespace detail {

template <auto* Global> void assign_global(invocation& call) {
  detail::read_into(call.arguments(), *Global);
}

template <auto* Global>
inline const function_id global_setter =
    register_function({.run = &assign_global<Global>, .label = label<Global>(), .at_start = true});

template <auto* Global> void share_global() {
  using type = std::remove_pointer_t<decltype(Global)>;
  constexpr bool can_be_set = !std::is_const_v<type> && std::is_object_v<type>;
  static_assert(can_be_set, "troupe: share needs variables that are not const; a const one is "
                            "initialised in every worker");
  if constexpr (can_be_set) {
    if constexpr (check_sendable<type>()) {
      request call;
      call.function = global_setter<Global>;
      detail::write(call.arguments, *Global);
      add_start_step(call, {reinterpret_cast<const char*>(Global), sizeof(type)});
    }
  }
}

/// Tells a worker, before it has heard from its driver, that there may be steps to take.
template <auto Function>
inline const function_id start_mark = register_function({.label = label<Function>(),
                                                         .at_start = true});

} // namespace detail

/// Gives every worker the values that these globals have now, in place of those that their
/// initialisers gave. Call it in the driver, before the first submit or spawn, or it throws
/// `error`. Made before a runtime exists, the call holds for every runtime that follows.
template <auto&... Globals> void share() { (detail::share_global<std::addressof(Globals)>(), ...); }

/// The same, as in `share<&rate>()`.
template <auto*... Globals, class... None> void share(None...) {
  (detail::share_global<Globals>(), ...);
}

/// Has every worker call `Function(args...)` once, before its first task or actor, in order with
/// the calls of `share`, whose rules it follows. It must not wait for a task or an actor. If it
/// throws, the work on that worker fails with its error.
template <auto Function, class... Args> void on_worker_start(Args&&... args) {
  static_cast<void>(detail::start_mark<Function>);
  detail::send_call<void, Function>(
      typename decltype(detail::signature_of(Function))::params{}, false,
      [](detail::request& call) {
        detail::add_start_step(call, {});
        return detail::handle();
      },
      std::forward<Args>(args)...);
}

/// Lets these exceptions be caught as themselves, with their fields, when a task or method has
/// thrown them. They can still be caught as `task_failed`. It is enough that the program has this
/// call anywhere. The standard exceptions need none.
///
/// Each must be sendable, or add no field to `std::exception`, `std::runtime_error` or
/// `std::logic_error` and have a constructor that takes nothing or a string. The message of those
/// two travels by itself, and so does the code of a `std::system_error`.
template <class... Exceptions> void send_exceptions() {
  constexpr bool can_be_sent = (detail::sendable_exception<Exceptions> && ...);
  static_assert(
      can_be_sent,
      "troupe: an exception needs a public default constructor, and for any fields "
      "its own `template <class Archive> void serialize(Archive& ar) { ar(fields...); }`");
  if constexpr (can_be_sent)
    (static_cast<void>(detail::exception_codec<Exceptions>::registered), ...);
}

} // namespace troupe

#pragma once

#include <utility>

#include <troupe/detail/invoke.hpp>
#include <troupe/options.hpp>
#include <troupe/ref.hpp>

namespace troupe {

/// Runs `Function(args...)` in a worker process, and returns a `ref` to its result at once.
///
/// `Function` is a function or a lambda without captures. Arguments are copied before `submit`
/// returns. A `ref` argument is awaited, unless the parameter is itself that `ref`. Blocks while
/// the caller has more than 256 MiB of unfinished work.
template <auto Function, class... Args>
requires(!detail::starts_with<task_options, Args...>) auto submit(Args&&... args) {
  return detail::submit_function<Function>(nullptr, std::forward<Args>(args)...);
}

template <auto Function, class... Args> auto submit(const task_options& options, Args&&... args) {
  return detail::submit_function<Function>(&options, std::forward<Args>(args)...);
}

/// Runs `object(args...)` on a copy of a function object that can be sent, such as a struct with
/// public fields and one `operator()`. A lambda with captures cannot be.
template <class Object, class... Args>
requires(!detail::starts_with<task_options, Object>) auto submit(const Object& object,
                                                                 Args&&... args) {
  return detail::submit_object<std::decay_t<Object>>(nullptr, object, std::forward<Args>(args)...);
}

template <class Object, class... Args>
auto submit(const task_options& options, const Object& object, Args&&... args) {
  return detail::submit_object<std::decay_t<Object>>(&options, object, std::forward<Args>(args)...);
}

} // namespace troupe

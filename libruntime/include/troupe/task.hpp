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

/// Only to give a short error.
template <class Function, class... Args> void submit(Function&&, Args&&...) {
  static_assert(std::is_void_v<Function>,
                "troupe: the function goes in angle brackets, as in submit<square>(3)");
}

} // namespace troupe

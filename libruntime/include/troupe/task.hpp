#pragma once

#include <cstddef>
#include <tuple>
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

namespace detail {

template <class Whole, std::size_t I> struct take_part {
  static const char* stands_for() { return type_label<take_part>(); }
  std::tuple_element_t<I, Whole> operator()(Whole whole) const {
    return std::get<I>(std::move(whole));
  }
};

template <class Whole, std::size_t... I>
auto unpack_parts(const ref<Whole>& whole, std::index_sequence<I...>) {
  return std::tuple<ref<std::tuple_element_t<I, Whole>>...>{
      submit<take_part<Whole, I>{}>(whole)...};
}

} // namespace detail

/// A tuple of refs to the parts of a pair or tuple, at once. A task makes each.
template <class Whole> auto unpack(const ref<Whole>& whole) {
  constexpr bool has_parts = detail::is_one_of<Whole, std::pair, std::tuple>;
  static_assert(has_parts, "troupe: unpack needs a ref to a std::pair or a std::tuple");
  if constexpr (has_parts)
    return detail::unpack_parts(whole, std::make_index_sequence<std::tuple_size_v<Whole>>());
}

} // namespace troupe

#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>
#include <vector>

#include <troupe/context.hpp>
#include <troupe/task.hpp>

namespace troupe {

namespace detail {

/// A view becomes a copy of what it shows.
template <class Owner, class Value> Owner owned(Value&& value) {
  detail::require_whole(value);
  if constexpr (std::is_constructible_v<Owner, Value>)
    return Owner(std::forward<Value>(value));
  else
    return Owner(value.begin(), value.end());
}

/// The task behind `map`, which is shown under the name of its function.
template <auto Function, class Returned, class Route, class... Shared> struct for_chunk {
  using item = typename Route::stored;

  static const char* stands_for() {
    if constexpr (requires { Function.stands_for(); })
      return Function.stands_for();
    else
      return label<Function>();
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): the items are moved from.
  auto operator()(std::uint64_t first, std::uint64_t stride, std::vector<item> items,
                  const std::remove_cvref_t<Shared>&... shared) const {
    auto& index = current_item().emplace(first - stride);
    const int& forks = fork_count();
    const auto apply = [&, at_start = forks](item one) -> owning<Returned> {
      using passed = typename Route::param;
      if (forks != at_start)
        end_forked_child();
      index += stride;
      if constexpr (std::is_void_v<Returned>)
        Function(pass_as<passed>(one), shared...);
      else
        return owned<owning<Returned>>(Function(pass_as<passed>(one), shared...));
    };
    if constexpr (std::is_void_v<Returned>) {
      for (auto&& each : items)
        apply(std::move(each));
    } else {
      std::vector<owning<Returned>> results;
      results.reserve(items.size());
      for (auto&& each : items)
        results.push_back(apply(std::move(each)));
      return results;
    }
  }
};

template <auto Function, class Param, class... Shared, class Range, class... Args>
auto map_range(type_list<Param, Shared...>, const task_options* options, Range& range,
               const Args&... args) {
  using returned = typename decltype(signature_of(Function))::returned;
  auto next = std::ranges::begin(range);
  using given = std::remove_cvref_t<decltype(*next)>;
  using passed =
      std::conditional_t<travels_as_derived<Param, given>, given, std::remove_cvref_t<Param>>;
  using task = for_chunk<Function, returned, by_value<passed>, Shared...>;
  static_assert(std::forward_iterator<decltype(next)>,
                "troupe: map needs a range that can be gone through twice, such as a vector");
  static_assert(!check_parameter<Param, owning<passed>>() ||
                    by_value<passed>::template accepts<decltype(*next)>,
                "troupe: map needs items that convert to its function's first parameter");
  std::size_t cpus = 0;
  for (const auto& each : nodes())
    cpus += static_cast<std::size_t>(each.cpus);
  const auto total = static_cast<std::size_t>(std::ranges::distance(next, std::ranges::end(range)));

  using results = decltype(task{}(0, 0, {}, std::declval<const std::remove_cvref_t<Shared>&>()...));
  // What shares a timeout or a process must not depend on the size of a chunk.
  const bool one_each =
      options != nullptr && (options->timeout > duration::zero() || options->isolated);
  const auto blocks = plan_map(total, cpus, one_each);
  std::vector<ref<results>> chunks;
  for (const auto& each : blocks) {
    std::vector<std::vector<typename task::item>> dealt(each.chunks);
    for (auto& items : dealt)
      items.reserve((each.items - 1) / each.chunks + 1);
    for (std::size_t i = 0, turn = 0; i < each.items; ++i, ++next) {
      dealt[turn].push_back(owned<typename task::item>(detail::convert<passed>(*next)));
      turn = turn + 1 < each.chunks ? turn + 1 : 0;
    }
    for (std::uint64_t first = each.first; auto& items : dealt)
      chunks.push_back(submit_function<task{}>(options, first++, each.chunks,
                                               std::exchange(items, {}), args...));
  }
  await_map(blocks, handles_of(chunks));
  if constexpr (!std::is_void_v<returned>) {
    results all;
    all.reserve(total);
    for (auto chunk = chunks.begin(); const auto& each : blocks) {
      std::vector<results> dealt;
      dealt.reserve(each.chunks);
      while (dealt.size() < each.chunks)
        dealt.push_back((chunk++)->get());
      for (std::size_t row = 0; row < dealt.front().size(); ++row)
        for (auto& values : dealt)
          if (row < values.size())
            all.push_back(std::move(values[row]));
    }
    return all;
  }
}

template <auto Function, class Range, class... Args>
auto map_function(const task_options* options, Range& range, const Args&... args) {
  constexpr bool plain = requires { signature_of(Function); };
  static_assert(plain,
                "troupe: map needs a function, or a lambda without captures or `auto` parameters");
  if constexpr (plain)
    return map_range<Function>(typename decltype(signature_of(Function))::params{}, options, range,
                               args...);
}

/// Has `map` call a function object, which goes with each task as the first of the arguments.
template <class Object, class Returned, class Param, class... Shared> struct with_object {
  static const char* stands_for() { return type_label<Object>(); }

  Returned operator()(Param item, const Object& object, Shared... shared) const {
    return object(std::forward<Param>(item), std::forward<Shared>(shared)...);
  }
};

template <class Object, class... Params, class Range, class... Args>
auto map_object(type_list<Params...>, const task_options* options, const Object& object,
                Range& range, const Args&... args) {
  constexpr bool is_const = std::is_invocable_v<const Object&, Params...>;
  static_assert(is_const, "troupe: map needs a const operator(), as each task has its own copy");
  if constexpr (is_const) {
    using body = with_object<Object, std::invoke_result_t<const Object&, Params...>, Params...>;
    return map_function<body{}>(options, range, object, args...);
  } else {
    return refused();
  }
}

template <class Object, class Range, class... Args>
auto map_object(const task_options* options, const Object& object, Range& range,
                const Args&... args) {
  if constexpr (check_function_object<Object>())
    return map_object(typename decltype(signature_of(object))::params{}, options, object, range,
                      args...);
  else
    return refused();
}

} // namespace detail

/// Gives a vector of `Function(item, args...)` for the items of `range`, in order (nothing if that
/// is `void`). They run in parallel, in tasks whose sizes it picks.
///
/// `args` are treated as in `submit`, and go with each task, so `put` a large one first. The items
/// of a task share them, and must not change what they point to. Throws the error of the first item
/// that fails, and cancels the rest.
template <auto Function, class Range, class... Args>
requires(!detail::starts_with<task_options, Range>) auto map(Range&& range, const Args&... args) {
  return detail::map_function<Function>(nullptr, range, args...);
}

/// The options are those of each task. With a `timeout`, or if `isolated`, each item is a task.
template <auto Function, class Range, class... Args>
auto map(const task_options& options, Range&& range, const Args&... args) {
  return detail::map_function<Function>(&options, range, args...);
}

/// The same with `object(item, args...)`, for a function object that `submit` would take.
template <class Object, class Range, class... Args>
requires(!detail::starts_with<task_options, Object>) auto map(const Object& object, Range&& range,
                                                              const Args&... args) {
  return detail::map_object<std::decay_t<Object>>(nullptr, object, range, args...);
}

template <class Object, class Range, class... Args>
auto map(const task_options& options, const Object& object, Range&& range, const Args&... args) {
  return detail::map_object<std::decay_t<Object>>(&options, object, range, args...);
}

} // namespace troupe

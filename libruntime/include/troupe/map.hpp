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
  if constexpr (std::is_constructible_v<Owner, Value>)
    return Owner(std::forward<Value>(value));
  else
    return Owner(value.begin(), value.end());
}

/// The task behind `map`, which is shown under the name of its function.
template <auto Function, class Returned, class Param, class... Shared> struct for_chunk {
  using item = owning<std::remove_cvref_t<Param>>;

  static const char* stands_for() { return label<Function>(); }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): the items are moved from.
  auto operator()(std::uint64_t first, std::vector<item> items,
                  const std::remove_cvref_t<Shared>&... shared) const {
    auto& index = current_item().emplace(first - 1);
    const auto apply = [&](item one) -> owning<Returned> {
      using passed = std::remove_cvref_t<Param>;
      ++index;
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

/// Chunks start large, so that short items cost few tasks, and shrink to one item, so that long
/// ones finish together. Nothing is timed, so a rerun makes the same ones.
inline std::size_t chunk_size(std::size_t left, std::size_t cpus) {
  constexpr std::size_t chunks_for_each_cpu = 4;
  return std::max<std::size_t>(1, left / (chunks_for_each_cpu * std::max<std::size_t>(cpus, 1)));
}

template <auto Function, class Param, class... Shared, class Range, class... Args>
auto map_range(type_list<Param, Shared...>, const task_options* options, Range& range,
               const Args&... args) {
  using returned = typename decltype(signature_of(Function))::returned;
  using task = for_chunk<Function, returned, Param, Shared...>;
  using passed = std::remove_cvref_t<Param>;
  auto next = std::ranges::begin(range);
  static_assert(std::forward_iterator<decltype(next)>,
                "troupe: map needs a range that can be gone through twice, such as a vector");
  static_assert(std::is_convertible_v<decltype(*next), passed> && check_parameter<Param>(),
                "troupe: map needs items that convert to its function's first parameter");
  std::size_t cpus = 0;
  for (const auto& each : nodes())
    cpus += static_cast<std::size_t>(each.cpus);
  const auto total = static_cast<std::size_t>(std::ranges::distance(next, std::ranges::end(range)));

  using results = decltype(task{}(0, {}, std::declval<const std::remove_cvref_t<Shared>&>()...));
  // A timeout must not depend on the size of a chunk.
  const bool is_timed = options != nullptr && options->timeout > duration::zero();
  std::vector<ref<results>> chunks;
  for (auto left = total; left > 0;) {
    std::vector<typename task::item> items;
    const std::uint64_t first = total - left;
    auto count = is_timed ? 1 : chunk_size(left, cpus);
    for (items.reserve(count); count > 0; --count, --left, ++next)
      items.push_back(owned<typename task::item>(detail::convert<passed>(*next)));
    chunks.push_back(submit_function<task{}>(options, first, items, args...));
  }
  try {
    if constexpr (std::is_void_v<returned>) {
      troupe::get(chunks);
    } else {
      results all;
      all.reserve(total);
      for (const auto& each : chunks)
        for (auto&& value : each.get())
          all.push_back(std::move(value));
      return all;
    }
  } catch (...) {
    abandon(handles_of(chunks));
    throw;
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

} // namespace detail

/// Gives a vector of `Function(item, args...)` for the items of `range`, in order (nothing if that
/// is `void`). They run in parallel, in tasks whose sizes it picks.
///
/// `args` are treated as in `submit`, and go with each task, so `put` a large one first. Throws the
/// error of the first item that fails, and cancels the rest.
template <auto Function, class Range, class... Args>
requires(!detail::starts_with<task_options, Range>) auto map(Range&& range, const Args&... args) {
  return detail::map_function<Function>(nullptr, range, args...);
}

/// The options are those of each task. With a `timeout`, each item is a task.
template <auto Function, class Range, class... Args>
auto map(const task_options& options, Range&& range, const Args&... args) {
  return detail::map_function<Function>(&options, range, args...);
}

} // namespace troupe

/// One function run as many ranks at once, which talk to each other directly.
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <troupe/context.hpp>
#include <troupe/detail/gang_bridge.hpp>
#include <troupe/detail/invoke.hpp>
#include <troupe/errors.hpp>
#include <troupe/gang_types.hpp>

namespace troupe {

/// A rank's view of its gang. It is for the thread that runs the rank's function.
///
/// Every rank must make the same collective calls (`barrier`, `broadcast`, `all_gather`,
/// `all_reduce` and `save`) in the same order. All calls that talk to other ranks throw
/// `rank_failed` once one has failed, and `error` for calls that do not match. What they send may
/// be anything that a task can take, but for refs and handles.
class gang {
public:
  explicit gang(detail::rank_port& port) : port_(port) {}
  gang(const gang&) = delete;
  gang& operator=(const gang&) = delete;

  /// From 0.
  int rank() const { return port_.rank(); }
  int size() const { return static_cast<int>(peers().size()); }
  /// How many times the gang has restarted.
  int generation() const { return port_.generation(); }
  /// Every rank, this one too.
  const std::vector<peer>& peers() const { return port_.peers(); }
  /// As `this_task::gpu_ids`.
  std::vector<int> gpu_ids() const { return this_task::gpu_ids(); }

  /// Returns once every rank has called it.
  void barrier() { port_.barrier(); }

  /// Gives every rank the `value` of `root`.
  template <class T> T broadcast(const T& value, int root = 0) {
    return detail::unwrap<T>(
        port_.broadcast(rank() == root ? detail::wrap(value) : detail::payload_of<T>(), root));
  }

  /// Gives every rank the values of all, by rank.
  template <class T> std::vector<T> all_gather(const T& value) {
    const auto parts = port_.all_gather(detail::wrap(value));
    std::vector<T> all;
    all.reserve(parts.size());
    for (const auto& each : parts)
      all.push_back(detail::unwrap<T>(each));
    return all;
  }

  /// Gives every rank the values of all, joined in rank order by an associative `combine`, such as
  /// `std::plus()`. Vectors are combined element by element, if it takes their elements. The same
  /// values give the same bits on every rank and in every run.
  template <class T, class Combine> T all_reduce(T value, Combine combine) {
    constexpr bool of_numbers = detail::combines_numbers<T, Combine>();
    const auto type = detail::payload_of<T>().type;
    if constexpr (of_numbers && !detail::scalar<T>) {
      if (value.size() * sizeof value[0] >= detail::number_run::fewest_bytes) {
        port_.all_reduce(type, detail::run_of(value, combine));
        return value;
      }
    }
    const auto absorb = [&](const std::string& bytes, bool others_first) {
      auto others = detail::unwrap<T>(bytes);
      if constexpr (of_numbers)
        if (others_first)
          std::swap(value, others);
      detail::fold(value, others, combine);
    };
    return detail::unwrap<T>(
        port_.all_reduce(type, of_numbers, absorb, [&] { return detail::wrap(value).bytes; }));
  }

  /// Returns once the value has left, which need not wait for `receive`.
  template <class T> void send(int to, const T& value) { port_.send(to, detail::wrap(value)); }

  /// The next value that `from` has sent to this rank, which must be a `T`.
  template <class T> T receive(int from) {
    return detail::unwrap<T>(port_.receive(from, detail::payload_of<T>().type));
  }

  /// Has the driver keep each rank's `state`, in place of the last. It counts for all or for none.
  template <class T> void save(const T& state) {
    if constexpr (detail::check_sendable<T>()) {
      detail::writer out;
      out.number(detail::payload_of<T>().type);
      detail::write(out, state);
      port_.save(out);
    }
  }

  /// What this rank gave to the last `save` that counted, in any generation.
  template <class T> std::optional<T> restore() {
    std::optional<T> state;
    port_.restore(detail::payload_of<T>().type,
                  [&](detail::reader& in) { state.emplace(detail::read<T>(in)); });
    return state;
  }

  /// Throws `rank_failed` if a rank has failed. For code that goes long without any call above.
  void check() { port_.check(); }

private:
  detail::rank_port& port_;
};

namespace detail {

template <auto Function, class Result, class... Params>
Result rank_main(const rank_setup& setup, Params... arguments) {
  const auto port = open_rank(setup);
  gang self(*port);
  if constexpr (std::is_void_v<Result>) {
    Function(self, std::forward<Params>(arguments)...);
    port->finish();
  } else {
    Result result(Function(self, std::forward<Params>(arguments)...));
    port->finish();
    return result;
  }
}

template <auto Function, class Result, class... Params, class... Args>
auto run_ranks(type_list<gang&, Params...>, const gang_options& options, const Args&... args) {
  const auto start = [&](const task_options& how, const rank_setup& setup) {
    auto made = send_call<void, &rank_main<Function, Result, Params...>>(
        type_list<const rank_setup&, Params...>{}, false,
        [&](request& call) { return submit_rank(call, how); }, setup, args...);
    return std::move(access::target(made));
  };
  const auto finished = supervise_gang(options, label<Function>(), start);
  if constexpr (!std::is_void_v<Result>) {
    std::vector<Result> results;
    results.reserve(finished.size());
    for (const auto& each : finished) {
      reader in(each.bytes.data);
      results.push_back(read<Result>(in));
    }
    return results;
  }
}

template <class Params> inline constexpr bool takes_gang = false;
template <class... Rest> inline constexpr bool takes_gang<type_list<gang&, Rest...>> = true;

} // namespace detail

/// Runs `Function(gang, args...)` once for each slot, each in a process of its own, and gives a
/// vector of the results by rank (nothing for `void`). Arguments travel as those of `submit` do.
///
/// When a rank dies, the others are stopped, and all start again. Throws `rank_failed` when there
/// is to be no further restart, and `unschedulable` if the slots cannot be had.
template <auto Function, class... Args>
auto run_gang(const gang_options& options, const Args&... args) {
  using form = decltype(detail::signature_of(Function));
  constexpr bool fits = detail::takes_gang<typename form::params>;
  static_assert(fits, "troupe: a gang's function must take a troupe::gang& as its first parameter");
  if constexpr (fits)
    return detail::run_ranks<Function, detail::owning<typename form::returned>>(
        typename form::params{}, options, args...);
}

} // namespace troupe

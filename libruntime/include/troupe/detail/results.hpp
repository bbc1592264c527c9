/// How a function's result reaches its caller: as a value, or by a promise, coroutine or stream.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include <troupe/async.hpp>
#include <troupe/detail/argument.hpp>
#include <troupe/promise.hpp>
#include <troupe/stream.hpp>

namespace troupe::detail {

template <class Returned> struct result_traits {
  /// What the caller's ref or stream has.
  using value = Returned;
  static constexpr bool comes_later = false;
};
template <class T> struct result_traits<async<T>> : result_traits<T> {};
template <class T> struct result_traits<promise<T>> {
  using value = T;
  static constexpr bool comes_later = true;
};
template <class T> struct result_traits<stream<T>> {
  using value = T;
  static constexpr bool comes_later = false;
};

template <class Returned> using value_in = typename result_traits<Returned>::value;

inline void deliver(invocation& call) {
  writer nothing;
  call.set_result(nothing);
}

template <class Returned, class Result> void deliver(invocation& call, Result&& result) {
  if constexpr (is_a<Returned, promise>) {
    const auto later = result.ref();
    if (!later)
      throw_spent("promise");
    deliver<ref<value_in<Returned>>>(call, later);
  } else if constexpr (is_a<Returned, stream>) {
    stream_sink sink(call.arguments().template number<object_id>());
    while (const auto element = sink.is_wanted() ? result.next() : std::nullopt) {
      const auto& form = detail::convert<value_in<Returned>>(*element);
      writer out;
      detail::write(out, form);
      sink.add(out);
    }
    sink.finish();
    deliver(call);
  } else {
    const auto& form = detail::convert<Returned>(std::as_const(result));
    writer out;
    detail::write(out, form);
    call.set_result(out);
  }
}

/// How a coroutine's argument is kept: as its parameter would be bound, with no temporary between.
template <class Param, class Loaded,
          class Passed = decltype(pass_as<Param>(std::declval<Loaded&>()))>
using kept_as = std::conditional_t<std::is_convertible_v<std::remove_reference_t<Passed>*, Param*>,
                                   Passed, Param>;

// g++ takes the frame for a class of a header, and warns that `body` has a type of no linkage.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

/// As `with_arguments` and `deliver`, for a `body` that gives an `async<T>`.
template <class T, class... Routes, class Body, std::size_t... I>
async<> run_coroutine(invocation& call, Body body, std::index_sequence<I...>) {
  auto loaded = load_arguments<Routes...>(call);
  const auto owner = call.end_arguments();
  std::tuple<kept_as<typename Routes::param, std::tuple_element_t<I, decltype(loaded)>>...> kept{
      pass_as<typename Routes::param>(std::get<I>(loaded))...};
  auto running = std::apply(body, std::move(kept));
  if constexpr (std::is_void_v<T>) {
    co_await running;
    deliver(call);
  } else {
    const auto result = co_await running;
    deliver<T>(call, result);
  }
}

#pragma GCC diagnostic pop

/// Calls `send(deliver)`, which gives the call's handle, and gives what its caller gets.
template <class Returned, class Send, class Deliver>
auto receive(Send send, Deliver deliver, bool is_durable) {
  using value = owning<value_in<Returned>>;
  if constexpr (is_a<Returned, stream>) {
    auto log = open_stream(is_durable);
    auto maker = send([&](request& call) {
      call.arguments.number(log.id());
      return deliver(call);
    });
    return stream<value>(follower(std::move(log), std::move(maker), 0));
  } else if constexpr (result_traits<Returned>::comes_later) {
    // A durable actor's host does that.
    return ref<value>(is_durable ? send(deliver) : unwrap(send(deliver)));
  } else {
    return ref<value>(send(deliver));
  }
}

} // namespace troupe::detail

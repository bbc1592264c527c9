/// The two ways that an argument reaches a parameter: by value, or as a ref that is awaited.
#pragma once

#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <troupe/detail/bridge.hpp>
#include <troupe/detail/serialize.hpp>

namespace troupe::detail {

/// Reads a `Stored` for a parameter of type `Param`, in place if the parameter allows.
template <class Param, class Stored> auto load_for(reader& in) {
  if constexpr (std::is_same_v<Param, std::string_view> && std::is_same_v<Stored, std::string>) {
    const auto letters = in.numbers<char>();
    return std::string_view(letters.data(), letters.size());
  } else if constexpr (number_vector<Stored> && !std::is_same_v<Param, Stored> &&
                       std::is_same_v<owning<Param>, Stored>) {
    return in.numbers<typename Stored::value_type>();
  } else if constexpr (extended_view<Param> && std::is_same_v<owning<Param>, Stored> &&
                       form_of<Stored>() == form::extended) {
    return extension<Param>::in_place(in);
  } else {
    return detail::decoded<Stored>(in);
  }
}

template <class Param, class Loaded> decltype(auto) pass_as(Loaded& loaded) {
  if constexpr (std::is_same_v<Param, const char*>)
    return loaded.c_str();
  else if constexpr (std::is_same_v<Param, Loaded> || std::is_base_of_v<Param, Loaded> ||
                     is_a<Loaded, std::unique_ptr>)
    return std::move(loaded);
  else if constexpr (extended_view<Param> && std::is_same_v<owning<Param>, Loaded>)
    return extension<Param>::view_of(loaded);
  else
    return static_cast<Param>(loaded);
}

template <class Param> struct by_value {
  using param = Param;
  using stored = owning<Param>;

  template <class Given>
  static constexpr bool accepts =
      std::is_same_v<std::remove_cvref_t<Given>, Param> ||
      std::is_convertible_v<Given, std::conditional_t<extended_view<Param>, stored, Param>>;

  template <class Given> static decltype(auto) prepare(Given&& given) {
    return detail::convert<Param>(std::forward<Given>(given));
  }
  template <class Prepared> static void send(request& call, const Prepared& value) {
    detail::encode(call.arguments, value);
    if (call.apart)
      set_apart(call);
  }
  static auto load(invocation& run) { return load_for<Param, owning<Param>>(run.arguments()); }
};

template <class Param, class Stored> struct awaited {
  using param = Param;
  using stored = Stored;

  template <class Given>
  static constexpr bool accepts =
      std::is_same_v<Stored, owning<Param>> || std::is_convertible_v<Stored, Param>;

  static const handle& prepare(const ref<Stored>& given) { return access::target(given); }
  static void send(request& call, const handle& input) {
    call.inputs.push_back(&input);
    if (call.apart)
      call.parts.emplace_back();
  }
  static auto load(invocation& run) {
    reader in = run.next_input();
    return load_for<Param, Stored>(in);
  }
};

/// A reference to a base class is bound to the whole object, as in a plain call. If that cannot be
/// sent, and the base has no virtual function through which the rest could show, the base will do.
template <class Param, class Given, class Base = std::remove_cvref_t<Param>>
concept travels_as_derived =
    std::is_reference_v<Param> && std::is_base_of_v<Base, Given> && !std::is_same_v<Base, Given> &&
    (std::is_polymorphic_v<Base> || sendable<Given>);

template <class Param, class Given> struct route_for {
  using type = by_value<
      std::conditional_t<travels_as_derived<Param, Given>, Given, std::remove_cvref_t<Param>>>;
};
template <class Param, class Stored>
requires(!std::is_convertible_v<ref<Stored>,
                                std::remove_cvref_t<Param>>) struct route_for<Param, ref<Stored>> {
  using type = awaited<std::remove_cvref_t<Param>, Stored>;
};

template <class Param, class Given>
using route = typename route_for<Param, std::remove_cvref_t<Given>>::type;

/// Serialises the arguments, and calls `deliver(request&)` while all that they lend is alive.
template <class... Routes, class Deliver, class... Args>
handle send_arguments(function_id function, bool apart, Deliver deliver, Args&&... args) {
  return [&](const auto&... prepared) {
    request call;
    call.function = function;
    call.apart = apart;
    (Routes::send(call, prepared), ...);
    return deliver(call);
  }(Routes::prepare(std::forward<Args>(args))...);
}

template <class Route>
constexpr bool is_read_in_place =
    !std::is_same_v<decltype(Route::load(std::declval<invocation&>())), typename Route::stored>;

template <class... Routes> auto load_arguments([[maybe_unused]] invocation& run) {
  return std::tuple<decltype(Routes::load(run))...>{Routes::load(run)...};
}

/// Loads the arguments in order, and calls `body` with them.
template <class... Routes, class Body> void with_arguments(invocation& run, Body body) {
  auto loaded = load_arguments<Routes...>(run);
  // The caller's weak pointers had owners, so theirs do for as long as the call lasts.
  const auto owner = run.end_arguments();
  std::apply([&](auto&... each) { body(pass_as<typename Routes::param>(each)...); }, loaded);
}

template <class First, class... Args> inline constexpr bool starts_with = false;
template <class First, class Head, class... Rest>
inline constexpr bool starts_with<First, Head, Rest...> =
    std::is_same_v<First, std::remove_cvref_t<Head>>;

} // namespace troupe::detail

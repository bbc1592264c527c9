/// Tells which aggregates Boost.PFR can take apart. PFR itself answers with a hard error, but an
/// actor's type must be free to hold a mutex or a C array.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace troupe::detail {

constexpr std::size_t most_fields = 100;

// These are never called. Clang wants a body all the same, if `T` is local to a file.
template <std::size_t> struct any_field {
  template <class T> operator T() const&& { __builtin_unreachable(); }
};

template <class Derived> struct any_base {
  template <class T>
  requires(std::is_base_of_v<T, Derived> && !std::is_same_v<T, Derived>) operator T() const&& {
    __builtin_unreachable();
  }
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wmissing-braces"

template <class T, std::size_t... I> constexpr bool takes(std::index_sequence<I...>) {
  return requires { T{any_field<I>{}...}; };
}

template <class T, std::size_t... Before, std::size_t... After>
constexpr bool takes_braces_between(std::index_sequence<Before...>, std::index_sequence<After...>) {
  return requires { T{any_field<Before>{}..., {}, any_field<After>{}...}; };
}

template <class T>
concept has_base = requires {
  T{any_base<T>{}};
};

#pragma GCC diagnostic pop

/// Counts each element of a C array as a field, and stops just past `most_fields`.
template <class T, std::size_t Count = 0> constexpr std::size_t initialiser_count() {
  if constexpr (Count <= most_fields && takes<T>(std::make_index_sequence<Count + 1>{}))
    return initialiser_count<T, Count + 1>();
  else
    return Count;
}

/// Braces in a C array's place swallow all its elements, which leaves initialisers over.
template <class T, std::size_t... I> constexpr bool lacks_arrays(std::index_sequence<I...>) {
  return (takes_braces_between<T>(std::make_index_sequence<I>{},
                                  std::make_index_sequence<sizeof...(I) - I - 1>{}) &&
          ...);
}

template <class T>
concept plain_aggregate =
    std::is_class_v<T> && std::is_aggregate_v<T> && std::is_default_constructible_v<T> &&
    std::is_move_constructible_v<T> && std::is_move_assignable_v<T> && !has_base<T> &&
    (initialiser_count<T>() <= most_fields) &&
    (initialiser_count<T>() > 0 ||
     std::is_empty_v<T>)&&lacks_arrays<T>(std::make_index_sequence<initialiser_count<T>()>{});

} // namespace troupe::detail

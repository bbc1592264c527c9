/// Works out a sendable type's shape.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

#include <troupe/detail/layout.hpp>
#include <troupe/detail/shape.hpp>

namespace troupe::detail {

/// Gives a `T`'s fields addresses, with no `T` ever made.
template <class T> union unmade {
  char nothing;
  T value;

  constexpr unmade() : nothing() {}
  constexpr ~unmade() {} // NOLINT(modernize-use-equals-default): that would delete it.
};
template <class T> inline unmade<T> unmade_one;

/// Older compilers take a field's address as a template's argument only inside a class.
template <class Field> struct field_address { const Field* field; };

template <auto Address> consteval const char* address_label() { return __PRETTY_FUNCTION__; }

template <class T, std::size_t I> consteval const char* field_label() {
  using field = std::remove_cvref_t<boost::pfr::tuple_element_t<I, T>>;
  return address_label<field_address<field>{
      __builtin_addressof(boost::pfr::get<I>(std::as_const(unmade_one<T>.value)))}>();
}

template <class T> constexpr std::uint64_t fixed_size();

template <class... Parts> constexpr std::uint64_t fixed_size_of(type_list<Parts...>) {
  return ((fixed_size<Parts>() == variable_size) || ...) ? variable_size
                                                         : (fixed_size<Parts>() + ... + 0);
}

template <class T> constexpr std::uint64_t length_of() {
  if constexpr (is_std_array<T>)
    return std::tuple_size_v<T>;
  else
    return std::extent_v<T>;
}

/// How many bytes each of its values takes, or `variable_size`.
template <class T> constexpr std::uint64_t fixed_size() {
  constexpr form how = form_of<T>();
  if constexpr (how == form::bytes) {
    return sizeof(T);
  } else if constexpr (how == form::empty || how == form::tuple || how == form::aggregate) {
    return fixed_size_of(decltype(parts_of<T>())());
  } else if constexpr (how == form::array) {
    constexpr auto each = fixed_size_of(decltype(parts_of<T>())());
    return each == variable_size ? each : each * length_of<T>();
  } else {
    return variable_size;
  }
}

template <class Result, class Owner, class Earlier>
std::remove_cvref_t<Earlier> taken_by(Result (Owner::*)(Earlier));

/// What a class had been in an earlier program, as its `migrate` has it.
template <class T> using earlier_form = decltype(detail::taken_by(&T::migrate));

template <class T>
concept migrating = std::is_class_v<earlier_form<T>> && !std::is_same_v<earlier_form<T>, T> &&
                    sendable<earlier_form<T>> && requires(T value, earlier_form<T> old) {
  value.migrate(std::move(old));
};

struct with_migrate {
  int migrate;
};
/// Its `migrate` is ambiguous if `T` has any.
template <class T> struct beside_migrate : T, with_migrate {};

template <class T> constexpr bool names_migrate() {
  if constexpr (form_of<T>() != form::aggregate || std::is_final_v<T>)
    return requires { &T::migrate; };
  else
    return !requires { &beside_migrate<T>::migrate; };
}

template <class T, std::size_t... I> constexpr bool shows_mutable(std::index_sequence<I...>) {
  return (!std::is_const_v<
              std::remove_reference_t<decltype(boost::pfr::get<I>(std::declval<const T&>()))>> ||
          ...);
}

struct with_mutable {
  mutable int field;
};

/// Some releases of Boost.PFR make every field of a `const` aggregate `const`, and so cannot tell.
template <class T> constexpr bool may_have_mutable() {
  if constexpr (form_of<T>() == form::aggregate)
    return shows_mutable<T>(std::make_index_sequence<boost::pfr::tuple_size_v<T>>()) ||
           !shows_mutable<with_mutable>(std::index_sequence<0>());
  else
    return false;
}

template <class T> const shape& shape_of();

template <class... Parts>
inline constexpr std::array<shape_part, sizeof...(Parts)> plain_parts{{{&shape_of<Parts>}...}};

template <class... Parts> constexpr std::span<const shape_part> parts_from(type_list<Parts...>) {
  return plain_parts<std::remove_cvref_t<Parts>...>;
}

template <class T, class Places> inline constexpr std::array<shape_part, 0> named_parts{};
template <class T, std::size_t... I>
inline constexpr std::array<shape_part, sizeof...(I)> named_parts<T, std::index_sequence<I...>>{
    {{&shape_of<boost::pfr::tuple_element_t<I, T>>, field_label<T, I>()}...}};

template <class T> constexpr shape plain_shape() {
  using enum shape_kind;
  constexpr form how = form_of<T>();
  const auto* const type = &typeid(T);
  if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) {
    return {std::is_floating_point_v<T> ? floating
            : std::is_signed_v<T>       ? signed_integer
                                        : unsigned_integer,
            type, sizeof(T)};
  } else if constexpr (how == form::bytes && std::is_enum_v<T>) {
    return {enumeration, type,
            sizeof(T) | (std::is_signed_v<std::underlying_type_t<T>> ? 0 : unsigned_enumeration)};
  } else if constexpr (how == form::empty) {
    return {structure, type};
  } else if constexpr (how == form::aggregate) {
    return {structure, type, 0, 0,
            named_parts<T, std::make_index_sequence<boost::pfr::tuple_size_v<T>>>};
  } else if constexpr (how == form::cereal) {
    return {own_code, type, serializer_of<T, output_archive>.versioned};
  } else if constexpr (how == form::cereal_pointer) {
    return {own_code, type};
  } else if constexpr (how == form::weak_pointer) {
    using pointee = std::remove_cv_t<typename T::element_type>;
    if constexpr (form_of<std::shared_ptr<pointee>>() == form::pointer)
      return {wrapper, type, 0, 0, plain_parts<pointee>};
    else
      return {own_code, type};
  } else if constexpr (how == form::numbers && !is_a<T, std::basic_string>) {
    return {wrapper, type, 0, 0, plain_parts<typename T::value_type>};
  } else if constexpr (how == form::derived && is_container<standard_base<T>>) {
    return {wrapper, type, 0, 0,
            parts_from(decltype(parts_of<standard_base<T>, form::container>())())};
  } else if constexpr (std::is_same_v<decltype(parts_of<T>()), type_list<>>) {
    return {atom, type, layout_of<T>()};
  } else {
    return {how == form::variant ? variant : wrapper, type, length_of<T>(), 0,
            parts_from(decltype(parts_of<T>())())};
  }
}

template <class T> const shape& shape_of() {
  static constexpr shape only = [] {
    auto made = plain_shape<T>();
    made.size = fixed_size<T>();
    made.names_migrate = names_migrate<T>();
    made.has_mutable = may_have_mutable<T>();
    if constexpr (migrating<T>)
      made.earlier = &shape_of<earlier_form<T>>;
    return made;
  }();
  return only;
}

} // namespace troupe::detail

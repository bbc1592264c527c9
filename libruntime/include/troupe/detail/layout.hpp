/// Hashes the way that a type is laid out in bytes, so that two programs can tell whether they mean
/// the same by one name. The head stores these hashes, so a type's hash must never change.
#pragma once

#include <cstdint>
#include <type_traits>

#include <troupe/detail/containers.hpp>
#include <troupe/detail/version_1.hpp>

namespace troupe::detail {

template <class... Parts> constexpr std::uint64_t hash_of(Parts... parts) {
  std::uint64_t hash = 0xcbf29ce484222325U;
  ((hash = ((hash ^ hash >> 29U) ^ static_cast<std::uint64_t>(parts)) * 0x100000001b3U), ...);
  return hash;
}

template <class T, class... Outer> constexpr std::uint64_t layout_of();

template <class... Outer, class... Parts>
constexpr std::uint64_t layout_of_parts(type_list<Parts...>) {
  return hash_of(layout_of<std::remove_cvref_t<Parts>, Outer...>()...);
}

/// `Outer` lists the types being hashed already, which ends the recursion for trees.
template <class T, class... Outer> constexpr std::uint64_t layout_of() {
  constexpr form how = form_in_version_1<T>();
  if constexpr (how == form::none || is_among<T, Outer...>) {
    return 0;
  } else if constexpr (how == form::bytes &&
                       is_one_of<T, std::chrono::duration, std::chrono::time_point>) {
    return hash_of('d', T::period::num, T::period::den, layout_of<typename T::rep>());
  } else if constexpr (how == form::bytes) {
    return hash_of('b', sizeof(T), std::is_floating_point_v<T>, std::is_signed_v<T>);
  } else if constexpr (std::is_array_v<T>) {
    return hash_of('a', std::extent_v<T>, layout_of<std::remove_extent_t<T>, Outer...>());
  } else if constexpr (how == form::array) {
    return hash_of('a', std::tuple_size_v<T>, layout_of<typename T::value_type, T, Outer...>());
  } else if constexpr (how == form::numbers || how == form::container || how == form::adaptor) {
    return hash_of('c', hashed_container<T>, layout_of<typename T::value_type, T, Outer...>());
  } else if constexpr (how == form::optional) {
    return hash_of('o', layout_of<typename T::value_type, T, Outer...>());
  } else if constexpr (how == form::pointer) {
    return hash_of('o', layout_of<std::remove_cv_t<typename T::element_type>, T, Outer...>());
  } else if constexpr (how == form::tuple || how == form::variant || how == form::aggregate ||
                       how == form::empty) {
    return hash_of(how == form::variant ? 'v' : 't',
                   layout_of_parts<T, Outer...>(decltype(parts_of<T, how>())()));
  } else if constexpr (how == form::derived) {
    return layout_of<standard_base<T>, T, Outer...>();
  } else if constexpr (how == form::extended) {
    return extension<T>::layout;
  } else if constexpr (how == form::handle || how == form::path) {
    return hash_of(how == form::handle ? 'h' : 'p');
  } else {
    // What its own code writes cannot be seen from here.
    return hash_of('s', sizeof(T));
  }
}

} // namespace troupe::detail

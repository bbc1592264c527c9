/// Hashes the way that a type is laid out in bytes, so that two programs can tell whether they mean
/// the same by one name. The head stores these hashes, so a type's hash must never change.
#pragma once

#include <cstdint>
#include <type_traits>

#include <troupe/detail/sendable.hpp>

namespace troupe::detail {

template <class... Parts> constexpr std::uint64_t hash_of(Parts... parts) {
  std::uint64_t hash = 0xcbf29ce484222325U;
  ((hash = ((hash ^ hash >> 29U) ^ static_cast<std::uint64_t>(parts)) * 0x100000001b3U), ...);
  return hash;
}

template <class T, class... Outer> constexpr std::uint64_t layout_of();

template <class... Outer, template <class...> class List, class... Parts>
constexpr std::uint64_t layout_of_parts(const List<Parts...>*) {
  return hash_of(layout_of<std::remove_cvref_t<Parts>, Outer...>()...);
}

/// `Outer` lists the types being hashed already, which ends the recursion for trees.
template <class T, class... Outer> constexpr std::uint64_t layout_of() {
  constexpr form how = form_of<T>();
  if constexpr (how == form::none || (std::is_same_v<T, Outer> || ...)) {
    return 0;
  } else if constexpr (is_a<T, std::chrono::duration> || is_a<T, std::chrono::time_point>) {
    return hash_of('d', T::period::num, T::period::den, layout_of<typename T::rep>());
  } else if constexpr (how == form::bytes) {
    return hash_of('b', sizeof(T), std::is_floating_point_v<T>, std::is_signed_v<T>);
  } else if constexpr (std::is_array_v<T>) {
    return hash_of('a', std::extent_v<T>, layout_of<std::remove_extent_t<T>, Outer...>());
  } else if constexpr (how == form::array) {
    return hash_of('a', std::tuple_size_v<T>, layout_of<typename T::value_type, T, Outer...>());
  } else if constexpr (how == form::numbers || how == form::container || how == form::adaptor) {
    return hash_of(
        'c', requires(T all) { all.bucket_count(); },
        layout_of<typename T::value_type, T, Outer...>());
  } else if constexpr (how == form::optional) {
    return hash_of('o', layout_of<typename T::value_type, T, Outer...>());
  } else if constexpr (how == form::pointer) {
    return hash_of('o', layout_of<std::remove_cv_t<typename T::element_type>, T, Outer...>());
  } else if constexpr (how == form::tuple || how == form::variant) {
    return hash_of(how == form::tuple ? 't' : 'v',
                   layout_of_parts<T, Outer...>(static_cast<T*>(nullptr)));
  } else if constexpr (how == form::aggregate) {
    using fields = decltype(boost::pfr::structure_tie(std::declval<T&>()));
    return hash_of('t', layout_of_parts<T, Outer...>(static_cast<fields*>(nullptr)));
  } else if constexpr (how == form::cereal) {
    // What its own code writes cannot be seen from here.
    return hash_of('s', sizeof(T));
  } else {
    return hash_of(how == form::handle ? 'h' : 'p');
  }
}

} // namespace troupe::detail

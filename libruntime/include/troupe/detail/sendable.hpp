/// Sorts types by how they are serialised, and refuses those that cannot be.
#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

#include <boost/pfr/core.hpp>

#include <troupe/detail/aggregate.hpp>
#include <troupe/detail/archive.hpp>

namespace troupe {
template <class T> class ref;
template <class T> class actor;
class supervisor;
class allocation;
} // namespace troupe

namespace troupe::detail {

template <class T, template <class...> class Template> inline constexpr bool is_a = false;
template <template <class...> class Template, class... Ts>
inline constexpr bool is_a<Template<Ts...>, Template> = true;

template <class T> inline constexpr bool is_std_array = false;
template <class T, std::size_t N> inline constexpr bool is_std_array<std::array<T, N>> = true;

template <class T>
concept plain_number = (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) || std::is_enum_v<T>;

template <class T>
concept number_vector = is_a<T, std::vector> && plain_number<typename T::value_type>;

template <class T>
concept complex_number = std::is_trivially_copyable_v<T> && requires(T z) {
  z.real(z.imag());
  requires sizeof(T) == 2 * sizeof(typename T::value_type);
};

template <class T>
concept bit_set = std::is_trivially_copyable_v<T> && requires(T bits) {
  bits.flip().to_ullong();
};

template <class T>
concept has_own_serialize = cereal::traits::has_member_serialize<T, output_archive>::value ||
    cereal::traits::has_member_save<T, output_archive>::value;

template <class T>
concept standard_container = requires(T all) {
  typename T::allocator_type;
  all.begin();
  all.clear();
}
&&!has_own_serialize<T>;

template <class Owner, class Method> Owner* owner_of_method(Method Owner::*);

/// Its `serialize` is a base class's, which would silently leave out the fields that it adds.
template <class T>
concept outgrew_serialize = requires {
  requires sizeof(*owner_of_method(&T::template serialize<output_archive>)) < sizeof(T);
  requires !std::is_empty_v<
      std::remove_pointer_t<decltype(owner_of_method(&T::template serialize<output_archive>))>>;
};

enum class form {
  none,
  bytes,
  numbers,
  handle,
  array,
  tuple,
  optional,
  pointer,
  variant,
  path,
  container,
  adaptor,
  cereal,
  aggregate,
};

// Standard types come before cereal, so that their bytes do not depend on which of its headers a
// file includes.
template <class T> constexpr form form_of() {
  if constexpr (std::is_pointer_v<T> || std::is_member_pointer_v<T> || std::is_void_v<T>)
    return form::none;
  else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T> || complex_number<T> ||
                     bit_set<T> || is_a<T, std::chrono::duration> ||
                     is_a<T, std::chrono::time_point>)
    return form::bytes;
  else if constexpr (number_vector<T> || is_a<T, std::basic_string>)
    return form::numbers;
  else if constexpr (is_a<T, ref> || is_a<T, actor> || std::is_same_v<T, supervisor> ||
                     std::is_same_v<T, allocation>)
    return form::handle;
  else if constexpr (std::is_array_v<T> || is_std_array<T>)
    return form::array;
  else if constexpr (is_a<T, std::pair> || is_a<T, std::tuple>)
    return form::tuple;
  else if constexpr (is_a<T, std::optional>)
    return form::optional;
  else if constexpr (is_a<T, std::unique_ptr> || is_a<T, std::shared_ptr>)
    return form::pointer;
  else if constexpr (is_a<T, std::variant>)
    return form::variant;
  else if constexpr (requires(T path) { path.lexically_normal().native(); })
    return form::path;
  else if constexpr (standard_container<T>)
    return form::container;
  else if constexpr (requires(T queue) {
                       typename T::container_type;
                       queue.pop();
                     })
    return form::adaptor;
  else if constexpr (cereal::traits::is_output_serializable<T, output_archive>::value)
    return outgrew_serialize<T> ? form::none : form::cereal;
  else if constexpr (plain_aggregate<T>)
    return form::aggregate;
  else
    return form::none;
}

template <class T, class... Outer> constexpr bool sendable_within();

template <class... Outer, template <class...> class List, class... Parts>
constexpr bool parts_sendable(const List<Parts...>*) {
  return (sendable_within<std::remove_cvref_t<Parts>, Outer...>() && ...);
}

/// `Outer` lists the types being checked already, which ends the recursion for trees.
template <class T, class... Outer> constexpr bool sendable_within() {
  constexpr form how = form_of<T>();
  if constexpr ((std::is_same_v<T, Outer> || ...)) {
    return true;
  } else if constexpr (how == form::none || !std::is_default_constructible_v<T>) {
    return false;
  } else if constexpr (std::is_array_v<T>) {
    return sendable_within<std::remove_extent_t<T>, Outer...>();
  } else if constexpr (how == form::array || how == form::optional || how == form::container ||
                       how == form::adaptor) {
    return sendable_within<typename T::value_type, T, Outer...>();
  } else if constexpr (how == form::pointer) {
    // Only `new element` can be rebuilt: no arrays, deleters or derived classes.
    using element = typename T::element_type;
    if constexpr (std::is_same_v<T, std::unique_ptr<element>> ||
                  std::is_same_v<T, std::shared_ptr<element>>) {
      if constexpr (requires { sizeof(element); })
        return !std::is_polymorphic_v<element> &&
               sendable_within<std::remove_cv_t<element>, T, Outer...>();
    }
    return false;
  } else if constexpr (how == form::tuple || how == form::variant) {
    return parts_sendable<T, Outer...>(static_cast<T*>(nullptr));
  } else if constexpr (how == form::aggregate) {
    using fields = decltype(boost::pfr::structure_tie(std::declval<T&>()));
    return parts_sendable<T, Outer...>(static_cast<fields*>(nullptr));
  } else {
    return true;
  }
}

template <class T>
concept sendable = sendable_within<T>();

/// Gives the compile error. Callers skip the rest of their body on false, which keeps it short.
template <class T> constexpr bool check_sendable() {
  if constexpr (std::is_pointer_v<T>)
    static_assert(sendable<T>, "troupe: a raw pointer means nothing in another process; "
                               "send the value, a std::vector or a troupe::ref");
  else
    static_assert(
        sendable<T>,
        "troupe: this type cannot be sent; make it a plain aggregate of sendable fields "
        "(no raw pointer, C array, const field or base class), or give it a public default "
        "constructor and "
        "its own `template <class Archive> void serialize(Archive& ar) { ar(fields...); }`");
  return sendable<T>;
}

template <class T> struct owner_of { using type = T; };
template <> struct owner_of<const char*> { using type = std::string; };
template <> struct owner_of<std::string_view> { using type = std::string; };
template <class T> struct owner_of<std::span<const T>> { using type = std::vector<T>; };

/// The type that travels in place of `T`, which may only point at its contents.
template <class T> using owning = typename owner_of<T>::type;

} // namespace troupe::detail

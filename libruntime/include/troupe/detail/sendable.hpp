/// Sorts types by how they are serialised, and refuses those that would not arrive whole.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>

#include <boost/pfr/core.hpp>

#include <troupe/detail/aggregate.hpp>
#include <troupe/detail/archive.hpp>
#include <troupe/detail/standard_types.hpp>

namespace troupe {
template <class T> class ref;
template <class T> class actor;
class supervisor;
class allocation;
} // namespace troupe

namespace troupe {
template <class T> class stream;
}

namespace troupe::detail {

template <class... Ts> struct type_list {};

/// For a header such as <troupe/eigen.hpp> to specialise. For a type that owns its contents it has
/// `layout`, `encode(writer&, value)` and `decode(reader&, value)`. For a view it has the type
/// `owner`, `in_place(reader&)` and `view_of(owner)`.
template <class T> struct extension {};

template <class T>
concept plain_number = (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) ||
                       (std::is_enum_v<T> && !has_free_serializer<T>);

template <class T>
concept number_vector = is_a<T, std::vector> && plain_number<typename T::value_type>;

/// A number, or a standard type that is made of one kind of them.
template <class T>
concept scalar = std::is_arithmetic_v<T> || std::is_enum_v<T> || is_bitset<T> ||
                 is_calendar_type<T> ||
                 (is_a<T, std::complex>&& std::is_arithmetic_v<typename T::value_type>) ||
                 (is_one_of<T, std::chrono::duration, std::chrono::time_point> &&
                  std::is_arithmetic_v<typename T::rep>);

/// The standard class that `T` derives from, or void.
template <class T>
using standard_base = std::remove_pointer_t<
    decltype(base_among<T, std::vector, std::basic_string, std::deque, std::list, std::forward_list,
                        std::set, std::multiset, std::map, std::multimap, std::unordered_set,
                        std::unordered_multiset, std::unordered_map, std::unordered_multimap,
                        std::queue, std::stack, std::priority_queue, std::pair, std::optional,
                        std::variant>())>;

enum class form {
  none,
  bytes,
  numbers,
  handle,
  array,
  tuple,
  optional,
  pointer,
  weak_pointer,
  /// To what only cereal can make again: a polymorphic type, or one with `load_and_construct`.
  cereal_pointer,
  variant,
  path,
  container,
  adaptor,
  /// As its stream operators have it.
  text,
  /// As its `standard_base`, to which it adds no field.
  derived,
  extended,
  /// By its own functions.
  cereal,
  empty,
  aggregate,
};

template <class T>
concept plain_pointee = !std::is_polymorphic_v<T> && std::is_default_constructible_v<T>;

template <class T> constexpr form pointer_form() {
  using element = std::remove_cv_t<typename T::element_type>;
  using qualified = typename T::element_type;
  // No arrays and no deleters.
  if constexpr (!is_among<T, std::unique_ptr<qualified>, std::shared_ptr<qualified>,
                          std::weak_ptr<qualified>> ||
                std::is_void_v<element> || !requires { sizeof(element); })
    return form::none;
  else if constexpr (is_a<T, std::weak_ptr>)
    return form::weak_pointer;
  else if constexpr (plain_pointee<element> &&
                     !cereal::traits::has_load_and_construct<element, input_archive>::value)
    return form::pointer;
  // Cereal has functions for pointers once <cereal/types/memory.hpp> is included.
  else if constexpr (!has_serializer<T>)
    return form::none;
  else if constexpr (std::is_abstract_v<element>)
    return form::cereal_pointer;
  else if constexpr (!serializer_of<element, output_archive>)
    return form::none;
  else
    return cereal::traits::is_default_constructible<element>::value ||
                   cereal::traits::has_load_and_construct<element, input_archive>::value
               ? form::cereal_pointer
               : form::none;
}

/// The form that a type has by being a standard one, or one of Troupe's.
template <class T> constexpr form standard_form() {
  if constexpr (scalar<T>)
    return form::bytes;
  else if constexpr (number_vector<T> || is_a<T, std::basic_string>)
    return form::numbers;
  else if constexpr (is_one_of<T, ref, actor> || is_among<T, supervisor, allocation>)
    return form::handle;
  else if constexpr (std::is_array_v<T> || is_std_array<T>)
    return form::array;
  else if constexpr (is_one_of<T, std::pair, std::tuple>)
    return form::tuple;
  else if constexpr (is_a<T, std::optional>)
    return form::optional;
  else if constexpr (is_one_of<T, std::unique_ptr, std::shared_ptr, std::weak_ptr>)
    return pointer_form<T>();
  else if constexpr (is_a<T, std::variant>)
    return form::variant;
  else if constexpr (std::is_same_v<T, std::filesystem::path>)
    return form::path;
  else if constexpr (is_container<T>)
    return form::container;
  else
    return is_adaptor<T> ? form::adaptor : form::none;
}

template <class T>
concept standard_type = standard_form<T>()
!= form::none || is_one_of<T, std::unique_ptr, std::shared_ptr, std::weak_ptr>;

template <class T> constexpr form form_of() {
  if constexpr (std::is_arithmetic_v<T>)
    return form::bytes;
  else if constexpr (std::is_array_v<T>)
    return form::array;
  else if constexpr (!std::is_class_v<T> && !std::is_enum_v<T> && !std::is_union_v<T>)
    return form::none;
  else if constexpr (standard_type<T>)
    return has_free_serializer<T> ? form::cereal : standard_form<T>();
  else if constexpr (has_serializer<T>)
    return form::cereal;
  else if constexpr (requires { extension<T>::layout; })
    return form::extended;
  else if constexpr (is_random_engine<T> && std::has_unique_object_representations_v<T>)
    return form::bytes;
  else if constexpr (is_random_engine<T> || is_distribution<T>)
    return form::text;
  else if constexpr (std::is_empty_v<T> && std::is_trivial_v<T>)
    return form::empty;
  else if constexpr (!std::is_void_v<standard_base<T>>)
    return adds_no_fields<T, standard_base<T>>() ? form::derived : form::none;
  else if constexpr (plain_aggregate<T>)
    return form::aggregate;
  else
    return form::none;
}

template <template <class...> class List, class... Parts>
type_list<Parts...> list_of(const List<Parts...>*);
template <class... Fields> type_list<Fields...> fields_in(const std::tuple<Fields&...>&);

/// The types of the values inside one of that form.
template <class T, form How = form_of<T>()> auto parts_of() {
  if constexpr (std::is_array_v<T>)
    return type_list<std::remove_extent_t<T>>();
  else if constexpr (How == form::container && requires { typename T::mapped_type; })
    return type_list<typename T::key_type, typename T::mapped_type>();
  else if constexpr (How == form::array || How == form::optional || How == form::container)
    return type_list<typename T::value_type>();
  else if constexpr (How == form::adaptor)
    return type_list<typename T::container_type>();
  else if constexpr (How == form::pointer)
    return type_list<std::remove_cv_t<typename T::element_type>>();
  else if constexpr (How == form::weak_pointer)
    return type_list<std::shared_ptr<typename T::element_type>>();
  else if constexpr (How == form::tuple || How == form::variant)
    return decltype(list_of(static_cast<T*>(nullptr)))();
  else if constexpr (How == form::derived)
    return type_list<standard_base<T>>();
  else if constexpr (How == form::aggregate)
    return decltype(fields_in(boost::pfr::structure_tie(std::declval<T&>())))();
  else
    return type_list<>();
}

/// The types of the comparator or hasher that a container or a priority queue has.
template <class T, form How = form_of<T>()> auto policies_of() {
  if constexpr (How == form::container && requires { typename T::hasher; })
    return type_list<typename T::hasher, typename T::key_equal>();
  else if constexpr (How == form::container && requires { typename T::key_compare; })
    return type_list<typename T::key_compare>();
  else if constexpr (How == form::adaptor && is_a<T, std::priority_queue>)
    return type_list<typename T::value_compare>();
  else
    return type_list<>();
}

enum class refusal { none, other, raw_pointer, callable, outgrown, polymorphic, policy };

template <class T, class... Outer> constexpr refusal refusal_of();

template <class... Outer, class... Parts> constexpr refusal first_refusal(type_list<Parts...>) {
  auto first = refusal::none;
  static_cast<void>((((first = refusal_of<Parts, Outer...>()) == refusal::none) && ...));
  return first;
}

template <class Policy, class... Outer> constexpr bool policy_arrives() {
  if constexpr (std::is_empty_v<Policy>)
    return std::is_default_constructible_v<Policy>;
  else
    return refusal_of<Policy, Outer...>() == refusal::none;
}

template <class... Outer, class... Policies>
constexpr bool policies_arrive(type_list<Policies...>) {
  return (policy_arrives<Policies, Outer...>() && ...);
}

/// Why a type has no form.
template <class T> constexpr refusal formless() {
  if constexpr (std::is_pointer_v<T>)
    return refusal::raw_pointer;
  else if constexpr (!std::is_class_v<T>)
    return refusal::other;
  else if constexpr (standard_type<T> && requires { sizeof(typename T::element_type); })
    return std::is_polymorphic_v<typename T::element_type> ? refusal::polymorphic : refusal::other;
  else if constexpr (serializer_of<T, output_archive>.how == fit::outgrown ||
                     !std::is_void_v<standard_base<T>>)
    return refusal::outgrown;
  else if constexpr (requires { &T::operator(); })
    return is_a<T, std::function> || !std::is_move_assignable_v<T> ? refusal::callable
                                                                   : refusal::other;
  else
    return refusal::other;
}

/// `Outer` lists the types being checked already, which ends the recursion for trees.
template <class T, class... Outer> constexpr refusal refusal_of() {
  if constexpr (is_among<T, Outer...>)
    return refusal::none;
  else if constexpr (std::is_const_v<T> || std::is_reference_v<T>)
    return refusal::other;
  else if constexpr (form_of<T>() == form::none)
    return formless<T>();
  else if constexpr (!policies_arrive<T, Outer...>(decltype(policies_of<T>())()))
    return refusal::policy;
  else if constexpr (!std::is_default_constructible_v<T>)
    return refusal::other;
  else
    return first_refusal<T, Outer...>(decltype(parts_of<T>())());
}

template <class T>
concept sendable = refusal_of<T>()
== refusal::none;

/// Gives the compile error. Callers skip the rest of their body on false, which keeps it short.
template <class T> constexpr bool check_sendable() {
  constexpr auto why = refusal_of<T>();
  constexpr bool no_raw_pointer = !std::is_pointer_v<T>;
  constexpr bool no_captures = why != refusal::callable;
  constexpr bool no_unknown_fields = why != refusal::outgrown;
  constexpr bool registered = why != refusal::polymorphic;
  constexpr bool keeps_its_order = why != refusal::policy;
  constexpr bool no_stream = !is_a<T, stream>;
  constexpr bool can_be_sent =
      !no_stream ||
      (why != refusal::other && (why != refusal::raw_pointer || std::is_pointer_v<T>));
  static_assert(no_stream, "troupe: a stream cannot be sent; submit its function in the task that "
                           "reads it, or use a channel");
  static_assert(no_raw_pointer, "troupe: a raw pointer means nothing in another process; "
                                "send the value, a std::vector or a troupe::ref");
  static_assert(no_captures, "troupe: a lambda's captures cannot be sent, nor can a std::function; "
                             "pass them as arguments, or make them the public fields of a struct");
  static_assert(no_unknown_fields,
                "troupe: this type would lose the fields that it adds to its base class; give it "
                "its own `template <class Archive> void serialize(Archive& ar) { ar(fields...); }`"
                ", with cereal::base_class<Base>(this) among them");
  static_assert(registered,
                "troupe: a pointer to a polymorphic type needs <cereal/types/polymorphic.hpp>, "
                "and for each class a serialize of its own and CEREAL_REGISTER_TYPE");
  static_assert(keeps_its_order,
                "troupe: this container's comparator or hasher cannot be sent; make it a struct "
                "with a default constructor, whose fields are public or in a serialize");
  static_assert(
      can_be_sent,
      "troupe: this type cannot be sent; make it a plain aggregate of sendable fields "
      "(no raw pointer, C array, const field or base class), or give it a public default "
      "constructor and "
      "its own `template <class Archive> void serialize(Archive& ar) { ar(fields...); }`");
  return why == refusal::none;
}

template <class T> struct owner_of { using type = T; };
template <> struct owner_of<const char*> { using type = std::string; };
template <> struct owner_of<std::string_view> { using type = std::string; };
template <class T> struct owner_of<std::span<const T>> { using type = std::vector<T>; };

template <class T>
concept extended_view = requires {
  typename extension<T>::owner;
};
template <extended_view T> struct owner_of<T> { using type = typename extension<T>::owner; };

/// The type that travels in place of `T`, which may only point at its contents.
template <class T> using owning = typename owner_of<T>::type;

} // namespace troupe::detail

/// Finds the serialisation that a type has been given in cereal's manner, as members or as free
/// functions. One that it only inherits counts if it can know all of the type's fields.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

#include <cereal/cereal.hpp>

namespace troupe::detail {

class output_archive;
class input_archive;

using serializer = cereal::specialization;

template <class T> struct derived_with_a_byte : T { char last; };
template <class T> struct followed_by_a_byte {
  [[no_unique_address]] T first;
  char last;
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"
/// Its size without the padding at its end, in which a derived class may put fields.
template <class T> constexpr std::size_t data_size() {
  if constexpr (std::is_abstract_v<T> || !std::is_final_v<T>)
    return offsetof(derived_with_a_byte<T>, last);
  else
    return offsetof(followed_by_a_byte<T>, last);
}
#pragma GCC diagnostic pop

template <class Derived, class Base> constexpr bool adds_no_fields() {
  if constexpr (std::is_same_v<Derived, Base>)
    return true;
  else if constexpr (sizeof(Derived) != sizeof(Base))
    return false;
  else
    return data_size<Derived>() == data_size<Base>();
}

/// A base such as `mixin<Derived>`, which has no fields and reaches those of `Derived` by a cast.
template <class Base, class T> inline constexpr bool is_mixin_of = false;
template <template <class...> class Mixin, class Derived, class... Rest, class T>
requires std::is_base_of_v<Derived, T>
inline constexpr bool is_mixin_of<Mixin<Derived, Rest...>, T> =
    std::is_empty_v<Mixin<Derived, Rest...>> && adds_no_fields<T, Derived>();

template <class Owner, class Method> Owner* owner_of_method(Method Owner::*);

// A type's members may be private to all but `cereal::access`. So the code that asks which class
// declares them is a lambda inside one of its functions, handed out by defining this friend.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#endif
struct access_key {
  friend auto owner_finder(access_key);
};
template <class Finder> struct lent_access {
  friend auto owner_finder(access_key) { return Finder(); }
};
#pragma GCC diagnostic pop

template <serializer Kind> using serializer_tag = std::integral_constant<serializer, Kind>;

} // namespace troupe::detail

template <>
inline troupe::detail::access_key* cereal::access::construct<troupe::detail::access_key>() {
  using troupe::detail::owner_of_method;
  using troupe::detail::serializer;
  const auto finder = []<class T, class A, class Kind>(T* unknown, A*, Kind) {
    constexpr bool split = Kind::value == serializer::member_load_save;
    constexpr bool saves = std::is_same_v<A, troupe::detail::output_archive>;
    if constexpr (Kind::value == serializer::member_serialize &&
                  requires { owner_of_method(&T::template serialize<A>); })
      return decltype(owner_of_method(&T::template serialize<A>))();
    else if constexpr (split && saves && requires { owner_of_method(&T::template save<A>); })
      return decltype(owner_of_method(&T::template save<A>))();
    else if constexpr (split && !saves && requires { owner_of_method(&T::template load<A>); })
      return decltype(owner_of_method(&T::template load<A>))();
    else if constexpr (Kind::value == serializer::member_load_save_minimal &&
                       requires { owner_of_method(&T::template save_minimal<A>); })
      return decltype(owner_of_method(&T::template save_minimal<A>))();
    else
      return unknown;
  };
  static_cast<void>(troupe::detail::lent_access<std::remove_const_t<decltype(finder)>>());
  return nullptr;
}

// Free functions are found from namespaces of their own, in which no other has their names.

namespace troupe::free_functions {

template <class A, class T, class... Version>
auto call_serialize(A& archive, T& value, Version... version)
    -> decltype(void(serialize(archive, value, version...))) {
  serialize(archive, value, version...);
}

template <class A, class T, class... Version>
auto call_save(A& archive, const T& value, Version... version)
    -> decltype(void(save(archive, value, version...))) {
  save(archive, value, version...);
}

template <class A, class T, class... Version>
auto call_load(A& archive, T& value, Version... version)
    -> decltype(void(load(archive, value, version...))) {
  load(archive, value, version...);
}

template <class A, class T, class... Version>
auto call_save_minimal(const A& archive, const T& value, Version... version)
    -> decltype(save_minimal(archive, value, version...)) {
  return save_minimal(archive, value, version...);
}

template <class A, class T, class... Rest>
void call_load_minimal(const A& archive, T& value, const Rest&... rest) {
  load_minimal(archive, value, rest...);
}

/// With this for an archive, the functions in cereal's own namespace are not found.
template <bool Saves> struct foreign_archive {
  using is_saving = std::bool_constant<Saves>;
  using is_loading = std::bool_constant<!Saves>;
  template <class... Ts> foreign_archive& operator()(Ts&&...) { return *this; }
};

} // namespace troupe::free_functions

/// These lose to any function that takes the type itself, and win against one that takes a base
/// class, or anything else that the type converts to.
namespace troupe::rival_functions {

struct converted {};
template <class A, class T, class... Version> converted serialize(A&, T&, Version...);
template <class A, class T, class... Version> converted save(A&, const T&, Version...);
template <class A, class T, class... Version> converted load(A&, T&, Version...);
template <class A, class T, class... Version>
converted save_minimal(const A&, const T&, Version...);

template <class Result>
concept rival = std::is_same_v<Result, converted>;

/// It converts to a parameter of any type equally badly, so that it decides nothing.
struct any_version {
  template <class Number> operator Number() const { return {}; }
};

template <class A, class T, class... Version>
concept serialize_converts = requires(A& archive, T& value, Version... version) {
  { serialize(archive, value, version...) } -> rival;
};
template <class A, class T, class... Version>
concept save_converts = requires(A& archive, const T& value, Version... version) {
  { save(archive, value, version...) } -> rival;
};
template <class A, class T, class... Version>
concept load_converts = requires(A& archive, T& value, Version... version) {
  { load(archive, value, version...) } -> rival;
};
template <class A, class T, class... Version>
concept save_minimal_converts = requires(const A& archive, const T& value, Version... version) {
  { save_minimal(archive, value, version...) } -> rival;
};

} // namespace troupe::rival_functions

namespace troupe::detail {

/// How well a serializer knows a type, from worst to best.
enum class fit : std::uint8_t { absent, outgrown, inherited, own };

template <class T, class A, serializer Kind> constexpr fit fit_of_member() {
  using owner = std::remove_pointer_t<decltype(owner_finder(access_key())(
      static_cast<T*>(nullptr), static_cast<A*>(nullptr), serializer_tag<Kind>()))>;
  if constexpr (std::is_same_v<owner, T>)
    return fit::own;
  else if constexpr (is_mixin_of<owner, T>)
    return fit::inherited;
  else
    return adds_no_fields<T, owner>() ? fit::inherited : fit::outgrown;
}

template <class> using any_version = rival_functions::any_version;

template <class T, class A, serializer Kind, class... Version> constexpr fit fit_of();

/// Converts to those bases of `T` to which it adds no field.
template <class T> struct equal_base {
  using stands_for_bases_of = T;
  template <class Base>
  requires(std::is_base_of_v<Base, T>&& adds_no_fields<T, std::remove_cv_t<Base>>())
  operator Base&() const {
    __builtin_unreachable();
  }
};

// A function template takes no conversion, so the bases that one is likely to take are named.
template <class T, template <class> class Base> Base<T>* deduced_base(Base<T>*);
template <class T, class Item, std::size_t N>
std::array<Item, N>* deduced_base(std::array<Item, N>*);
template <class T, class... Items> std::tuple<Items...>* deduced_base(std::tuple<Items...>*);

/// For a free function that takes a base class of `T`.
template <class T, class A, serializer Kind, class... Version> constexpr fit fit_of_base() {
  if constexpr (requires(T * derived) { detail::deduced_base<T>(derived); }) {
    using base = std::remove_pointer_t<decltype(detail::deduced_base<T>(std::declval<T*>()))>;
    if constexpr (!std::is_same_v<base, T> && adds_no_fields<T, base>())
      if (fit_of<base, A, Kind, Version...>() >= fit::inherited)
        return fit::inherited;
  }
  if constexpr (std::is_class_v<T> && !requires { typename T::stands_for_bases_of; })
    return fit_of<equal_base<T>, A, Kind, Version...>() != fit::absent ? fit::inherited
                                                                       : fit::outgrown;
  return fit::outgrown;
}

/// `Version` is empty, or `std::uint32_t`. What `load_minimal` takes is known only from
/// `save_minimal`, so that stands for both.
template <class T, class A, serializer Kind, class... Version> constexpr fit fit_of() {
  using cereal::access;
  using namespace free_functions;
  using namespace rival_functions;
  constexpr bool saves = A::is_saving::value;
  constexpr auto unless = []<bool Converts>(std::bool_constant<Converts>) {
    if constexpr (Converts)
      return fit_of_base<T, A, Kind, Version...>();
    else
      return fit::own;
  };
  if constexpr (Kind == serializer::member_serialize) {
    if constexpr (requires(A & a, T & t) { access::member_serialize(a, t, Version()...); })
      return fit_of_member<T, A, Kind>();
  } else if constexpr (Kind == serializer::member_load_save && saves) {
    if constexpr (requires(A & a, T & t) { access::member_save(a, t, Version()...); })
      return fit_of_member<T, A, Kind>();
  } else if constexpr (Kind == serializer::member_load_save) {
    if constexpr (requires(A & a, T & t) { access::member_load(a, t, Version()...); })
      return fit_of_member<T, A, Kind>();
  } else if constexpr (Kind == serializer::member_load_save_minimal) {
    if constexpr (requires(A & a, T & t) { access::member_save_minimal(a, t, Version()...); })
      return fit_of_member<T, A, Kind>();
  } else if constexpr (Kind == serializer::non_member_serialize) {
    if constexpr (requires(A & a, T & t) { call_serialize(a, t, Version()...); })
      return unless(
          std::bool_constant<serialize_converts<A, T, detail::any_version<Version>...>>());
  } else if constexpr (Kind == serializer::non_member_load_save && saves) {
    if constexpr (requires(A & a, T & t) { call_save(a, t, Version()...); })
      return unless(std::bool_constant<save_converts<A, T, detail::any_version<Version>...>>());
  } else if constexpr (Kind == serializer::non_member_load_save) {
    if constexpr (requires(A & a, T & t) { call_load(a, t, Version()...); })
      return unless(std::bool_constant<load_converts<A, T, detail::any_version<Version>...>>());
  } else if constexpr (requires(A & a, T & t) { call_save_minimal(a, t, Version()...); }) {
    return unless(
        std::bool_constant<save_minimal_converts<A, T, detail::any_version<Version>...>>());
  }
  return fit::absent;
}

struct serializer_choice {
  fit how = fit::absent;
  serializer kind{};
  bool versioned = false;

  constexpr explicit operator bool() const { return how >= fit::inherited; }
  constexpr bool is_split() const {
    return kind == serializer::member_load_save || kind == serializer::non_member_load_save;
  }
};

template <class T, class A, serializer... Kinds> constexpr serializer_choice best_serializer() {
  constexpr bool any_specialised =
      (!std::is_base_of_v<std::false_type, cereal::specialize<A, T, Kinds>> || ...);
  serializer_choice best;
  const auto weigh = [&]<serializer Kind>(serializer_tag<Kind>) {
    if constexpr (!any_specialised ||
                  !std::is_base_of_v<std::false_type, cereal::specialize<A, T, Kind>>) {
      for (const auto each : {serializer_choice{fit_of<T, A, Kind>(), Kind, false},
                              {fit_of<T, A, Kind, std::uint32_t>(), Kind, true}})
        best = each.how > best.how ? each : best;
    }
  };
  (weigh(serializer_tag<Kinds>()), ...);
  return best;
}

/// The functions by which archive `A` is to save or load a `T`.
template <class T, class A>
inline constexpr serializer_choice serializer_of =
    best_serializer<T, A, serializer::member_serialize, serializer::member_load_save,
                    serializer::member_load_save_minimal, serializer::non_member_serialize,
                    serializer::non_member_load_save, serializer::non_member_load_save_minimal>();

template <class T, class Output, class Input>
concept serialised_by = static_cast<bool>(serializer_of<T, Output>) &&
                        static_cast<bool>(serializer_of<T, Input>) &&
                        (serializer_of<T, Output>.kind == serializer_of<T, Input>.kind ||
                         (serializer_of<T, Output>.is_split() &&
                          serializer_of<T, Input>.is_split()));

template <class T>
concept has_serializer = serialised_by<T, output_archive, input_archive>;

/// For the types that cereal has functions for too, which differ with the headers that a file
/// includes: only the program's own count.
template <class T, class Output = free_functions::foreign_archive<true>>
concept has_free_serializer =
    (
        requires(Output & a, T& t) { free_functions::call_serialize(a, t); } ||
        requires(Output & a, T& t) { free_functions::call_serialize(a, t, 0U); } ||
        requires(Output & a, T& t) { free_functions::call_save(a, t); } ||
        requires(Output & a, T& t) { free_functions::call_save(a, t, 0U); } ||
        requires(Output & a, T& t) { free_functions::call_save_minimal(a, t); } ||
        requires(Output & a, T& t) { free_functions::call_save_minimal(a, t, 0U); }) &&
    serialised_by<T, Output, free_functions::foreign_archive<false>>;

} // namespace troupe::detail

/// Where the values in a checkpoint of version 1 have other bytes than today's. For every other
/// type, today's reader takes those bytes as they are.
#pragma once

#include <troupe/detail/sendable.hpp>

namespace troupe::detail {

/// A type that has its own functions now may have gone without them: a standard type or an enum
/// always did, as did one that derives from an adaptor. So did one that derives from a container,
/// unless they are plain members.
template <class T> constexpr form form_in_version_1() {
  if constexpr (form_of<T>() == form::container && is_a<T, std::vector>) {
    return std::is_enum_v<typename T::value_type> ? form::numbers : form::container;
  } else if constexpr (form_of<T>() == form::cereal_pointer) {
    return plain_pointee<std::remove_cv_t<typename T::element_type>> ? form::pointer
                                                                     : form::cereal_pointer;
  } else if constexpr (form_of<T>() != form::cereal) {
    return form_of<T>();
  } else {
    constexpr auto own = serializer_of<T, output_archive>;
    constexpr bool plain_member = !own.versioned && (own.kind == serializer::member_serialize ||
                                                     own.kind == serializer::member_load_save);
    constexpr bool as_its_base =
        is_adaptor<standard_base<T>> || (is_container<standard_base<T>> && !plain_member);
    constexpr auto before = standard_type<T> ? standard_form<T>()
                            : as_its_base    ? form::derived
                                             : form::cereal;
    if constexpr (before == form::none || before == form::cereal)
      return form::cereal;
    else
      return first_refusal<T>(decltype(parts_of<T, before>())()) == refusal::none ? before
                                                                                  : form::cereal;
  }
}

template <class T> constexpr bool was_left_to_cereal();

template <class... Parts> constexpr bool any_left_to_cereal(type_list<Parts...>) {
  return (was_left_to_cereal<Parts>() || ...);
}

/// Inside a `serialize`, cereal's own functions wrote the standard types that held polymorphic
/// pointers.
template <class T> constexpr bool was_left_to_cereal() {
  if constexpr (form_in_version_1<T>() == form::cereal_pointer)
    return true;
  else if constexpr (standard_type<T> && form_of<T>() != form::weak_pointer)
    return any_left_to_cereal(decltype(parts_of<T>())());
  else
    return false;
}

} // namespace troupe::detail

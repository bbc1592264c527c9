/// Turns sendable values into bytes and back. Both ends run on one kind of machine, so numbers keep
/// its own layout.
#pragma once

#include <cstdint>
#include <locale>
#include <sstream>
#include <utility>

#include <troupe/detail/buffer.hpp>
#include <troupe/detail/containers.hpp>
#include <troupe/detail/pointers.hpp>
#include <troupe/detail/sendable.hpp>
#include <troupe/detail/stored_form.hpp>
#include <troupe/detail/version_1.hpp>

namespace troupe::detail {

/// Throws `error` if `value` is only the base of a larger object, which a copy would slice.
template <class T> void require_whole(const T& value) {
  if constexpr (std::is_polymorphic_v<T>)
    if (typeid(value) != typeid(T))
      throw_sliced(typeid(value), typeid(T));
}

inline void encode_handle(writer& out, const handle& target) {
  const auto id = target.id();
  out.number(id);
  if (has_address(id)) {
    const auto address = target.address();
    out.number(static_cast<std::uint32_t>(address.size()));
    out.copy(address.data(), address.size());
  }
  if (id != object_id{})
    out.hold(target);
}

inline handle decode_handle(reader& in) {
  const auto id = in.number<object_id>();
  const std::size_t size = has_address(id) ? in.number<std::uint32_t>() : 0;
  return handle::adopt(id, {in.take(size), size});
}

template <class T> void encode_view(writer& out, const T& view) {
  if constexpr (extended_view<T>) {
    const bool borrows = std::exchange(out.borrows, false);
    detail::encode(out, owning<T>(view));
    out.borrows = borrows;
  } else if constexpr (form_of<owning<T>>() == form::numbers) {
    out.numbers(view.data(), view.size());
  } else if constexpr (form_of<owning<T>>() == form::container) {
    detail::encode_elements(out, view);
  } else {
    detail::encode(out, owning<T>(view.begin(), view.end()));
  }
}

template <class T> void encode(writer& out, const T& value) {
  constexpr form how = form_of<T>();
  const auto each = [&](const auto&... parts) { (detail::encode(out, parts), ...); };
  if (out.archive == nullptr)
    detail::require_whole(value);
  if constexpr (!std::is_same_v<owning<T>, T>) {
    detail::encode_view(out, value);
  } else if constexpr (how == form::bytes) {
    out.number(value);
  } else if constexpr (how == form::numbers) {
    out.numbers(value.data(), value.size());
  } else if constexpr (how == form::handle) {
    detail::encode_handle(out, access::target(value));
  } else if constexpr (how == form::array) {
    for (const auto& element : value)
      each(element);
  } else if constexpr (how == form::tuple) {
    std::apply(each, value);
  } else if constexpr (how == form::optional) {
    out.number(value.has_value());
    if (value)
      each(*value);
  } else if constexpr (how == form::pointer || how == form::weak_pointer) {
    detail::encode_pointer(out, value);
  } else if constexpr (how == form::cereal_pointer) {
    detail::encode_cereal_pointer(out, value);
  } else if constexpr (how == form::variant) {
    out.number(static_cast<std::uint32_t>(value.index()));
    std::visit(each, value);
  } else if constexpr (how == form::path) {
    each(value.native());
  } else if constexpr (how == form::container) {
    detail::encode_container(out, value);
  } else if constexpr (how == form::adaptor) {
    detail::encode_adaptor(out, value);
  } else if constexpr (how == form::text) {
    std::ostringstream text;
    text.imbue(std::locale::classic());
    text << value;
    out.number<std::uint64_t>(text.view().size());
    out.copy(text.view().data(), text.view().size());
  } else if constexpr (how == form::derived && is_container<standard_base<T>>) {
    detail::encode_container<standard_base<T>>(out, value);
  } else if constexpr (how == form::derived) {
    detail::encode<standard_base<T>>(out, value);
  } else if constexpr (how == form::extended) {
    extension<T>::encode(out, value);
  } else if constexpr (how == form::cereal) {
    with_archive<output_archive>(out, [&](output_archive& archive) { archive.run_whole(value); });
  } else if constexpr (how != form::empty) {
    if constexpr (check_sendable<T>()) {
      if (out.shapes != nullptr) [[unlikely]]
        return detail::encode_with_shape(out, value);
      std::apply(each, boost::pfr::structure_tie(value));
    }
  }
}

template <class T, std::size_t... I>
void decode_variant(reader& in, T& value, std::index_sequence<I...>) {
  const auto index = in.below<std::uint32_t>(sizeof...(I));
  in.next_part = index;
  ((index == I ? detail::decode(in, value.template emplace<I>()) : void()), ...);
}

template <form How, class T> void decode_as(reader& in, T& value) {
  const auto each = [&](auto&... parts) { (detail::decode(in, parts), ...); };
  if constexpr (How == form::bytes) {
    value = in.number<T>();
  } else if constexpr (How == form::numbers) {
    const auto elements = in.numbers<typename T::value_type>();
    value.assign(elements.data(), elements.data() + elements.size());
  } else if constexpr (How == form::handle) {
    value = T(detail::decode_handle(in));
  } else if constexpr (How == form::array) {
    for (auto& element : value)
      each(element);
  } else if constexpr (How == form::tuple) {
    std::apply(each, value);
  } else if constexpr (How == form::optional) {
    value.reset();
    if (in.number<bool>())
      each(value.emplace());
  } else if constexpr (How == form::pointer || How == form::weak_pointer) {
    detail::decode_pointer(in, value);
  } else if constexpr (How == form::cereal_pointer) {
    detail::decode_cereal_pointer(in, value);
  } else if constexpr (How == form::variant) {
    detail::decode_variant(in, value, std::make_index_sequence<std::variant_size_v<T>>{});
  } else if constexpr (How == form::path) {
    value = detail::decoded<std::string>(in);
  } else if constexpr (How == form::container) {
    detail::decode_container(in, value);
  } else if constexpr (How == form::adaptor) {
    detail::decode_adaptor(in, value);
  } else if constexpr (How == form::text) {
    std::istringstream text(detail::decoded<std::string>(in));
    text.imbue(std::locale::classic());
    if (!(text >> value))
      reader::mismatch();
  } else if constexpr (How == form::derived && is_container<standard_base<T>>) {
    detail::decode_container<standard_base<T>>(in, value);
  } else if constexpr (How == form::derived) {
    detail::decode<standard_base<T>>(in, value);
  } else if constexpr (How == form::extended) {
    extension<T>::decode(in, value);
  } else if constexpr (How == form::cereal) {
    with_archive<input_archive>(in, [&](input_archive& archive) { archive.run_whole(value); });
  } else if constexpr (How == form::aggregate) {
    std::apply(each, boost::pfr::structure_tie(value));
  }
}

template <class T> [[gnu::cold, gnu::noinline]] void decode_stored(reader& in, T& value) {
  const shape_scope entered(in, shape_of<T>());
  if (!detail::decode_by_shape(in, value))
    detail::decode_as<form_of<T>()>(in, value);
}

template <class T> void decode(reader& in, T& value) {
  if (in.shapes != nullptr) [[unlikely]]
    return detail::decode_stored(in, value);
  if constexpr (form_in_version_1<T>() != form_of<T>())
    if (in.is_version_1)
      return detail::decode_as<form_in_version_1<T>()>(in, value);
  detail::decode_as<form_of<T>()>(in, value);
}

/// What a type names in its own `serialize` is read in place, so it needs no default constructor,
/// and a container keeps any comparator that the type's constructor gave it.
template <class T>
concept sendable_in_place = form_of<T>()
!= form::none&& first_refusal<T>(decltype(parts_of<T>())()) == refusal::none;

/// CEREAL_REGISTER_TYPE has its class compiled for every archive, even if it is never sent.
template <class T> void refuse_member() {
  if constexpr (std::is_polymorphic_v<T> && refusal_of<T>() == refusal::outgrown)
    throw_outgrown(typeid(T));
  else
    check_sendable<T>();
}

template <class T> void output_archive::member(const T& value) {
  if constexpr (sendable_in_place<T>)
    detail::encode(out, value);
  else if constexpr (!std::is_pointer_v<T> && serializer_of<T, output_archive>)
    run_whole(value);
  else
    detail::refuse_member<T>();
}

template <class T> void output_archive::base(const T& value) {
  if constexpr (form_of<T>() == form::cereal)
    run(value);
  else
    member(value);
}

template <class T> void input_archive::member(T& value) {
  if constexpr (!sendable_in_place<T>) {
    if constexpr (!std::is_pointer_v<T> && serializer_of<T, input_archive>)
      run_whole(value);
    else if constexpr (serializer_of<T, output_archive>)
      check_sendable<T>();
  } else if constexpr (was_left_to_cereal<T>()) {
    base(value);
  } else {
    detail::decode(in, value);
  }
}

template <class T> void input_archive::base(T& value) {
  if constexpr (form_of<T>() == form::cereal) {
    run(value);
  } else if constexpr (!sendable_in_place<T>) {
    member(value);
  } else {
    if constexpr (has_serializer<T>)
      if (in.is_version_1)
        return run(value);
    detail::decode(in, value);
  }
}

// These write and read a whole value, which shares no object with any other.

template <class T> void write(writer& out, const T& value) {
  detail::encode(out, value);
  out.end_value();
}

template <class T> void read_into(reader& in, T& value) {
  const decoding_scope<T> inside;
  detail::decode(in, value);
  in.end_value();
}

template <class T> T read(reader& in) {
  const decoding_scope<T> inside;
  T value = T();
  detail::read_into(in, value);
  return value;
}

/// Throws `error` for a null pointer.
std::string_view checked_text(const char* text);

/// Gives the compile error for a pointer that would arrive with only the base of its object.
template <class Target, class Given> constexpr void check_pointer_conversion() {
  if constexpr (is_one_of<Target, std::unique_ptr, std::shared_ptr> &&
                is_one_of<Given, std::unique_ptr, std::shared_ptr>) {
    using base = std::remove_cv_t<typename Target::element_type>;
    using derived = std::remove_cv_t<typename Given::element_type>;
    constexpr bool stays_whole = std::is_polymorphic_v<base> || std::is_same_v<base, derived>;
    static_assert(stays_whole, "troupe: a pointer to a base class without virtual functions would "
                               "slice its object; use a pointer to the derived class");
  }
}

/// `given` as something that `write` turns into the bytes of an `owning<Target>`. It is not
/// copied if it has that form already.
template <class Target, class Given> decltype(auto) convert(Given&& given) {
  check_pointer_conversion<Target, std::remove_cvref_t<Given>>();
  if constexpr (std::is_same_v<Target, const char*>)
    return checked_text(given);
  else if constexpr (std::is_same_v<std::remove_cvref_t<Given>, Target>)
    return static_cast<const Target&>(given);
  else if constexpr (extended_view<Target>)
    return detail::convert<owning<Target>>(std::forward<Given>(given));
  else if constexpr (std::is_arithmetic_v<Target>)
    return static_cast<Target>(given);
  else
    return [&]() -> Target { return std::forward<Given>(given); }();
}

} // namespace troupe::detail

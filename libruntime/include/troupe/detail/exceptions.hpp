/// How an exception crosses from one process to another.
#pragma once

#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>
#include <system_error>
#include <type_traits>
#include <typeinfo>

#include <troupe/detail/layout.hpp>
#include <troupe/detail/serialize.hpp>

namespace troupe::detail {

struct exception_info {
  const std::type_info* type;
  std::uint64_t layout;
  void (*save)(const void* thrown, writer& out);
  std::exception_ptr (*load)(reader& in);
};

bool register_exception(const exception_info& info) noexcept;

void write_code(writer& out, const std::error_code& code);
/// A category is an address, so this throws `error` unless it is a standard one or `own`.
std::error_code read_code(reader& in, const std::error_category& own = std::generic_category());

/// The standard base class that holds the message of an `E`, or void.
template <class E>
using message_holder = std::conditional_t<
    std::is_base_of_v<std::runtime_error, E>, std::runtime_error,
    std::conditional_t<std::is_base_of_v<std::logic_error, E>, std::logic_error, void>>;

template <class E> constexpr bool has_only_a_message() {
  if constexpr (!std::is_base_of_v<std::exception, E>)
    return false;
  else
    return adds_no_fields<E, std::conditional_t<std::is_void_v<message_holder<E>>, std::exception,
                                                message_holder<E>>>();
}

template <class E>
concept sendable_exception = std::is_class_v<E> && std::is_copy_constructible_v<E> &&
    (sendable<E> || (has_only_a_message<E>() && (std::is_default_constructible_v<E> ||
                                                 std::is_constructible_v<E, std::string>)));

/// Its message and any code, and then its fields. Naming `registered` registers it before `main`.
template <sendable_exception E> struct exception_codec {
  using holder = message_holder<E>;
  static constexpr bool has_own_code = std::is_base_of_v<std::system_error, E>;

  static void save(const void* thrown, writer& out) {
    const auto& own = *static_cast<const E*>(thrown);
    if constexpr (!std::is_void_v<holder>)
      detail::encode(out, std::string_view(own.holder::what()));
    if constexpr (has_own_code)
      write_code(out, own.code());
    // Within an archive, it may be the base of a class that was not registered.
    if constexpr (sendable<E>)
      with_archive<output_archive>(out, [&](output_archive& archive) { archive(own); });
  }

  static std::exception_ptr load(reader& in) {
    std::string message;
    if constexpr (!std::is_void_v<holder>)
      detail::decode(in, message);
    auto made = [&] {
      if constexpr (std::is_default_constructible_v<E>)
        return E();
      else
        return E(message);
    }();
    if constexpr (has_own_code)
      static_cast<std::system_error&>(made) = read_code(in, made.code().category());
    if constexpr (!std::is_void_v<holder>)
      static_cast<holder&>(made) = holder(message);
    if constexpr (sendable<E>)
      with_archive<input_archive>(in, [&](input_archive& archive) { archive(made); });
    return std::make_exception_ptr(std::move(made));
  }

  static constexpr exception_info info{&typeid(E), layout_of<E>(), &save, &load};
  static inline const bool registered = register_exception(info);
};

} // namespace troupe::detail

/// A value's bytes when it is stored with its shapes. They are the usual ones, but for a frame
/// around each field of variable size, by which a program that lacks the field passes it.
#pragma once

#include <array>
#include <tuple>
#include <utility>

#include <troupe/detail/shape_of.hpp>

namespace troupe::detail {

template <class Field> void encode_field(writer& out, const Field& field) {
  if constexpr (fixed_size<Field>() != variable_size) {
    detail::encode(out, field);
  } else {
    const auto frame = out.open_frame();
    detail::encode(out, field);
    out.close_frame(frame);
  }
}

template <class T> void encode_with_shape(writer& out, const T& structure) {
  // The state's own shape leads to all others but these.
  if (out.archive != nullptr)
    note_shape(*out.shapes, shape_of<T>());
  std::apply([&](const auto&... fields) { (detail::encode_field(out, fields), ...); },
             boost::pfr::structure_tie(structure));
}

template <class Field> void decode_erased(reader& in, void* field) {
  detail::decode(in, *static_cast<Field*>(field));
}

template <class T> void decode_structure(reader& in, T& structure) {
  std::apply(
      [&]<class... Fields>(Fields&... fields) {
        const std::array<field_reader, sizeof...(Fields)> each{
            {{std::addressof(fields), &decode_erased<Fields>}...}};
        read_fields(in, shape_of<T>(), each);
      },
      boost::pfr::structure_tie(structure));
}

template <class T> void decode_narrower(reader& in, T& numbers, const shape_match& element) {
  const auto count = in.number<std::uint64_t>();
  in.align(element.stored_size);
  in.expect(count);
  numbers.resize(count);
  for (auto& each : numbers)
    each = static_cast<typename T::value_type>(read_narrower(in, element));
}

/// Reads the value that the reader is inside, unless it has the usual bytes.
template <class T> bool decode_by_shape(reader& in, T& value) {
  constexpr form how = form_of<T>();
  [[maybe_unused]] const auto* const match = in.inside;
  if constexpr (migrating<T>) {
    if (match != nullptr && match->migrates) {
      const bool before = std::exchange(in.migrates, true);
      auto old = detail::decoded<earlier_form<T>>(in);
      in.migrates = before;
      static_cast<void>(value.migrate(std::move(old)));
      return true;
    }
  }
  if constexpr (how == form::aggregate) {
    detail::decode_structure(in, value);
    return true;
  } else if constexpr (how == form::empty) {
    read_fields(in, shape_of<T>(), {});
    return true;
  } else if constexpr (std::is_arithmetic_v<T>) {
    if (match != nullptr && match->widens) {
      value = static_cast<T>(read_narrower(in, *match));
      return true;
    }
  } else if constexpr (how == form::numbers && !is_a<T, std::basic_string>) {
    if constexpr (std::is_arithmetic_v<typename T::value_type>) {
      if (match != nullptr && match->parts[0].match->widens) {
        detail::decode_narrower(in, value, *match->parts[0].match);
        return true;
      }
    }
  }
  return false;
}

} // namespace troupe::detail

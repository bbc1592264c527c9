#pragma once

#include "core/json.hpp"
#include "core/shape_table.hpp"

namespace troupe {

/// Reads values that were stored with the same shapes, with none of their program's code. A field
/// that only that code could read is given as `{"type": NAME, "hex": BYTES}`. Throws `error`.
class stored_form {
public:
  explicit stored_form(std::vector<detail::stored_shape> shapes);

  json read(detail::reader& in, std::size_t length);

private:
  /// Of the next `length` bytes.
  json whole(std::uint32_t place, detail::reader& in, std::size_t length, int depth);
  bool is(std::uint32_t place, std::string_view name) const;
  void spend(std::uint64_t amount);
  /// These throw `error` for what they cannot read, as far as the nearest field.
  json value(std::uint32_t place, detail::reader& in, int depth);
  json fields(const detail::stored_shape& shape, detail::reader& in, int depth);
  json standard_atom(std::uint32_t place, detail::reader& in) const;
  json wrapped(std::uint32_t place, detail::reader& in, int depth);
  json elements(std::uint32_t place, detail::reader& in, int depth);

  std::vector<detail::stored_shape> shapes_;
  std::vector<std::string> names_;
  /// How many more values and bytes of hex the present `read` may make.
  std::uint64_t allowance_ = 0;
};

/// A string, or for bytes that are not UTF-8 `{"hex": BYTES}`.
json text_json(std::string_view bytes);

} // namespace troupe

#pragma once

#include "core/json.hpp"
#include "core/shape_table.hpp"

namespace troupe {

/// Reads values that were stored with the same shapes, with none of their program's code. A field
/// that only that code could read is given as `{"type": NAME, "hex": BYTES}`. Throws `error`.
class stored_form {
public:
  explicit stored_form(std::vector<detail::stored_shape> shapes);

  json read(detail::reader& in, std::size_t length) const;

private:
  std::vector<detail::stored_shape> shapes_;
  std::vector<std::string> names_;
};

/// A string, or for bytes that are not UTF-8 `{"hex": BYTES}`.
json text_json(std::string_view bytes);

} // namespace troupe

#pragma once

#include "core/json.hpp"
#include "core/shape_table.hpp"

namespace troupe {

/// Reads a value that was stored with those shapes, with none of its program's code. A field that
/// only that code could read is given as `{"type": NAME, "hex": BYTES}`. Throws `error`.
json stored_json(const std::vector<detail::stored_shape>& shapes, detail::reader& in,
                 std::size_t length);

/// A string, or for bytes that are not UTF-8 `{"hex": BYTES}`.
json text_json(std::string_view bytes);

} // namespace troupe

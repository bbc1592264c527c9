// Reads a value by the shapes that it was stored with.
#include <troupe/errors.hpp>

#include "core/shape_matcher.hpp"

namespace troupe::detail {
namespace {

/// Calls `read` for a field's bytes, with their number. Gives the frame's count of objects.
template <class Read> std::uint32_t in_frame(reader& in, std::uint64_t size, Read read) {
  const auto word = size == variable_size ? in.number<std::uint32_t>() : 0;
  const auto length = size == variable_size ? word & ~first_meeting : size;
  const auto end = in.expect(length);
  read(length);
  if (in.expect(0) != end)
    reader::mismatch();
  return (word & first_meeting) != 0 ? in.number<std::uint32_t>() : 0;
}

template <class... Numbers> long double read_of_size(reader& in, std::uint64_t size) {
  long double found = 0;
  if (!((sizeof(Numbers) == size && (found = in.number<Numbers>(), true)) || ...))
    reader::mismatch();
  return found;
}

} // namespace

shape_scope::shape_scope(reader& in, const shape& own) : in_(in), outer_(in.inside) {
  // A container's parts come round for each element. Its comparator is none of them.
  match = outer_ != nullptr && !outer_->parts.empty()
              ? outer_->parts[in.next_part % outer_->parts.size()].match
              : nullptr;
  if (match != nullptr && *match->own == *own.type)
    ++in.next_part;
  else
    match = in.shapes->match_by_name(own);
  if (match == nullptr && in.archive != nullptr && own.kind == shape_kind::structure &&
      !own.parts.empty())
    match = &in.shapes->match_by_fields(own);
  next_part_ = std::exchange(in.next_part, 0);
  in.inside = match;
}

void read_fields(reader& in, const shape& own, std::span<const field_reader> fields) {
  const auto* const match = in.inside;
  const auto read = [&](std::size_t field, std::uint64_t size) {
    in_frame(in, size, [&](std::size_t) { fields[field].read(in, fields[field].field); });
  };
  if (match == nullptr) {
    for (std::size_t i = 0; i < fields.size(); ++i)
      read(i, own.parts[i].of().size);
    return;
  }
  for (std::size_t i = 0; i < match->parts.size(); ++i) {
    const auto& part = match->parts[i];
    const auto size = (*in.shapes)[part.stored].size;
    in.next_part = i;
    if (part.match != nullptr)
      read(part.field, size);
    // An archive writes a type's version and name only with the first of its values.
    else if (in.archive != nullptr && in.shapes->has_own_code(part.stored))
      throw error("a field that has a serialize cannot be dropped from inside another's; give the "
                  "class that had it a migrate");
    else
      in.pass_objects(in_frame(in, size, [&](std::size_t length) { in.take(length); }));
  }
}

long double read_narrower(reader& in, const shape_match& number) {
  const auto size = number.stored_size;
  if (number.stored_kind == shape_kind::floating)
    return read_of_size<float, double>(in, size);
  return number.stored_kind == shape_kind::signed_integer
             ? read_of_size<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(in, size)
             : read_of_size<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(in, size);
}

bool was_stored_without_version(const reader& in, const std::type_info& type) {
  if (in.shapes == nullptr)
    return false;
  const auto* stored = in.shapes->find(type);
  return stored != nullptr && stored->kind == shape_kind::own_code && stored->detail == 0;
}

} // namespace troupe::detail

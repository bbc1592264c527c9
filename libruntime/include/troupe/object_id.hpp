#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace troupe {

/// Names an object, and the task or actor that makes it. All zeros names nothing.
struct object_id {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  friend auto operator<=>(const object_id&, const object_id&) = default;
};

/// The id as 32 hexadecimal digits.
std::string to_string(object_id id);
std::ostream& operator<<(std::ostream& out, object_id id);

} // namespace troupe

template <> struct std::hash<troupe::object_id> {
  std::size_t operator()(const troupe::object_id& id) const noexcept { return id.high ^ id.low; }
};

/// The shapes that a state is stored with.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <troupe/detail/shape.hpp>

namespace troupe::detail {

/// As `shape`. It is stored in the flat codec.
struct stored_shape {
  struct part {
    std::string name;
    /// Its place in the table.
    std::uint32_t shape;
    bool operator==(const part&) const = default;
  };

  shape_kind kind;
  /// Its mangled name.
  std::string type;
  std::uint64_t detail;
  std::uint64_t size;
  std::vector<part> parts;
};

/// The first is the state's own.
class shape_table {
public:
  /// Gives its place.
  std::uint32_t add(const shape& added);
  const std::vector<stored_shape>& all() const { return all_; }

private:
  std::vector<stored_shape> all_;
  std::unordered_map<const std::type_info*, std::uint32_t> places_;
};

/// Empty if it is no field.
std::string_view name_of(const shape_part& part);

/// Whether a `const` method might change it: through a smart pointer, a `mutable` field, or what a
/// type's own `serialize` hides.
bool can_change_while_const(const shape& whole);

/// Differs between two lists of types whose fields have other names, or another order.
std::uint64_t digest_of_field_names(std::span<const shape_part> values);

} // namespace troupe::detail

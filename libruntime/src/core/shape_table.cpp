#include "core/shape_table.hpp"

#include <set>

#include <xxhash.h>

namespace troupe::detail {

std::uint32_t shape_table::add(const shape& added) {
  const auto place = static_cast<std::uint32_t>(all_.size());
  if (const auto [known, fresh] = places_.try_emplace(added.type, place); !fresh)
    return known->second;
  all_.push_back({added.kind, added.type->name(), added.detail, added.size, {}});
  for (const auto& each : added.parts) {
    const auto inner = add(each.of());
    all_[place].parts.push_back({std::string(name_of(each)), inner});
  }
  return place;
}

void note_shape(shape_table& table, const shape& added) { table.add(added); }

std::string_view name_of(const shape_part& part) {
  // Both compilers end the label with the field's name and some brackets.
  std::string_view text = part.label != nullptr ? part.label : "";
  text = text.substr(0, text.find_last_not_of(")}] ") + 1);
  return text.substr(text.find_last_of(".:>") + 1);
}

bool can_change_while_const(const shape& whole) {
  std::set<const shape*> seen{&whole};
  for (std::vector left{&whole}; !left.empty();) {
    const auto& next = *left.back();
    left.pop_back();
    const std::string_view name = next.type->name();
    if (next.has_mutable || next.kind == shape_kind::own_code ||
        name.starts_with("St10unique_ptr") || name.starts_with("St10shared_ptr"))
      return true;
    for (const auto& part : next.parts)
      if (seen.insert(&part.of()).second)
        left.push_back(&part.of());
  }
  return false;
}

std::uint64_t digest_of_field_names(std::span<const shape_part> values) {
  shape_table table;
  for (const auto& each : values)
    table.add(each.of());
  std::string names;
  for (const auto& each : table.all())
    for (const auto& part : each.parts)
      if (!part.name.empty())
        names += part.name + ' ';
  return XXH3_64bits(names.data(), names.size());
}

} // namespace troupe::detail

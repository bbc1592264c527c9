#include "core/functions.hpp"
#include <xxhash.h>

#include "core/shape_table.hpp"
#include "core/text.hpp"

#include <algorithm>
#include <string_view>
#include <vector>

namespace troupe {
namespace {

struct function_table {
  std::vector<detail::function_info> functions;
  bool sealed = false;
};

/// Made on first use, as initialisers run in any order, and never destroyed, as tasks may be
/// running when their process exits.
function_table& table() {
  static auto* const only = new function_table;
  return *only;
}

template <class Test> function_id first_function(Test test) {
  const auto& all = table().functions;
  const auto found = std::ranges::find_if(all, test);
  return found != all.end() ? static_cast<function_id>(found - all.begin() + 1) : no_function;
}

bool loads(const detail::function_info& function, std::string_view type) {
  return function.load != nullptr && function.actor_type->name() == type;
}

} // namespace

function_id detail::register_function(const function_info& info) noexcept {
  if (table().sealed)
    return no_function;
  table().functions.push_back(info);
  return static_cast<function_id>(table().functions.size());
}

void seal_functions() { table().sealed = true; }

bool functions_sealed() { return table().sealed; }

bool has_start_steps() {
  return std::ranges::any_of(table().functions, &detail::function_info::at_start);
}

std::uint64_t digest_of_functions() {
  std::uint64_t digest = 0;
  for (const auto& each : table().functions) {
    const std::string_view name = each.identity != nullptr ? each.identity->name() : each.label;
    digest =
        XXH3_64bits_withSeed(name.data(), name.size(),
                             digest + each.layout + detail::digest_of_field_names(each.values));
  }
  return digest;
}

const detail::function_info* find_function(function_id id) {
  const auto position = static_cast<std::size_t>(id);
  const auto& all = table().functions;
  return position == 0 || position > all.size() ? nullptr : &all[position - 1];
}

portable_name portable_name_of(function_id id) {
  const auto* info = find_function(id);
  if (info == nullptr || info->identity == nullptr)
    return {};
  return {info->identity->name(), info->layout, function_name(id), id};
}

function_id function_named(const portable_name& name, function_id constructor, bool exactly) {
  const auto* owner = find_function(constructor);
  const auto matches = [&](function_id id) {
    const auto* info = find_function(id);
    return info != nullptr && info->identity != nullptr &&
           (!exactly || info->layout == name.layout) && info->identity->name() == name.identity &&
           (owner == nullptr ||
            (info->actor_type != nullptr && *info->actor_type == *owner->actor_type));
  };
  if (matches(name.id))
    return name.id;
  for (std::size_t position = 1; position <= table().functions.size(); ++position)
    if (matches(static_cast<function_id>(position)))
      return static_cast<function_id>(position);
  return no_function;
}

function_id loader_of(std::string_view type) {
  return first_function([&](const detail::function_info& each) { return loads(each, type); });
}

function_id default_constructor_of(std::string_view type) {
  return first_function(
      [&](const detail::function_info& each) { return loads(each, type) && each.values.empty(); });
}

std::string function_name(function_id id) {
  const auto* info = find_function(id);
  return info == nullptr ? "" : name_in_label(info->label);
}

std::string name_in_label(std::string_view label) {
  // Both compilers end the label with "[... X = name]".
  const auto start = label.find("= ") + 2;
  const auto name = plain_name(std::string(label.substr(start, label.size() - start - 1)));
  if (name.find("<lambda") != std::string::npos || name.ends_with("{}"))
    return "<lambda>";
  if (name.starts_with("(& ") && name.ends_with(')'))
    return name.substr(3, name.size() - 4);
  return name.starts_with('&') ? name.substr(1) : name;
}

} // namespace troupe

#include "core/shape_matcher.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "core/text.hpp"

namespace troupe::detail {
namespace {

using enum shape_kind;

/// Empty for a C array.
std::string template_in(const char* mangled) {
  const auto name = plain_type_name(mangled);
  return name.ends_with(']') ? "" : name.substr(0, name.find('<'));
}

bool is_number(shape_kind kind) {
  return kind == signed_integer || kind == unsigned_integer || kind == floating;
}

/// Whether every value of the old type is one of the new.
bool widens(const stored_shape& old, const shape& own) {
  return is_number(old.kind) && is_number(own.kind) && old.size < own.size &&
         old.size <= sizeof(std::uint64_t) &&
         (own.kind == old.kind || own.kind == floating ||
          (own.kind == signed_integer && old.kind == unsigned_integer));
}

bool shares_a_field(const stored_shape& old, const shape& own) {
  return old.parts.empty() || std::ranges::any_of(own.parts, [&](const shape_part& field) {
           return std::ranges::count(old.parts, name_of(field), &stored_shape::part::name) > 0;
         });
}

} // namespace

shape_matcher::shape_matcher(std::vector<stored_shape> stored) : stored_(std::move(stored)) {
  if (stored_.empty())
    reader::mismatch();
  for (std::uint32_t place = 0; place < stored_.size(); ++place) {
    by_name_.emplace(stored_[place].type, place);
    if (is_number(stored_[place].kind) && !std::has_single_bit(stored_[place].size))
      reader::mismatch();
    for (const auto& each : stored_[place].parts)
      if (each.shape >= stored_.size())
        reader::mismatch();
  }
}

const shape_match& shape_matcher::match_state(const shape& own) {
  return match(0, own, "its class", position::by_itself);
}

const shape_match* shape_matcher::match_by_name(const shape& own) {
  if (own.kind != structure && own.earlier == nullptr)
    return nullptr;
  const auto found = by_name_.find(own.type->name());
  if (found == by_name_.end())
    return nullptr;
  const auto known = found_.matches.find({found->second, &own, false});
  return known != found_.matches.end()
             ? known->second
             : &match(found->second, own, plain_type_name(own.type->name()), position::by_itself);
}

const shape_match& shape_matcher::match_by_fields(const shape& own) {
  const auto name = plain_type_name(own.type->name());
  const auto field_of = &stored_shape::part::name;
  const stored_shape* found = nullptr;
  for (const auto& each : stored_) {
    if (each.kind != structure ||
        !std::ranges::is_permutation(each.parts | std::views::transform(field_of),
                                     own.parts | std::views::transform(name_of)))
      continue;
    if (found != nullptr && found->parts != each.parts)
      throw error(name + " was not stored, and several types with its fields were; inside a "
                         "serialize, give it its old name");
    found = &each;
  }
  if (found == nullptr)
    throw error(name + " was not stored, nor a type with its fields; inside a serialize, change a "
                       "type's name and its fields in two upgrades");
  return match(static_cast<std::uint32_t>(found - stored_.data()), own, name, position::migrated);
}

const stored_shape* shape_matcher::find(const std::type_info& type) const {
  const auto found = by_name_.find(type.name());
  return found != by_name_.end() ? &stored_[found->second] : nullptr;
}

bool shape_matcher::has_own_code(std::uint32_t place) const {
  std::set<std::uint32_t> met{place};
  for (std::vector left{place}; !left.empty();) {
    const auto& next = stored_[left.back()];
    left.pop_back();
    if (next.kind == own_code)
      return true;
    for (const auto& each : next.parts)
      if (met.insert(each.shape).second)
        left.push_back(each.shape);
  }
  return false;
}

template <class Attempt> bool shape_matcher::fits_exactly(Attempt attempt) {
  auto before = found_;
  try {
    attempt();
    if (found_.differences == before.differences)
      return true;
  } catch (const error&) {
    // The caller has another way to try.
  }
  found_ = std::move(before);
  return false;
}

const shape_match& shape_matcher::match(std::uint32_t place, const shape& own,
                                        const std::string& where, position at) {
  const auto& old = stored_[place];
  const std::tuple key{place, &own, at == position::among_others};
  if (const auto known = found_.matches.find(key); known != found_.matches.end()) {
    found_.differences += found_.inexact.count(known->second);
    return *known->second;
  }
  const auto differences = found_.differences;
  auto& made = *made_.emplace_back(new shape_match{own.type, old.kind, old.size});
  if (own.kind == structure || !own.parts.empty() || own.earlier != nullptr)
    found_.matches[key] = &made;
  const auto directly = [&] { match_directly(made, old, own, where, at); };
  const auto by_migration = [&] {
    made.parts = {{&match(place, own.earlier(), where, position::migrated), 0, place}};
  };
  if (own.earlier == nullptr) {
    directly();
  } else if (!fits_exactly(directly)) {
    const bool outer = std::exchange(migrates_, true);
    made.migrates = fits_exactly(by_migration);
    migrates_ = outer;
    if (made.migrates)
      found_.changes.all.insert("migrates " + plain_type_name(own.type->name()));
    else
      directly();
  }
  if (found_.differences != differences)
    found_.inexact.insert(&made);
  return made;
}

void shape_matcher::match_directly(shape_match& made, const stored_shape& old, const shape& own,
                                   const std::string& where, position at) {
  made.parts.clear();
  made.widens = widens(old, own);
  const auto was = plain_type_name(old.type.c_str());
  const auto is = plain_type_name(own.type->name());
  if (made.widens) {
    ++found_.differences;
    return void(found_.changes.all.insert(fmt::format("widens {} from {} to {}", where, was, is)));
  }
  const auto fits = [&] {
    // Only a structure's parts are matched by name. The others' go by position.
    if (own.kind != structure && old.parts.size() > own.parts.size())
      return false;
    switch (own.kind) {
    case atom:
      return was == is && old.detail == own.detail;
    case enumeration:
      return (was == is || migrates_) &&
             (old.detail | unsigned_enumeration) == (own.detail | unsigned_enumeration);
    case own_code:
      return (was == is || at == position::migrated) && old.detail <= own.detail;
    case structure:
      return was == is || (at != position::among_others && shares_a_field(old, own));
    case wrapper:
      return template_in(old.type.c_str()) == template_in(own.type->name()) &&
             old.detail == own.detail && old.parts.size() == own.parts.size();
    case variant:
      return true;
    default:
      return old.detail == own.detail;
    }
  };
  if (old.kind != own.kind || !fits())
    throw error(fmt::format("{} was stored as {}, and cannot be read as {}; give the class that "
                            "has it a migrate",
                            where, was, was == is ? "that is now written" : is));
  if (own.kind == structure)
    return match_fields(made, old, own);
  // Two alternatives that have changed places would look like two types with new names.
  const auto inner =
      at == position::among_others ||
              (own.parts.size() > 1 && !template_in(own.type->name()).ends_with("map"))
          ? position::among_others
          : position::by_itself;
  for (std::size_t i = 0; i < old.parts.size(); ++i) {
    const auto stored = old.parts[i].shape;
    made.parts.push_back({&match(stored, own.parts[i].of(), where, inner), i, stored});
  }
}

void shape_matcher::match_fields(shape_match& made, const stored_shape& old, const shape& own) {
  const auto prefix = plain_type_name(own.type->name()) + "::";
  const auto differ = [&](const char* how, std::string_view field) {
    found_.changes.all.insert(fmt::format("{} {}{}", how, prefix, field));
    ++found_.differences;
  };
  for (const auto& [name, stored] : old.parts) {
    const auto field = std::ranges::find(own.parts, name, name_of);
    if (field == own.parts.end() && own.names_migrate)
      throw error(fmt::format("{0}{1} would be dropped, as {0}migrate does not take it; that must "
                              "be one public function, of a struct with exactly the stored fields",
                              prefix, name));
    if (field == own.parts.end()) {
      differ("drops", name);
      found_.changes.dropped_fields.insert(prefix + name);
    }
    made.parts.push_back({field != own.parts.end()
                              ? &match(stored, field->of(), prefix + name, position::by_itself)
                              : nullptr,
                          static_cast<std::size_t>(field - own.parts.begin()), stored});
  }
  for (const auto& field : own.parts)
    if (std::ranges::count(old.parts, name_of(field), &stored_shape::part::name) == 0)
      differ("adds", name_of(field));
}

} // namespace troupe::detail

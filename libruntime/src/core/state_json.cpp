#include "core/state_json.hpp"

#include <fmt/format.h>

#include <troupe/detail/containers.hpp>
#include <troupe/errors.hpp>

#include "core/ids.hpp"
#include "core/text.hpp"

namespace troupe {
namespace {

using detail::reader;
using detail::stored_shape;
using enum detail::shape_kind;

/// A longer chain of pointers is given as bytes.
constexpr int deepest_json = 200;
/// Damaged shapes can nest so that a few bytes take exponential time. Past this much work for each
/// byte, the whole state is given as bytes.
constexpr std::uint64_t work_per_byte = 64;

std::string hex_of(std::string_view bytes) {
  const auto* first = reinterpret_cast<const unsigned char*>(bytes.data());
  return fmt::format("{:02x}", fmt::join(first, first + bytes.size(), ""));
}

template <class... Numbers> json number_of_size(reader& in, std::uint64_t size) {
  json found;
  if (!((sizeof(Numbers) == size && (found = in.number<Numbers>(), true)) || ...))
    reader::mismatch();
  return found;
}

json handle_json(reader& in) {
  const auto id = in.number<object_id>();
  if (id == object_id{})
    return nullptr;
  json shown{{"id", to_string(id)}};
  if (detail::has_address(id)) {
    const std::size_t size = in.number<std::uint32_t>();
    shown["address"] = hex_of({in.take(size), size});
  }
  return shown;
}

} // namespace

stored_form::stored_form(std::vector<stored_shape> shapes) : shapes_(std::move(shapes)) {
  if (shapes_.empty())
    reader::mismatch();
  for (const auto& each : shapes_) {
    names_.push_back(plain_type_name(each.type.c_str()));
    for (const auto& part : each.parts)
      if (part.shape >= shapes_.size())
        reader::mismatch();
  }
}

json stored_form::read(reader& in, std::size_t length) {
  allowance_ = work_per_byte * (length + deepest_json);
  return whole(0, in, length, 0);
}

void stored_form::spend(std::uint64_t amount) {
  allowance_ -= std::min(allowance_, amount);
  if (allowance_ == 0)
    reader::mismatch();
}

json stored_form::whole(std::uint32_t place, reader& in, std::size_t length, int depth) {
  if (length == 0)
    return json::object();
  const auto end = in.expect(length);
  try {
    auto attempt = in;
    auto read = value(place, attempt, depth);
    if (attempt.expect(0) == end) {
      in.skip_to(end);
      return read;
    }
  } catch (const error&) {
    // It is given as its bytes.
  }
  if (depth > 0)
    spend(length);
  return {{"type", names_.at(place)}, {"hex", hex_of({in.take(length), length})}};
}

bool stored_form::is(std::uint32_t place, std::string_view name) const {
  const std::string_view own = names_[place];
  return own.substr(0, own.find('<')) == name;
}

json stored_form::value(std::uint32_t place, reader& in, int depth) {
  if (depth > deepest_json)
    reader::mismatch();
  spend(1);
  const auto& shape = shapes_[place];
  const bool is_unsigned =
      shape.kind == enumeration && (shape.detail & detail::unsigned_enumeration) != 0;
  switch (is_unsigned ? unsigned_integer : shape.kind) {
  case signed_integer:
  case enumeration:
    return number_of_size<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(in, shape.size);
  case unsigned_integer:
    return number_of_size<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(in,
                                                                                     shape.size);
  case floating: {
    const auto number = number_of_size<float, double>(in, shape.size);
    return std::isfinite(number.get<double>()) ? number
                                               : json(fmt::format("{}", number.get<double>()));
  }
  case structure:
    return fields(shape, in, depth + 1);
  case variant:
    return value(shape.parts.at(in.below(static_cast<std::uint32_t>(shape.parts.size()))).shape, in,
                 depth + 1);
  case wrapper:
    return wrapped(place, in, depth + 1);
  case atom:
    return standard_atom(place, in);
  default:
    reader::mismatch();
  }
}

json stored_form::fields(const stored_shape& shape, reader& in, int depth) {
  auto all = json::object();
  for (const auto& [name, place] : shape.parts) {
    const auto size = shapes_.at(place).size;
    const auto frame = size == detail::variable_size ? in.number<std::uint32_t>() : 0;
    all[name] = whole(place, in,
                      size == detail::variable_size ? frame & ~detail::first_meeting : size, depth);
    if ((frame & detail::first_meeting) != 0)
      in.number<std::uint32_t>();
  }
  return all;
}

json stored_form::standard_atom(std::uint32_t place, reader& in) const {
  const auto& name = names_[place];
  if (name == "bool")
    return in.number<bool>();
  if (shapes_[place].type == typeid(std::string).name() || name.ends_with("filesystem::path")) {
    const auto text = in.numbers<char>();
    return text_json({text.data(), text.size()});
  }
  if (is(place, "troupe::ref") || is(place, "troupe::actor"))
    return handle_json(in);
  // Each is its count of ticks.
  if (is(place, "std::chrono::duration") || is(place, "std::chrono::time_point"))
    return name.find("duration<double") != std::string::npos ||
                   name.find("duration<float") != std::string::npos
               ? number_of_size<float, double>(in, shapes_[place].size)
               : number_of_size<std::int32_t, std::int64_t>(in, shapes_[place].size);
  reader::mismatch();
}

json stored_form::wrapped(std::uint32_t place, reader& in, int depth) {
  const auto& shape = shapes_[place];
  if (shape.parts.empty())
    reader::mismatch();
  const auto first = shape.parts.front().shape;
  auto all = json::array();
  if (is(place, "std::array") || names_[place].ends_with(']')) {
    in.expect(shape.detail);
    while (all.size() < shape.detail)
      all.push_back(value(first, in, depth));
    return all;
  }
  if (is(place, "std::pair") || is(place, "std::tuple")) {
    for (const auto& each : shape.parts)
      all.push_back(value(each.shape, in, depth));
    return all;
  }
  if (is(place, "std::optional") || is(place, "std::unique_ptr"))
    return in.number<bool>() ? value(first, in, depth) : json();
  if (is(place, "std::shared_ptr")) {
    const auto kind = in.below<std::uint8_t>(3);
    return kind == 0   ? json()
           : kind == 1 ? value(first, in, depth)
                       : json{{"shared_object", in.number<std::uint32_t>()}};
  }
  if (is(place, "std::queue") || is(place, "std::stack") || is(place, "std::priority_queue"))
    return value(first, in, depth);
  return elements(place, in, depth);
}

json stored_form::elements(std::uint32_t place, reader& in, int depth) {
  const auto& parts = shapes_[place].parts;
  const auto& element = shapes_.at(parts.front().shape);
  if (!names_[place].starts_with("std::") || is(place, "std::weak_ptr") || in.has_policies())
    reader::mismatch();
  const auto buckets =
      names_[place].starts_with("std::unordered_") ? in.number<std::uint64_t>() : 0;
  const auto count = in.number<std::uint64_t>();
  if (is(place, "std::vector") && element.size > 0 &&
      std::string_view("iufe").find(static_cast<char>(element.kind)) != std::string_view::npos)
    in.align(element.size);
  const auto end = in.expect(std::max(count, buckets / detail::buckets_in_a_byte));
  auto all = json::array();
  while (all.size() < count) {
    auto key = value(parts.front().shape, in, depth);
    all.push_back(parts.size() == 1
                      ? std::move(key)
                      : json::array({std::move(key), value(parts[1].shape, in, depth)}));
  }
  in.skip_to(end);
  const bool is_dictionary =
      (is(place, "std::map") || is(place, "std::unordered_map")) &&
      element.type == typeid(std::string).name() &&
      std::ranges::all_of(all, [](const json& each) { return each[0].is_string(); });
  if (!is_dictionary)
    return all;
  json::object_t named;
  named.reserve(all.size());
  // Its keys differ already, and a search for each would take a square's time.
  for (auto& each : all)
    named.emplace_back(each[0].get<std::string>(), std::move(each[1]));
  return named;
}

json text_json(std::string_view bytes) try {
  json text = bytes;
  static_cast<void>(text.dump());
  return text;
} catch (const json::type_error&) {
  return {{"hex", hex_of(bytes)}};
}

} // namespace troupe

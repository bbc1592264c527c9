#include "protocol/portable.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include "core/shape_table.hpp"
#include "core/text.hpp"

namespace troupe::protocol {
namespace {

constexpr std::string_view mark_prefix = "troupe arguments, version 2, ";

bool has_mark(const portable_call& call) {
  return !call.arguments.empty() && is_arguments_mark(call.arguments.back());
}

function_id if_names_agree(const portable_call& call, function_id found) {
  return found != no_function && has_mark(call) && call.arguments.back() != arguments_mark(found)
             ? no_function
             : found;
}

} // namespace

std::string too_large(std::uint64_t bytes, std::uint64_t most) {
  return fmt::format("takes {}, over the limit of {}", format_size(bytes), format_size(most));
}

std::string arguments_mark(function_id function) {
  const auto& about = *find_function(function);
  return std::string(mark_prefix) + std::to_string(about.values_layout) + ' ' +
         std::to_string(detail::digest_of_field_names(about.values));
}

bool is_arguments_mark(std::string_view argument) { return argument.starts_with(mark_prefix); }

const portable_code& code_cache::of(function_id function) {
  const auto [place, is_new] = known_.try_emplace(function);
  if (is_new && function != no_function)
    place->second = {portable_name_of(function), arguments_mark(function)};
  return place->second;
}

function_id code_cache::method_for(const portable_call& call, function_id constructor) {
  if (const auto last = methods_.find(call.code.identity); last != methods_.end()) {
    const auto& [name, mark] = of(last->second);
    if (name.layout == call.code.layout && has_mark(call) && call.arguments.back() == mark &&
        *find_function(last->second)->actor_type == *find_function(constructor)->actor_type)
      return last->second;
  }
  const auto found = protocol::method_for(call, constructor);
  if (found != no_function)
    methods_[call.code.identity] = found;
  return found;
}

std::uint64_t digest_of(group_id group, const portable_name& code,
                        const std::vector<std::string>& arguments) {
  auto digest = XXH3_64bits_withSeed(code.identity.data(), code.identity.size(),
                                     static_cast<std::uint64_t>(group));
  for (const auto& each : arguments)
    if (!is_arguments_mark(each)) // A caller may be rerun by a later release.
      digest = XXH3_64bits_withSeed(each.data(), each.size(), digest);
  return digest;
}

std::optional<actor_origin> origin_of_entities(std::string_view type) {
  const auto maker = default_constructor_of(type);
  if (maker == no_function)
    return std::nullopt;
  return actor_origin{std::string(type),
                      {task_kind::construct, portable_name_of(maker), {arguments_mark(maker)}},
                      {.needs = {}, .plan = {.durable = true}},
                      true};
}

function_id task_for(const portable_name& code, const std::string& mark) {
  return if_names_agree({task_kind::function, code, {mark}}, function_named(code, no_function));
}

failure death_of(const actor_origin& group, std::string text, std::optional<std::string_view> key) {
  const auto& type = group.constructor.code.shown;
  return {.kind = failure_kind::actor_died,
          .text = std::move(text),
          .subject = task_kind::construct,
          .name = group.is_entity && key        ? type + ' ' + quoted_name(*key)
                  : group.settings.name.empty() ? type
                                                : group.settings.name};
}

bool has_field_names(const value& checkpoint) {
  using namespace std::string_view_literals;
  return !checkpoint.bytes.starts_with("troupeck\1\0\0\0"sv);
}

function_id method_for(const portable_call& call, function_id constructor) {
  return if_names_agree(call, function_named(call.code, constructor));
}

function_id constructor_for(const actor_origin& origin, const value_ptr& checkpoint) {
  const auto& call = origin.constructor;
  // The layout in a constructor's name is that of the state too.
  if (!checkpoint)
    return if_names_agree(call, function_named(call.code, no_function, !has_mark(call)));
  const auto exact = function_named(call.code, no_function);
  return exact != no_function || !has_field_names(*checkpoint) ? exact : loader_of(origin.type);
}

std::string why_no_method(const portable_call& call, function_id constructor) {
  return function_named(call.code, constructor, false) != no_function
             ? "has other types in the durable actor's program: a field or a result differs"
             : "is not in the durable actor's program with these parameters; that program must "
               "call it, or name it in troupe::expose, and a newer one needs `troupe upgrade`";
}

std::string why_no_constructor(const actor_origin& origin, const value_ptr& checkpoint) {
  if (function_named(origin.constructor.code, no_function, false) == no_function)
    return origin.is_entity
               ? "is never named by its program, in troupe::entity or troupe::expose"
               : "is never spawned by its program, or not with these types of arguments";
  return !checkpoint ? "has other types in its program: a field of an argument differs"
         : has_field_names(*checkpoint)
             ? "cannot be serialised in its program"
             : "was stored without the names of its fields, and its program has other fields; "
               "upgrade it first to a program that has the same ones";
}

} // namespace troupe::protocol

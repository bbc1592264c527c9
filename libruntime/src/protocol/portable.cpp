#include "protocol/portable.hpp"

#include "core/shape_table.hpp"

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

std::string arguments_mark(function_id function) {
  const auto& about = *find_function(function);
  return std::string(mark_prefix) + std::to_string(about.values_layout) + ' ' +
         std::to_string(detail::digest_of_field_names(about.values));
}

bool is_arguments_mark(std::string_view argument) { return argument.starts_with(mark_prefix); }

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
             ? "has other types in the detached actor's program: a field or a result differs"
             : "is not in the detached actor's program with these parameters; that program must "
               "call it, or name it in troupe::expose";
}

std::string why_no_constructor(const actor_origin& origin, const value_ptr& checkpoint) {
  if (function_named(origin.constructor.code, no_function, false) == no_function)
    return "is never spawned by its program, or not with these types of arguments";
  return !checkpoint ? "has other types in its program: a field of an argument differs"
         : has_field_names(*checkpoint)
             ? "cannot be serialised in its program"
             : "was stored without the names of its fields, and its program has other fields; "
               "upgrade it first to a program that has the same ones";
}

} // namespace troupe::protocol

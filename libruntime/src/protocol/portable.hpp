/// Finds this executable's code for the calls and states that the head keeps, which another
/// executable may have written.
#pragma once

#include "protocol/head.hpp"

namespace troupe::protocol {

/// Follows the arguments of a call to a detached actor, as one more, and tells the names of their
/// fields and its result's. The arguments of a call without it have the bytes of version 1.
std::string arguments_mark(function_id function);
bool is_arguments_mark(std::string_view argument);

/// False for a checkpoint of version 1, which only a class with the same layout can read.
bool has_field_names(const value& checkpoint);

/// Each gives `no_function` if this executable has none that fits.
function_id method_for(const portable_call& call, function_id constructor);
function_id constructor_for(const actor_origin& origin, const value_ptr& checkpoint);

/// Why not. Each continues a sentence about the method or the actor.
std::string why_no_method(const portable_call& call, function_id constructor);
std::string why_no_constructor(const actor_origin& origin, const value_ptr& checkpoint);

} // namespace troupe::protocol

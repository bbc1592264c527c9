/// Finds this executable's code for the calls and states that are stored, which another executable
/// may have written.
#pragma once

#include "protocol/durable.hpp"

namespace troupe::protocol {

// Why a value cannot cross jobs. Each continues a sentence about it.

constexpr const char* holds_a_ref =
    "holds a ref, a promise or an ordinary actor's handle, which is good only "
    "in one run of one job; use values and durable actors";
std::string too_large(std::uint64_t bytes, std::uint64_t most);

/// The error of a call to one of that group's actors, whose `key` counts for an entity.
failure death_of(const actor_origin& group, std::string text,
                 std::optional<std::string_view> key = {});

/// Follows the arguments of a call to a durable actor, as one more, and tells the names of their
/// fields and its result's. The arguments of a call without it have the bytes of version 1.
std::string arguments_mark(function_id function);
bool is_arguments_mark(std::string_view argument);

/// What other executables know a function by.
struct portable_code {
  portable_name name;
  std::string mark;
};

/// Keeps what it has worked out.
class code_cache {
public:
  const portable_code& of(function_id function);
  /// As `method_for`.
  function_id method_for(const portable_call& call, function_id constructor);

private:
  std::map<function_id, portable_code> known_;
  std::map<std::string, function_id, std::less<>> methods_;
};

/// Of its method and arguments, as `ticket` has it.
std::uint64_t digest_of(group_id group, const portable_name& code,
                        const std::vector<std::string>& arguments);

/// False for a checkpoint of version 1, which only a class with the same layout can read.
bool has_field_names(const value& checkpoint);

/// Nothing if this executable never makes such an entity.
std::optional<actor_origin> origin_of_entities(std::string_view type);

/// Each gives `no_function` if this executable has none that fits.
function_id method_for(const portable_call& call, function_id constructor);
function_id constructor_for(const actor_origin& origin, const value_ptr& checkpoint);
function_id task_for(const portable_name& code, const std::string& mark);

/// Why not. Each continues a sentence about the method or the actor.
std::string why_no_method(const portable_call& call, function_id constructor);
std::string why_no_constructor(const actor_origin& origin, const value_ptr& checkpoint);

} // namespace troupe::protocol

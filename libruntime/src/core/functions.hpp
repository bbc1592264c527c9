/// The table of remote functions. Static initialisers fill it, in the same order in every process
/// of one executable, so a position in it names a function across processes.
#pragma once

#include <string>
#include <string_view>

#include <troupe/detail/bridge.hpp>

namespace troupe {

using detail::function_id;

/// For a task with no function of its own, such as `stop`.
constexpr function_id no_function{0};

/// Marks the end of start-up. What registers later, in a library opened by `dlopen`, would be
/// missing from workers, and so gets an id that `find_function` does not know.
void seal_functions();
bool functions_sealed();

/// Whether the program has a call of `share` or `on_worker_start`.
bool has_start_steps();

/// Equal in two executables only if each id names the same function in both, with the same types.
std::uint64_t digest_of_functions();

/// Null if there is none.
const detail::function_info* find_function(function_id id);

/// For display only, as two functions may share a name. Empty if there is none.
std::string function_name(function_id id);

/// The same, from what `detail::label` gives.
std::string name_in_label(std::string_view label);

/// Names a function, method or constructor across executables.
struct portable_name {
  /// Its mangled name.
  std::string identity{};
  /// Of its arguments, and of its result or its actor's state.
  std::uint64_t layout = 0;
  /// As `function_name` gives it.
  std::string shown{};
  /// In the executable that named it, where two classes in unnamed namespaces may share a name.
  function_id id = no_function;
};

portable_name portable_name_of(function_id id);

/// This executable's function of that name, or `no_function`. A method must be of the
/// class that `constructor` makes. Without `exactly`, its types may be laid out in another way.
function_id function_named(const portable_name& name, function_id constructor, bool exactly = true);

/// Any constructor that can load the class of that mangled name, or `no_function`.
function_id loader_of(std::string_view type);
/// The one of those that takes no arguments.
function_id default_constructor_of(std::string_view type);

} // namespace troupe

/// Exceptions that cross processes as themselves: the standard ones, and those that a program has
/// named in `send_exceptions`.
#pragma once

#include <exception>
#include <string>
#include <string_view>

#include <troupe/errors.hpp>

namespace troupe {

/// The exception being handled, as the nearest of its classes that is known. Empty if there is
/// none, or if it holds a ref or is over `limits::exception_bytes`.
std::string pack_current_exception();

/// Whether that is the type of what `throw_as_both` throws.
bool is_twofold(const std::type_info& thrown);

/// Throws one exception, which handlers of `task_failed` and of the packed type both catch.
[[noreturn]] void throw_as_both(task_failed failure, std::string_view packed);

} // namespace troupe

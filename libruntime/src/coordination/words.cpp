#include "coordination/words.hpp"

#include <array>

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe {

std::string coordination::to_string(code which) {
  constexpr std::array names{"ok",
                             "cancelled",
                             "unknown",
                             "invalid_argument",
                             "deadline_exceeded",
                             "not_found",
                             "already_exists",
                             "permission_denied",
                             "resource_exhausted",
                             "failed_precondition",
                             "aborted",
                             "out_of_range",
                             "unimplemented",
                             "internal",
                             "unavailable",
                             "data_loss",
                             "unauthenticated"};
  const auto number = static_cast<std::size_t>(which);
  return number < names.size() ? names.at(number) : fmt::format("code {}", number);
}

std::string coordination::to_string(const member_id& id) {
  return fmt::format("{}/{}", printable(id.job.substr(0, limits::name_bytes)), id.index);
}

std::string coordinator::describe(const barrier_name& name) {
  return name.id.empty() ? "the shutdown"
         : name.generation == 0
             ? "barrier " + quoted_text(name.id)
             : fmt::format("barrier {} (generation {})", quoted_text(name.id), name.generation);
}

std::string coordinator::describe(const status& cause) {
  return cause.reported && cause.origin
             ? fmt::format("{} reported an error: {}", to_string(*cause.origin), cause.message)
             : cause.message;
}

std::string coordinator::in_seconds(std::chrono::nanoseconds length) {
  return fmt::format("{:g} s", std::chrono::duration<double>(length).count());
}

} // namespace troupe

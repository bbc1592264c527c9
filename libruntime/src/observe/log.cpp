#include "observe/log.hpp"

#include <memory>
#include <optional>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <troupe/errors.hpp>

#include "core/machine.hpp"
#include "core/text.hpp"

namespace troupe::observe {
namespace {

std::optional<spdlog::level::level_enum> chosen_level() {
  const auto name = environment("TROUPE_LOG").value_or("info");
  const auto found = spdlog::level::from_str(name);
  return found != spdlog::level::off || name == "off" ? std::optional(found) : std::nullopt;
}

/// Outside spdlog's registry, which belongs to the user's program, and never destroyed.
spdlog::logger& logger() {
  static auto* const only = [] {
    auto* made = new spdlog::logger("troupe", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_level(chosen_level().value_or(spdlog::level::info));
    return made;
  }();
  return *only;
}

} // namespace

void write_log(level severity, std::string_view text) {
  static_assert(static_cast<int>(level::critical) == spdlog::level::critical);
  logger().log(static_cast<spdlog::level::level_enum>(severity), "{}", printable(text));
}

void check_log_level() {
  if (!chosen_level())
    throw error(
        fmt::format("TROUPE_LOG is {}; use trace, debug, info, warn, error, critical or off",
                    quoted_text(environment("TROUPE_LOG").value_or(""))));
}

} // namespace troupe::observe

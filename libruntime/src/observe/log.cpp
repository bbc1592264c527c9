#include "observe/log.hpp"

#include <csignal>
#include <memory>
#include <optional>

// Compiled from its headers under a name of Troupe's own, as a program may have another version.
#define spdlog troupe_spdlog
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <troupe/errors.hpp>

#include "core/machine.hpp"
#include "core/text.hpp"
#include "observe/recent.hpp"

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

/// A log that cannot be written must not end the program, whichever thread writes it.
class write_signals_dropped {
public:
  write_signals_dropped() {
    sigset_t pending;
    ::sigpending(&pending);
    sigemptyset(&dropped_);
    for (const int each : {SIGPIPE, SIGXFSZ})
      if (sigismember(&pending, each) == 0)
        sigaddset(&dropped_, each);
    ::pthread_sigmask(SIG_BLOCK, &dropped_, &before_);
  }
  write_signals_dropped(const write_signals_dropped&) = delete;
  write_signals_dropped& operator=(const write_signals_dropped&) = delete;

  ~write_signals_dropped() {
    for (const timespec at_once{}; ::sigtimedwait(&dropped_, nullptr, &at_once) > 0;) {
    }
    ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

private:
  sigset_t dropped_{};
  sigset_t before_{};
};

} // namespace

void write_log(level severity, std::string_view text) {
  static_assert(static_cast<int>(level::critical) == spdlog::level::critical);
  const auto theirs = static_cast<spdlog::level::level_enum>(severity);
  if (!logger().should_log(theirs))
    return;
  remember(severity, text);
  const write_signals_dropped safely;
  logger().log(theirs, "{}", printable(text));
}

void check_log_level() {
  if (!chosen_level())
    throw error(
        fmt::format("TROUPE_LOG is {}; use trace, debug, info, warn, error, critical or off",
                    quoted_text(environment("TROUPE_LOG").value_or(""))));
}

} // namespace troupe::observe

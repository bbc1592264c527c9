#include "observe/log.hpp"

#include <cstdlib>
#include <memory>
#include <optional>

// Compiled from its headers under a name of Troupe's own, as a program may have another version.
#define spdlog troupe_spdlog
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <troupe/errors.hpp>

#include "core/forks.hpp"
#include "core/limits.hpp"
#include "core/machine.hpp"
#include "core/shortage.hpp"
#include "core/text.hpp"
#include "observe/background_writer.hpp"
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

using log_handler = std::function<void(level, std::string_view)>;

/// A handler may replace itself.
struct redirection {
  std::recursive_mutex mutex;
  std::shared_ptr<const log_handler> handler;
};

/// Never destroyed.
redirection& redirected() {
  static auto* const only = new redirection;
  return *only;
}

/// A line that the program's handler fails on goes to standard error after all.
bool hand_to_program(level severity, std::string_view line) try {
  auto& to = redirected();
  const std::lock_guard lock(to.mutex);
  const auto handler = to.handler;
  if (handler)
    (*handler)(severity, line);
  return handler != nullptr;
} catch (...) {
  return false;
}

void emit(level severity, spdlog::log_clock::time_point time, std::string_view line) {
  if (!hand_to_program(severity, line))
    logger().log(time, {}, static_cast<spdlog::level::level_enum>(severity), line);
}

/// Its thread has its signals blocked, so a log that cannot be written does not end the program.
struct log_queue {
  fork_guard origin;
  std::atomic<std::size_t> bytes = 0;
  std::atomic<std::uint64_t> dropped = 0;
  background_writer writer;
};

/// Never destroyed, as threads may log while their process exits.
constinit std::atomic<log_queue*> present_queue = nullptr;

log_queue* queue_if_any() {
  auto* const known = present_queue.load();
  return known != nullptr && !known->origin.in_child() ? known : nullptr;
}

log_queue& queue() {
  static auto* const making = new std::mutex;
  const std::lock_guard lock(*making);
  if (queue_if_any() == nullptr && present_queue.exchange(new log_queue) == nullptr)
    std::atexit(await_log);
  return *present_queue;
}

} // namespace

void write_log(level severity, std::string_view text) try {
  static_assert(static_cast<int>(level::critical) == spdlog::level::critical);
  if (!logger().should_log(static_cast<spdlog::level::level_enum>(severity)))
    return;
  remember(severity, text);
  auto& own = queue();
  if (own.bytes > limits::unwritten_log_bytes)
    return void(++own.dropped);
  constexpr std::size_t overhead = 128;
  auto line = printable(text);
  own.bytes += overhead + line.size();
  own.writer.run([&own, severity, time = spdlog::log_clock::now(), line = std::move(line)] {
    emit(severity, time, line);
    if ((own.bytes -= overhead + line.size()) == 0 && own.dropped > 0)
      emit(level::warn, spdlog::log_clock::now(),
           fmt::format("{} lines of this log were dropped, as it could not be written for a while",
                       own.dropped.exchange(0)));
  });
  if (!must_not_block)
    own.writer.catch_up(std::chrono::milliseconds(250));
} catch (const shortage&) {
  return; // The process has yet to start, and will fail to with the same cause.
}

void await_log() {
  if (auto* const own = queue_if_any())
    own->writer.catch_up(std::chrono::seconds(1));
}

void check_log_level() {
  if (!chosen_level())
    throw error(
        fmt::format("TROUPE_LOG is {}; use trace, debug, info, warn, error, critical or off",
                    quoted_text(environment("TROUPE_LOG").value_or(""))));
}

} // namespace troupe::observe

void troupe::set_log_handler(std::function<void(level, std::string_view)> handler) {
  observe::await_log();
  auto other = handler ? std::make_shared<const observe::log_handler>(std::move(handler)) : nullptr;
  auto& to = observe::redirected();
  const std::lock_guard lock(to.mutex);
  to.handler.swap(other);
}

/// The system's refusals that may pass: of descriptors, threads, memory and disk.
#pragma once

#include <string>

#include <troupe/errors.hpp>

namespace troupe {

class shortage : public error {
public:
  using error::error;
};

/// The system's words for an `errno`, with the limit that may be behind it.
std::string describe_refusal(int code);

/// Throws "`what`: " and those words, as a `shortage` if it is one and otherwise as an `error`.
[[noreturn]] void throw_refusal(const std::string& what, int code);

/// Throws `shortage` unless that many more threads could run.
void require_threads(int count);

/// More than a process of Troupe's needs in order to start.
constexpr int threads_at_start = 8;

/// Stops the process, which cannot go on without what the system has refused.
[[noreturn]] void fatal_shortage(const char* what, int code) noexcept;

} // namespace troupe

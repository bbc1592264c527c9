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

/// Covers code that does not survive the refusal of a thread. If the thread that has made this is
/// refused one meanwhile, that is a `fatal_shortage`.
class vital_threads {
public:
  /// Begins with `require_threads`.
  explicit vital_threads(int count);
  vital_threads(const vital_threads&) = delete;
  vital_threads& operator=(const vital_threads&) = delete;
  ~vital_threads();

  /// For `pthread_create` to call with its error.
  static void note_refusal(int code);
};

/// More than a process of Troupe's needs in order to start.
constexpr int threads_at_start = 8;

/// Stops the process, which cannot go on without what the system has refused.
[[noreturn]] void fatal_shortage(const char* what, int code) noexcept;

} // namespace troupe

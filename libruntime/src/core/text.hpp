#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe {

/// Escapes control characters, so that a user's text cannot forge a log line or drive a terminal.
std::string printable(std::string_view text);

/// `printable`, in single quotes.
std::string quoted_text(std::string_view text);
/// The same, cut at the limit for names.
std::string quoted_name(std::string_view word);

/// Cuts a text at the limit for errors and log lines, and says so at its end.
std::string clipped(std::string_view text);

/// Such as "1 cpu" or "3 cpus".
std::string counted(std::int64_t count, std::string_view noun);

/// Such as "1.5 GiB".
std::string format_size(std::uint64_t bytes);

/// Such as "1.5 ms".
std::string format_time(std::uint64_t nanoseconds);

/// Reads "2GiB", "1.5 GB" or "4096".
std::optional<std::uint64_t> parse_size(std::string_view text);

/// Reads "3s", "500 ms", "1.5m" or "2h".
std::optional<std::chrono::milliseconds> parse_duration(std::string_view text);

/// The one of `choices` that `word` is most likely a slip for, if any is close.
std::optional<std::string_view> nearest(std::string_view word,
                                        const std::vector<std::string_view>& choices);

/// Reads a whole number from 0 to `most`, and nothing else.
std::optional<int> parse_count(std::string_view text, int most);

/// Such as "SIGSEGV".
std::string signal_name(int signal);

/// The system's words for an `errno`.
std::string errno_text(int code);

/// A C++ symbol or type name as written in source. Anything else comes back unchanged.
std::string demangle(const char* symbol);

/// Such a name without its unnamed namespaces and ABI tags.
std::string plain_name(std::string name);
/// Both of those, for the name of a `type_info`.
std::string plain_type_name(const char* mangled);

} // namespace troupe

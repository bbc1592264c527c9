#include "core/text.hpp"

#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <system_error>

#include <cxxabi.h>
#include <fmt/core.h>
#include <strings.h>

#include "core/limits.hpp"

namespace troupe {

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == '\n')
      result += "\\n";
    else if (code < 0x20 || code == 0x7f)
      result += fmt::format("\\x{:02x}", code);
    else
      result += letter;
  }
  return result;
}

std::string quoted_text(std::string_view text) { return '\'' + printable(text) + '\''; }

std::string clipped(std::string_view text) {
  if (text.size() <= limits::text_bytes)
    return std::string(text);
  return fmt::format("{}... (cut at {})", text.substr(0, limits::text_bytes),
                     format_size(limits::text_bytes));
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_size(std::uint64_t bytes) {
  constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit)
    amount /= 1024;
  return fmt::format("{:.4g} {}", amount, units.at(unit));
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  constexpr std::array<std::pair<const char*, double>, 10> units{{{"", 1},
                                                                  {"B", 1},
                                                                  {"KB", 1e3},
                                                                  {"MB", 1e6},
                                                                  {"GB", 1e9},
                                                                  {"TB", 1e12},
                                                                  {"KiB", 0x1p10},
                                                                  {"MiB", 0x1p20},
                                                                  {"GiB", 0x1p30},
                                                                  {"TiB", 0x1p40}}};
  double amount = 0;
  const char* end = text.data() + text.size();
  auto [rest, problem] = std::from_chars(text.data(), end, amount, std::chars_format::fixed);
  if (problem != std::errc() || !(amount >= 0) || text.find('\0') != std::string_view::npos)
    return std::nullopt;
  while (rest != end && *rest == ' ')
    ++rest;
  const std::string unit(rest, end);
  for (const auto& [name, scale] : units)
    if (::strcasecmp(unit.c_str(), name) == 0 && amount * scale < 0x1p63)
      return static_cast<std::uint64_t>(amount * scale);
  return std::nullopt;
}

std::optional<int> parse_count(std::string_view text, int most) {
  int count = 0;
  const char* end = text.data() + text.size();
  const auto [rest, problem] = std::from_chars(text.data(), end, count);
  if (problem != std::errc() || rest != end || count < 0 || count > most)
    return std::nullopt;
  return count;
}

std::string signal_name(int signal) {
  const char* name = ::sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

std::string errno_text(int code) { return std::generic_category().message(code); }

std::string demangle(const char* symbol) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), &std::free);
  return name ? name.get() : symbol;
}

} // namespace troupe

#include "core/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>
#include <system_error>
#include <utility>

#include <cxxabi.h>
#include <fmt/core.h>
#include <strings.h>

#include "core/limits.hpp"

namespace troupe {
namespace {

/// A number and one of `units`, in either case.
std::optional<std::uint64_t>
parse_amount(std::string_view text, std::initializer_list<std::pair<const char*, double>> units) {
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

/// Letters to add, drop or change. Case does not count.
std::size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char& letter : a) {
    auto diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const auto changed = diagonal + (::strncasecmp(&letter, &b[i - 1], 1) == 0 ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({changed, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

} // namespace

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

std::string quoted_name(std::string_view word) {
  return quoted_text(word.substr(0, limits::name_bytes));
}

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

std::string format_time(std::uint64_t nanoseconds) {
  const auto amount = static_cast<double>(nanoseconds);
  for (const auto& [unit, scale] :
       {std::pair("h", 3600e9), {"min", 60e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}})
    if (amount >= scale * 0.9995)
      return fmt::format("{:.3g} {}", amount / scale, unit);
  return fmt::format("{} ns", nanoseconds);
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  return parse_amount(text, {{"", 1},
                             {"B", 1},
                             {"KB", 1e3},
                             {"MB", 1e6},
                             {"GB", 1e9},
                             {"TB", 1e12},
                             {"KiB", 0x1p10},
                             {"MiB", 0x1p20},
                             {"GiB", 0x1p30},
                             {"TiB", 0x1p40}});
}

std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
  const auto count =
      parse_amount(text, {{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}});
  return count ? std::optional(std::chrono::milliseconds(*count)) : std::nullopt;
}

std::optional<std::string_view> nearest(std::string_view word,
                                        const std::vector<std::string_view>& choices) {
  std::optional<std::string_view> best;
  auto least = std::max<std::size_t>(2, word.size() / 3) + 1;
  for (const auto choice : choices) {
    if (word.size() >= choice.size() + least)
      continue;
    if (const auto edits = edits_between(word, choice); edits < std::min(least, choice.size())) {
      least = edits;
      best = choice;
    }
  }
  return best;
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

std::string plain_name(std::string name) {
  for (const std::string_view noise :
       {"{anonymous}::", "(anonymous namespace)::", "__cxx11::", "[abi:cxx11]"})
    for (auto at = name.find(noise); at != std::string::npos; at = name.find(noise))
      name.erase(at, noise.size());
  return name;
}

std::string plain_type_name(const char* mangled) {
  // That of a type with internal linkage starts with a star.
  return plain_name(demangle(mangled + (*mangled == '*' ? 1 : 0)));
}

} // namespace troupe

/// How the verbs print their results.
#pragma once

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "core/descriptor.hpp"
#include "core/json.hpp"

namespace troupe::cli {

using table = std::vector<std::vector<std::string>>;

/// How many digits of an id are shown.
constexpr std::size_t short_id = 8;

/// The first row has the headings.
inline void print_rows(const table& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows)
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], row[i].size());
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i)
      line += fmt::format("{:<{}}  ", row[i], widths[i]);
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

inline void print_json(const json& document) { fmt::print("{}\n", to_text(document, 2)); }

inline void flush_output() {
  if (std::fflush(stdout) != 0)
    throw_errno("cannot write the output");
}

} // namespace troupe::cli

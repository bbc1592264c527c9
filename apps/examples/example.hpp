/// What the examples share: reading arguments, reporting errors, and showing where work ran.
#pragma once

#include <charconv>
#include <exception>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace example {

using arguments = std::vector<std::string>;

/// How many tasks each node ran.
using work_by_node = std::map<std::string, long>;

inline void add(work_by_node& total, const work_by_node& more) {
  for (const auto& [node, tasks] : more)
    total[node] += tasks;
}

/// To standard error, which leaves standard output to the answer.
inline void print(const work_by_node& work) {
  for (const auto& [node, tasks] : work)
    std::cerr << "node " << node << " ran " << tasks << " tasks\n";
}

template <class Number> Number number(const std::string& text, Number least, Number most) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [rest, problem] = std::from_chars(text.data(), end, value);
  if (problem != std::errc() || rest != end || !(value >= least && value <= most))
    throw std::invalid_argument("'" + text + "' is not a number from " + std::to_string(least) +
                                " to " + std::to_string(most));
  return value;
}

/// Runs `body`, and turns an exception into a line of text and a failing status.
inline int run(int argc, char** argv, void (*body)(const arguments&)) {
  try {
    body({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& problem) {
    std::cerr << "error: " << problem.what() << '\n';
    return 1;
  }
}

} // namespace example

#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace troupe {

/// The null-terminated list that `exec` and `posix_spawn` take. It points into `words`.
inline std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](auto& word) { return word.data(); });
  return pointers;
}

/// Each as NAME=VALUE.
template <class Map> std::vector<std::string> assignments_of(const Map& variables) {
  std::vector<std::string> all;
  all.reserve(variables.size());
  for (const auto& [name, value] : variables)
    all.emplace_back(name).append("=").append(value);
  return all;
}

} // namespace troupe

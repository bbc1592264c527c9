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

} // namespace troupe

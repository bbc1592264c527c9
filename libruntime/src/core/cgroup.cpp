#include "core/cgroup.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <fcntl.h>
#include <unistd.h>

#include "core/descriptor.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

/// Removes and returns what comes before the next `separator`.
std::string_view take_until(std::string_view& text, char separator) {
  const auto part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

} // namespace

std::string text_of(const fs::path& path) {
  const descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> piece{};
  for (ssize_t got = 0; file && (got = ::read(file.get(), piece.data(), piece.size())) > 0;)
    text.append(piece.data(), static_cast<std::size_t>(got));
  return text;
}

std::optional<std::uint64_t> figure_in(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    auto line = take_until(text, '\n');
    if (!key.empty() && take_until(line, ' ') != key)
      continue;
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
    std::uint64_t figure = 0;
    if (std::from_chars(line.data(), line.data() + line.size(), figure).ec == std::errc())
      return figure;
  }
  return std::nullopt;
}

std::optional<std::string> cgroup_in(std::string_view text, std::string_view controller) {
  while (!text.empty()) {
    auto line = take_until(text, '\n');
    take_until(line, ':');
    auto names = take_until(line, ':');
    do {
      if (take_until(names, ',') == controller && line.starts_with('/'))
        return std::string(line);
    } while (!names.empty());
  }
  return std::nullopt;
}

cgroups cgroups_of(const fs::path& root, std::string_view controller) {
  const auto groups = text_of(root / "proc/self/cgroup");
  const auto first_version = cgroup_in(groups, controller);
  cgroups found{!first_version, {root / "sys/fs/cgroup" / (first_version ? controller : "")}};
  for (const auto& part :
       fs::path(first_version.value_or(cgroup_in(groups, "").value_or("/"))).relative_path())
    found.folders.push_back(found.folders.back() / part);
  return found;
}

} // namespace troupe

#include "data/glob.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>
#include <span>

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/text.hpp"

namespace troupe::data {
namespace {

namespace fs = std::filesystem;
using pattern_parts = std::span<const fs::path>;

bool has_wildcards(const std::string& text) {
  return text.find_first_of("*?[\\") != std::string::npos;
}

std::vector<fs::path> entries_like(const fs::path& folder, const char* pattern) {
  std::vector<fs::path> all;
  std::error_code problem;
  for (fs::directory_iterator next(folder, problem); next != fs::directory_iterator();
       next.increment(problem))
    if (::fnmatch(pattern, next->path().filename().c_str(), FNM_PERIOD) == 0)
      all.push_back(next->path());
  errno = problem.value();
  if (problem)
    refuse_file(folder);
  std::sort(all.begin(), all.end());
  return all;
}

class file_search {
public:
  std::set<std::string> found;

  /// Adds what the rest of the pattern matches from `path` on.
  void match(const fs::path& path, pattern_parts rest) {
    struct stat about {};
    if (::stat(path.c_str(), &about) != 0) {
      // A link that leads nowhere counts, so that reading it says so.
      if (errno != ENOENT && errno != ENOTDIR)
        refuse_file(path);
      if (rest.empty() && ::lstat(path.c_str(), &about) == 0)
        add(path);
    } else if (!S_ISDIR(about.st_mode)) {
      if (rest.empty())
        add(path);
    } else if (rest.empty() || rest.front() == "**") {
      // A link may lead to a folder that has been met, or that this one is in.
      if (walked_.emplace(about.st_dev, about.st_ino, rest.size()).second)
        walk(path, rest);
    } else if (has_wildcards(rest.front())) {
      for (const auto& each : entries_like(path, rest.front().c_str()))
        match(each, rest.subspan(1));
    } else {
      match(path / rest.front(), rest.subspan(1));
    }
  }

private:
  /// Links may lead to one folder in several ways.
  void add(const fs::path& file) {
    struct stat folder {};
    ::stat(file.parent_path().c_str(), &folder);
    if (added_.emplace(folder.st_dev, folder.st_ino, file.filename()).second)
      found.insert(file);
  }

  void walk(const fs::path& folder, pattern_parts rest) {
    if (!rest.empty())
      match(folder, rest.subspan(1));
    for (const auto& each : entries_like(folder, "*"))
      match(each, rest);
  }

  std::set<std::tuple<dev_t, ino_t, std::size_t>> walked_;
  std::set<std::tuple<dev_t, ino_t, std::string>> added_;
};

} // namespace

void refuse_file(const std::string& path) {
  const int problem = errno;
  refuse(problem == ENOENT || problem == ENOTDIR ? code::not_found
         : problem == EACCES                     ? code::permission_denied
                                                 : code::unknown,
         "cannot read {}: {}", quoted_text(path), errno_text(problem));
}

std::vector<std::string> matches_of(const file_pattern& pattern) {
  const auto whole = pattern.folder + pattern.text;
  file_search search;
  // A file that has the very name is meant, whatever signs are in it.
  if (::access(whole.c_str(), F_OK) == 0) {
    search.match(whole, {});
  } else if (has_wildcards(pattern.text)) {
    const auto relative = fs::path(pattern.text).relative_path();
    search.match(pattern.folder.empty() ? "/" : pattern.folder,
                 std::vector<fs::path>(relative.begin(), relative.end()));
  } else {
    refuse_file(whole);
  }
  if (search.found.empty())
    refuse(code::not_found, "no file matches {}", quoted_text(whole));
  return {search.found.begin(), search.found.end()};
}

} // namespace troupe::data

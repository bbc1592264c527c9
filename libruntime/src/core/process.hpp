#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace troupe {

/// Environment variables, by name.
using variable_map = std::map<std::string, std::string>;

variable_map own_environment();

struct process_plan {
  /// Without a slash, it is looked for in PATH.
  std::filesystem::path executable;
  /// From the program's name on.
  std::vector<std::string> words;
  /// Our descriptors, each with the number that it gets, in rising order of those. The child has no
  /// others, but for standard output and error, and /dev/null as its input.
  std::vector<std::pair<int, int>> inherited{};
  variable_map variables = own_environment();
  /// Whether the child gets a process group or a session of its own.
  enum class apart { nothing, group, session } has = apart::group;
  /// Where it starts. Empty for where this process is.
  std::filesystem::path folder{};
};

/// Starts a child with no signal blocked or ignored, and gives its pid. Throws `error`, whose text
/// starts with `trouble`.
int start_process(process_plan plan, const std::string& trouble);

/// Raises the limit on descriptors if `recent` is near it. Each child costs a few, and the usual
/// soft limit is only 1,024.
void make_room_for_descriptors(int recent);

/// Waits for a child's end, and gives its status as `waitpid` does.
int await_process(int pid);

/// Such as "exited with status 1" or "was killed by SIGKILL".
std::string describe_exit(int status);

} // namespace troupe

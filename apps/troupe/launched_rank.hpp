/// What `troupe launch` runs as each rank: a parent for the user's program.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <troupe/gang.hpp>

namespace troupe::cli {

struct launch_plan {
  std::vector<std::string> words;
  /// The launcher's own, which go over the node's.
  std::map<std::string, std::string> variables;
  std::string folder;
  /// Names this start of the ranks, as a coordination group and in events.
  std::string group;
  int generation = 0;
  /// Under which the launcher offers its standard input to rank 0. Empty if it has none.
  std::string input{};
};

/// How a rank's program ended.
struct rank_exit {
  int rank = 0;
  /// As a shell gives it.
  int status = 0;
  /// Such as "on node b exited with status 3".
  std::string how{};
};

/// The launcher logs the number of each signal under this key. A rank logs under its `group` the
/// gang's size when it starts, under `exits_key` an encoded `rank_exit` when it fails, and under
/// `successes_key` its number when it exits with 0.
constexpr const char* signals_key = "signals";
inline std::string exits_key(const launch_plan& plan) { return plan.group + "/exits"; }
inline std::string successes_key(const std::string& group) { return group + "/successes"; }
bool asks_to_end(int signal);
const std::vector<int>& forwarded_signals();

/// Throws if the program fails, unless the launcher has asked it to end.
rank_exit run_rank(gang& ranks, const launch_plan& plan);

} // namespace troupe::cli

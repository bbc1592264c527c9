/// The plain values of <troupe/gang.hpp>.
#pragma once

#include <string>
#include <vector>

#include <troupe/errors.hpp>
#include <troupe/options.hpp>

namespace troupe {

/// How a gang runs. From `nodes` to `timeout`, these are as in `allocation_options`.
struct gang_options {
  /// Zero for one in each free slot.
  int ranks = 0;
  int nodes = 0;
  troupe::map_by map_by = troupe::map_by::slot;
  bool oversubscribe = false;
  /// What each rank has.
  int cpus = 1;
  int gpus = 0;
  resource_map resources{};
  std::vector<host> hosts{};
  bool wait = false;
  duration timeout{};

  /// Restarts in a row, with no `save` between them.
  int max_restarts = 3;
  /// Whether a thrown exception calls for a restart, as a crash does.
  bool retry_exceptions = false;
  /// How long the others have to end by themselves, when a rank has failed. They are then
  /// cancelled.
  duration grace = std::chrono::seconds(1);
  /// Shown in errors and logs, in place of the function's name.
  std::string name{};
  detail::options_guard<gang_options> guard{};
};

struct peer {
  int rank = 0;
  std::string node{};
  /// Where other nodes reach that one. Empty for the embedded node.
  std::string host{};
};

/// A rank has crashed, thrown, or been lost with its node. It is the first to have done so.
class rank_failed : public error {
public:
  rank_failed(int rank, const std::string& message) : error(message), rank_(rank) {}

  int rank() const { return rank_; }

private:
  int rank_;
};

} // namespace troupe

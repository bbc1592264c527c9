#pragma once

#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <troupe/coordination.hpp>

#include "config/choice.hpp"

namespace troupe::cli {

/// Names a coordination group for each start of a launch, which its ranks make if they want it. The
/// latest is kept from expiring, and its ranks that exit with 0 are shut down in it, so that no
/// barrier waits for them. All are removed at the end. It needs the launch's runtime.
class launch_groups {
public:
  explicit launch_groups(const config::choice& where);
  ~launch_groups();

  std::string next();

private:
  void attend_latest(const std::stop_token& stop);

  coordination::client_options service_;
  std::string id_;
  std::mutex mutex_;
  std::vector<std::string> names_;
  std::jthread keeper_;
};

} // namespace troupe::cli

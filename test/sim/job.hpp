#pragma once

#include "sim/cluster.hpp"
#include "sim/referee.hpp"

namespace sim {

/// One program, through all the runs of its driver.
struct job {
  driver::settings settings;
  action main;
  hindsight earlier;
  driver* process = nullptr;
  /// Null for a program that checks itself.
  referee* judge = nullptr;
  std::string awaiting;
  bool done = false;

  bool can_resume() const { return settings.record != nullptr; }
  void launch(cluster& all, host& machine);
  /// Kills its driver, and resumes after that long. False if it is too late for that.
  bool interrupt(cluster& all, span away);

private:
  void resume(cluster& all);
};

} // namespace sim

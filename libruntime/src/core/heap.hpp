#pragma once

namespace troupe {

/// Gives the system the memory that `malloc` keeps for later. It acts on the whole process, so it
/// is for Troupe's own programs, and not for a user's.
class heap_keeper {
public:
  heap_keeper();

  /// Call now and then, while idle. It acts once the process has taken more pages and has stopped
  /// doing so, and holds up other threads' allocations meanwhile.
  void tidy();

private:
  /// The process's count of page faults, as of the last call and the last trim.
  long faults_seen_ = 0;
  long faults_trimmed_ = 0;
};

} // namespace troupe

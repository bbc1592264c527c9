#pragma once

namespace troupe {

/// Tells a forked child from the process that it is a copy of, without a system call.
class fork_guard {
public:
  fork_guard();
  bool in_child() const { return forks_ != made_after_; }
  /// A number that differs in a child from what it was before the fork.
  static const int& count() { return forks_; }

private:
  /// The forks since the original process. It changes only in a new child, which has one thread.
  static inline int forks_ = 0;
  int made_after_ = forks_;
};

} // namespace troupe

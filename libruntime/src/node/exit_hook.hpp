#pragma once

#include <functional>
#include <string>

namespace troupe::node {

/// An uncaught exception, or `exit`, ends a program without the destructors of `main`. While this
/// lives, `say` is called first, with the exception's text or with none. It runs on a thread of its
/// own, and the program waits only a few seconds for it. One exists at a time.
class exit_hook {
public:
  explicit exit_hook(std::function<void(const std::string& problem)> say);
  exit_hook(const exit_hook&) = delete;
  exit_hook& operator=(const exit_hook&) = delete;
  ~exit_hook();
};

} // namespace troupe::node

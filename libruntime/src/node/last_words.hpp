#pragma once

#include <functional>
#include <string>

namespace troupe::node {

/// An uncaught exception, or `exit`, ends a program without the destructors of `main`. While this
/// lives, `say` is called first, with the exception's text or with none. It runs on a thread of its
/// own, and the program waits only a few seconds for it. One exists at a time.
class last_words {
public:
  explicit last_words(std::function<void(const std::string& problem)> say);
  last_words(const last_words&) = delete;
  last_words& operator=(const last_words&) = delete;
  ~last_words();
};

} // namespace troupe::node

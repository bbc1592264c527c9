#include "observe/printer.hpp"

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>

#include <unistd.h>

namespace troupe::observe {

void printer::print(int stream, std::string text, std::function<void(bool)> printed) {
  ++accepted_;
  thread_.run([this, stream, text = std::move(text), printed = std::move(printed)] {
    // Through stdio, so that it takes its place among the driver's own buffered output.
    std::FILE* file = stream == 1 ? stdout : stderr;
    const bool written =
        std::fwrite(text.data(), 1, text.size(), file) == text.size() && std::fflush(file) == 0;
    const int problem = written ? 0 : errno;
    if (!written && file == stdout)
      output_problem_ = problem;
    // This thread has its signals blocked.
    if (problem == EPIPE)
      ::kill(::getpid(), SIGPIPE);
    printed(problem == EPIPE);
    const std::lock_guard lock(mutex_);
    ++printed_;
    progress_.notify_all();
  });
}

void printer::catch_up() {
  const std::uint64_t goal = accepted_;
  if (printed_ >= goal || printed_ == stalled_at_)
    return;
  std::unique_lock lock(mutex_);
  if (!progress_.wait_for(lock, std::chrono::seconds(1), [&] { return printed_ >= goal; }))
    stalled_at_ = printed_.load();
}

void printer::finish() {
  {
    std::unique_lock lock(mutex_);
    progress_.wait(lock, [&] { return printed_ == accepted_; });
  }
  thread_.stop();
}

} // namespace troupe::observe

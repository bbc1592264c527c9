#include "observe/printer.hpp"

#include <cerrno>
#include <chrono>
#include <cstdio>

namespace troupe::observe {

void printer::print(int stream, std::string text, std::function<void()> printed) {
  ++accepted_;
  thread_.run([this, stream, text = std::move(text), printed = std::move(printed)] {
    // Through stdio, so that it takes its place among the driver's own buffered output.
    std::FILE* file = stream == 1 ? stdout : stderr;
    if ((std::fwrite(text.data(), 1, text.size(), file) < text.size() || std::fflush(file) != 0) &&
        file == stdout)
      output_problem_ = errno;
    printed();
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

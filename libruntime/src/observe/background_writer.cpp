#include "observe/background_writer.hpp"

namespace troupe::observe {

void background_writer::run(std::function<void()> write) {
  ++accepted_;
  thread_.run([this, write = std::move(write)] {
    write();
    const std::lock_guard lock(mutex_);
    ++written_;
    progress_.notify_all();
  });
}

void background_writer::catch_up(std::chrono::milliseconds patience) {
  const std::uint64_t goal = accepted_;
  if (written_ >= goal || written_ == stalled_at_)
    return;
  std::unique_lock lock(mutex_);
  if (!progress_.wait_for(lock, patience, [&] { return written_ >= goal; }))
    stalled_at_ = written_.load();
}

void background_writer::finish() {
  {
    std::unique_lock lock(mutex_);
    progress_.wait(lock, [&] { return written_ == accepted_; });
  }
  thread_.stop();
}

} // namespace troupe::observe

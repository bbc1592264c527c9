#include "node/exit_hook.hpp"

#include <atomic>
#include <future>
#include <thread>

#include <unistd.h>

#include "observe/log.hpp"

namespace troupe::node {
namespace {

struct speaker {
  std::mutex mutex;
  std::function<void(const std::string&)> say;
  /// The process that set the hook, or zero. A forked child has none of the job's threads.
  std::atomic<pid_t> owner = 0;
  std::terminate_handler next = nullptr;
};

/// Never destroyed, as it is used while the process exits.
speaker& the_speaker() {
  static auto* const only = new speaker;
  return *only;
}

void speak(const std::string& problem) try {
  if (the_speaker().owner.exchange(0) != ::getpid())
    return;
  std::packaged_task<void()> speech([problem] {
    const std::lock_guard lock(the_speaker().mutex);
    if (the_speaker().say)
      the_speaker().say(problem);
  });
  const auto done = speech.get_future();
  std::thread speaking(std::move(speech));
  if (done.wait_for(std::chrono::seconds(4)) == std::future_status::ready)
    speaking.join();
  else
    speaking.detach();
} catch (const std::exception&) {
  return; // With no thread or memory left, the program ends in silence.
}

std::string uncaught() try {
  if (const auto thrown = std::current_exception())
    std::rethrow_exception(thrown);
  return "std::terminate was called";
} catch (const std::exception& problem) {
  return std::string("uncaught exception: ") + problem.what();
} catch (...) {
  return "uncaught exception";
}

void on_terminate() {
  speak(uncaught());
  observe::await_log();
  the_speaker().next();
}

} // namespace

exit_hook::exit_hook(std::function<void(const std::string&)> say) {
  // The handlers stay, as the program may since have chained its own to them.
  static std::once_flag installed;
  std::call_once(installed, [] {
    the_speaker().next = std::set_terminate(on_terminate);
    std::atexit([] { speak(""); });
  });
  const std::lock_guard lock(the_speaker().mutex);
  the_speaker().say = std::move(say);
  the_speaker().owner = ::getpid();
}

exit_hook::~exit_hook() {
  the_speaker().owner = 0;
  const std::lock_guard lock(the_speaker().mutex);
  the_speaker().say = nullptr;
}

} // namespace troupe::node

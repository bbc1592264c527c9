#include "worker/crash_handler.hpp"

#include <array>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string_view>

#include <unistd.h>

#include TROUPE_BACKTRACE_HEADER

#include "worker/context.hpp"

namespace troupe::worker {
namespace {

constexpr std::size_t signal_stack_bytes = std::size_t{256} << 10U;
constexpr int most_frames = 64;

protocol::blame_page* shared_page = nullptr;
std::atomic<pid_t> worker_pid = 0;

/// Writes frames into the page. It runs in a signal handler, so it takes no lock and no heap.
class stack_writer {
public:
  void write() {
    const auto ignore = [](void*, const char*, int) {};
    state_ = ::backtrace_create_state(nullptr, 0, ignore, nullptr);
    if (state_ != nullptr)
      ::backtrace_full(state_, 0, frame, ignore, this);
  }

private:
  static int frame(void* writer, std::uintptr_t address, const char* file, int line,
                   const char* function) {
    auto& self = *static_cast<stack_writer*>(writer);
    if (function == nullptr)
      ::backtrace_syminfo(
          self.state_, address,
          [](void* found, std::uintptr_t, const char* symbol, std::uintptr_t, std::uintptr_t) {
            *static_cast<const char**>(found) = symbol;
          },
          [](void*, const char*, int) {}, static_cast<void*>(&function));
    if (function == nullptr)
      return 0;
    self.append(function);
    self.append("\t");
    if (file != nullptr) {
      std::array<char, 16> digits{':'};
      const char* end = std::to_chars(digits.data() + 1, digits.data() + digits.size(), line).ptr;
      self.append(file);
      self.append({digits.data(), end});
    }
    self.append("\n");
    return ++self.frames_ < most_frames ? 0 : 1;
  }

  void append(std::string_view text) {
    auto& stack = shared_page->stack;
    size_ += text.copy(stack.data() + size_, stack.size() - 1 - size_);
  }

  backtrace_state* state_ = nullptr;
  std::size_t size_ = 0;
  int frames_ = 0;
};

/// Returns only on the first thread to come, and in children that tasks have forked.
void note_culprit(int signal) {
  if (::getpid() != worker_pid)
    return;
  if (shared_page->claimed.exchange(true))
    for (;;)
      ::pause();
  shared_page->signal = signal;
  if (current_context != nullptr)
    shared_page->culprit = current_context->children.parent();
  // The stack is a courtesy, which must not keep a wrecked process alive.
  std::signal(SIGALRM, SIG_DFL);
  ::alarm(5);
  stack_writer().write();
}

void crashed(int signal) {
  note_culprit(signal);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void exiting(int status, void*) {
  if (::getpid() != worker_pid)
    return;
  note_culprit(0);
  std::fflush(nullptr);
  // Static destructors would destroy what the other threads are still using.
  ::_exit(status);
}

void handle_if_unclaimed(int signal, void (*handler)(int)) {
  struct sigaction action {};
  if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL)
    return;
  action.sa_handler = handler;
  action.sa_flags = SA_ONSTACK | SA_RESTART;
  // A second fault, with these blocked, ends the process at once.
  sigfillset(&action.sa_mask);
  sigdelset(&action.sa_mask, SIGALRM);
  ::sigaction(signal, &action, nullptr);
}

} // namespace

void install_crash_handler(protocol::blame_page& page) {
  shared_page = &page;
  worker_pid = ::getpid();
  for (const int fatal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS})
    handle_if_unclaimed(fatal, crashed);
  // Printing after the node has died must not end the worker before it has ended its group.
  handle_if_unclaimed(SIGPIPE, [](int) {});
  ::on_exit(exiting, nullptr);
}

void prepare_thread_for_crashes() {
  struct second_stack {
    // Not cleared, so that it costs no memory until it is used.
    std::unique_ptr<std::array<char, signal_stack_bytes>> bytes{
        new std::array<char, signal_stack_bytes>};

    second_stack() { set(0); }
    ~second_stack() { set(SS_DISABLE); }

    void set(int flags) const {
      const stack_t setting{bytes->data(), flags, signal_stack_bytes};
      ::sigaltstack(&setting, nullptr);
    }
  };
  static thread_local const second_stack only;
}

void allow_exit() { worker_pid = 0; }

void end_process_group() {
  ::kill(-::getpid(), SIGKILL);
  ::_exit(1);
}

} // namespace troupe::worker

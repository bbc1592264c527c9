#include "worker/worker_main.hpp"

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "core/libraries.hpp"
#include "core/machine.hpp"
#include "core/memory.hpp"
#include "core/shortage.hpp"
#include "worker/crash_handler.hpp"
#include "worker/directory.hpp"
#include "worker/runner.hpp"
#include "worker/start_steps.hpp"
#include "worker/synced_streams.hpp"

namespace troupe::worker {
namespace {

using namespace protocol;

descriptor inherit(int number) {
  if (::fcntl(number, F_SETFD, FD_CLOEXEC) != 0)
    throw_errno("a descriptor from its node is missing");
  return descriptor(number);
}

[[noreturn]] void fail_to_start(const std::exception& problem) {
  std::fprintf(stderr, "troupe: a worker cannot start: %s\n", problem.what());
  ::_exit(1);
}

/// Nothing watches a worker's link during its static initialisers, which may never end.
[[gnu::constructor(101)]] void end_with_node() {
  if (std::getenv(worker_variable) != nullptr)
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/// The loader has read these, and what a task starts is to have the job's.
void restore_variables(const worker_setup& setup) {
  for (const auto& [name, value] : setup.loader_variables)
    value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
}

/// As a process does whose `main` returns, once no code of the user's is running.
[[noreturn]] void exit_in_order(runner& self) {
  const auto give = [](std::chrono::seconds time) {
    std::signal(SIGALRM, SIG_DFL);
    ::alarm(static_cast<unsigned>(time.count()));
  };
  // Its node enforces these time limits too, but may have died.
  give(limits::worker_exit);
  if (self.halt([] {})) {
    std::fflush(nullptr);
    give(limits::grace_after_cancel);
  }
  self.await_threads();
  give(limits::worker_exit);
  self.drop_coroutines();
  allow_exit();
  std::exit(0);
}

[[noreturn]] void serve(const worker_setup& setup) {
  // Its node then starts another, with the very libraries that the driver has.
  if (setup.fingerprint != 0 && setup.fingerprint != fingerprint_of_libraries())
    ::_exit(1);
  restore_variables(setup);
  const auto blame_file = inherit(blame_descriptor);
  const mapping shared(blame_file.get(), 0, sizeof(blame_page), true);
  auto& page = *reinterpret_cast<blame_page*>(shared.data());
  auto connection = inherit(link_descriptor);
  auto store = std::make_shared<store::backing>(
      inherit(memory_descriptor), setup.has_spill_file ? inherit(spill_descriptor) : descriptor(),
      setup.spill_note);

  runner self(setup, std::move(store), page);
  std::atomic_flag dismissed;
  client::make_current(self.own_client());
  install_crash_handler(page);
  self.connect(
      std::move(connection), [&] { return ::getppid() == setup.node_pid; },
      [&] {
        if (!page.dismissed)
          end_process_group();
        dismissed.test_and_set();
        dismissed.notify_one();
      });
  try {
    require_threads(1);
    call_watch start(habit_of_process(), "is no call");
    const watching on(&start);
    take_start_steps(*self.own_client());
  } catch (const error& problem) {
    fail_to_start(problem);
  }
  note_job_directory(!setup.isolated);
  self.take_work();
  dismissed.wait(false);
  exit_in_order(self);
}

} // namespace

void serve_if_worker(const char* program) {
  const auto setup = environment(worker_variable);
  if (!setup)
    return;
  // A program that a task runs is not a worker.
  ::unsetenv(worker_variable);
  ::prctl(PR_SET_PDEATHSIG, 0);
  keep_streams_in_sync();
  is_worker_process = true;
  allow_watching();
  ::prctl(PR_SET_NAME, program);
  volunteer_for_memory_kills();
  std::fflush(stdout);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    serve(setup_from(*setup));
  } catch (const std::exception& problem) {
    fail_to_start(problem);
  }
}

} // namespace troupe::worker

#include "worker/worker_main.hpp"

#include <cstdio>
#include <cstdlib>

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "core/machine.hpp"
#include "core/memory.hpp"
#include "worker/crash_handler.hpp"
#include "worker/runner.hpp"

namespace troupe::worker {
namespace {

using namespace protocol;

descriptor inherit(int number) {
  if (::fcntl(number, F_SETFD, FD_CLOEXEC) != 0)
    throw_errno("a descriptor from its node is missing");
  return descriptor(number);
}

[[noreturn]] void serve(const worker_setup& setup) {
  const auto blame_file = inherit(blame_descriptor);
  const mapping shared(blame_file.get(), 0, sizeof(blame_page), true);
  auto& page = *reinterpret_cast<blame_page*>(shared.data());
  auto connection = inherit(link_descriptor);
  auto store = std::make_shared<store::backing>(
      inherit(memory_descriptor), setup.has_spill_file ? inherit(spill_descriptor) : descriptor(),
      setup.spill_note);

  runner self(setup, std::move(store), page);
  client::make_current(self.own_client());
  install_crash_handler(page);
  self.serve(
      std::move(connection), [&] { return ::getppid() == setup.node_pid; }, end_process_group);
  for (;;)
    ::pause();
}

} // namespace

void serve_if_worker(const char* program) {
  const auto setup = environment(worker_variable);
  if (!setup)
    return;
  // A program that a task runs is not a worker.
  ::unsetenv(worker_variable);
  ::prctl(PR_SET_NAME, program);
  volunteer_for_memory_kills();
  std::fflush(stdout);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    serve(setup_from(*setup));
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "troupe: a worker cannot start: %s\n", problem.what());
    ::_exit(1);
  }
}

} // namespace troupe::worker

#include "worker/worker_main.hpp"

#include <cstdio>
#include <cstdlib>

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "core/machine.hpp"
#include "core/memory.hpp"
#include "worker/crash_handler.hpp"
#include "worker/worker_actor.hpp"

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

  net::network net;
  link_id node{};
  std::shared_ptr<client> self;
  const auto flush = [&] { flush_client(net, node, *self); };
  self = std::make_shared<client>(
      client::settings{.node = setup.node,
                       .gpus = setup.gpus,
                       .store = std::move(store),
                       .post_flush = [&] { net.post(flush); },
                       .printer = nullptr,
                       .dispatcher = setup.dispatcher,
                       .flush_here = [&] { net.post_and_serve(flush); },
                       .poll = [&](const auto& done) { net.serve_until(done); }});
  client::make_current(self);
  executor tasks(self, page,
                 [&](thread_pool& threads) { return make_actor_spawner(net, threads); });
  install_crash_handler(page);
  page.started = 1;

  // The service must be there before the first batch is, and it needs the link's id.
  node = net.reserve_link();
  start_worker_actor(net, node, self,
                     worker_role{tasks, [&] { return ::getppid() == setup.node_pid; },
                                 end_process_group,
                                 [&] {
                                   page.excused = 1;
                                   end_process_group();
                                 }});
  net.adopt_local<to_client>(node, std::move(connection));
  self->about().post_flush(); // Tells the node that the process has started.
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

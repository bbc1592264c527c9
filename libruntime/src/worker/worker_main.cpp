#include "worker/worker_main.hpp"

#include <charconv>
#include <cstdio>
#include <cstdlib>

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "core/machine.hpp"
#include "worker/crash_handler.hpp"
#include "worker/worker_actor.hpp"

namespace troupe::worker {
namespace {

using namespace protocol;

worker_setup read_setup(const std::string& digits) {
  std::string bytes(digits.size() / 2, '\0');
  for (std::size_t i = 0; i < bytes.size(); ++i)
    std::from_chars(&digits[2 * i], &digits[2 * i + 2], reinterpret_cast<unsigned char&>(bytes[i]),
                    16);
  if (codec::decode<std::uint32_t>(bytes) != version)
    throw error("its node is from another release of Troupe");
  return codec::decode<worker_setup>(bytes);
}

descriptor inherit(int number) {
  if (::fcntl(number, F_SETFD, FD_CLOEXEC) != 0)
    throw_errno("a descriptor from its node is missing");
  return descriptor(number);
}

[[noreturn]] void serve(const worker_setup& setup) {
  const auto blame_file = inherit(blame_descriptor);
  const mapping shared(blame_file.get(), 0, sizeof(blame_page), true);
  auto& page = *reinterpret_cast<blame_page*>(shared.data());
  auto connection = std::make_unique<net::stream>(inherit(link_descriptor));
  auto store = std::make_shared<store::backing>(
      inherit(memory_descriptor), setup.has_spill_file ? inherit(spill_descriptor) : descriptor(),
      setup.spill_note);

  net::network net;
  link_id node{};
  std::shared_ptr<client> self;
  self = std::make_shared<client>(
      client::settings{setup.node, setup.gpus, std::move(store),
                       [&] { net.post([&] { flush_client(net, node, *self); }); }, nullptr});
  client::make_current(self);
  executor tasks(self, net, page);
  install_crash_handler(page);
  page.started = true;

  // The service must be there before the first batch is, and it needs the link's id.
  node = net.reserve_link();
  start_worker_actor(net, node, self,
                     worker_role{tasks, [&] { return ::getppid() == setup.node_pid; },
                                 end_process_group,
                                 [&] {
                                   page.excused = true;
                                   end_process_group();
                                 }});
  net.adopt(node, std::move(connection), true);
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
  std::fflush(stdout);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    serve(read_setup(*setup));
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "troupe: a worker cannot start: %s\n", problem.what());
    ::_exit(1);
  }
}

} // namespace troupe::worker

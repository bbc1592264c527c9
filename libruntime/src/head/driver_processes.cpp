#include "head/driver_processes.hpp"

#include <array>
#include <csignal>

#include <sys/socket.h>
#include <unistd.h>

#include "core/program_folder.hpp"

namespace troupe::head {

using namespace protocol;

driver_processes::~driver_processes() {
  for (const auto& [run, each] : running_)
    kill(run);
  for (const auto& [run, each] : running_)
    await_process(each.pid);
}

void driver_processes::start(const driver_order& order, const std::filesystem::path& program) try {
  const std::string trouble = "could not be started";
  auto setup = common_;
  setup.actor = order.actor;
  setup.run = order.run;
  setup.preferred_node = order.node;
  setup.trial = order.trial;
  const auto file = anonymous_file("troupe-driver", 0);
  std::array<int, 2> ends{};
  if (!write_at(file.get(), codec::encode(setup), 0) ||
      ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_errno(trouble);
  descriptor ours(ends[0]);
  const descriptor theirs(ends[1]);
  make_room_for_descriptors(theirs.get());
  process_plan plan{
      {},
      {order.program, "(troupe driver)"},
      {{file.get(), driver_setup_descriptor}, {theirs.get(), driver_lifeline_descriptor}}};
  plan.variables[driver_variable] = "1";
  const auto libraries = aim_at(plan, files_in(program));
  const int pid = start_process(std::move(plan), trouble);
  running_[order.run] = {
      order.actor, pid, order.trial.has_value(),
      net_.watch_readable(std::move(ours), [this, run = order.run] { reap(run); })};
} catch (const error& problem) {
  net_.post(
      [this, order, how = std::string(problem.what())] { exited_(order.actor, order.run, {how}); });
}

void driver_processes::kill(std::uint64_t run) {
  if (const auto found = running_.find(run); found != running_.end())
    ::kill(-found->second.pid, SIGKILL);
}

void driver_processes::reap(std::uint64_t run) {
  kill(run);
  const auto ended = std::move(running_.extract(run).mapped());
  const auto status = await_process(ended.pid);
  std::string words(16 * limits::kib, '\0');
  const auto size = ::recv(ended.lifeline->source(), words.data(), words.size(), MSG_DONTWAIT);
  words.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  exited_(ended.actor, run, {describe_exit(status) + "; see the head's log", std::move(words)});
}

int driver_processes::pid_of(actor_id actor) const {
  for (const auto& [run, each] : running_)
    if (each.actor == actor && !each.is_trial)
      return each.pid;
  return 0;
}

} // namespace troupe::head

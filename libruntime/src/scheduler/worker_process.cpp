#include "scheduler/worker_process.hpp"

#include <csignal>
#include <sstream>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <troupe/errors.hpp>

#include "config/job_environment.hpp"
#include "core/process.hpp"
#include "protocol/worker_setup.hpp"

namespace troupe::scheduler {
namespace {

using namespace protocol;

constexpr const char* trouble = "cannot start a worker";

/// Ids count within the node's own devices.
std::string visible_devices(const std::vector<int>& gpus, const std::string& those_of_node) {
  std::vector<std::string> offered;
  std::istringstream list(those_of_node);
  for (std::string name; std::getline(list, name, ',');)
    offered.push_back(name);
  std::vector<std::string> names;
  names.reserve(gpus.size());
  for (const int id : gpus)
    names.push_back(offered.at(static_cast<std::size_t>(id)));
  return fmt::format("{}", fmt::join(names, ","));
}

worker_setup setup_for(const worker_process::plan& how, const store::backing& store) {
  auto setup = how.setup;
  setup.version = version;
  setup.node_pid = ::getpid();
  setup.has_spill_file = store.spill_file() >= 0;
  setup.spill_note = store.spill_note();
  setup.fingerprint = how.program.fingerprint;
  if (!how.program.libraries.empty())
    for (const char* name : {"LD_LIBRARY_PATH", "LD_PRELOAD"})
      setup.loader_variables[name] =
          how.variables.contains(name) ? std::optional(how.variables.at(name)) : std::nullopt;
  return setup;
}

variable_map environment_for(const worker_process::plan& how, const store::backing& store) {
  auto all = how.variables;
  all[worker_variable] = to_digits(setup_for(how, store));
  if (how.node_has_gpus) {
    auto& devices = all["CUDA_VISIBLE_DEVICES"];
    devices = visible_devices(how.setup.gpus, devices);
  }
  config::fit_threads(all, how.setup.threads);
  return all;
}

} // namespace

descriptor running_worker::make_link() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_errno(trouble);
  link = descriptor(ends[0]);
  return descriptor(ends[1]);
}

worker_process::worker_process(const plan& how, const store::backing& store)
    : blame_(anonymous_file("troupe-blame", sizeof(blame_page))) {
  make_room_for_descriptors(blame_.get());
  std::array<descriptor, 3> theirs;
  for (std::size_t i = 0; i < output.size(); ++i)
    std::tie(output.at(i), theirs.at(i)) = make_pipe(trouble);
  theirs[2] = make_link();
  std::vector<std::pair<int, int>> inherited{{theirs[0].get(), STDOUT_FILENO},
                                             {theirs[1].get(), STDERR_FILENO},
                                             {theirs[2].get(), link_descriptor},
                                             {blame_.get(), blame_descriptor},
                                             {store.memory_file(), memory_descriptor}};
  if (store.spill_file() >= 0)
    inherited.emplace_back(store.spill_file(), spill_descriptor);
  process_plan started{.executable = {},
                       .words = {how.job_name, "(troupe worker)"},
                       .inherited = inherited,
                       .variables = environment_for(how, store),
                       .folder = how.directory};
  const auto libraries = aim_at(started, how.program);
  pid_ = start_process(std::move(started), trouble);
}

worker_process::~worker_process() {
  if (reaped_)
    return;
  kill();
  await_process(pid_);
}

worker_process::condition worker_process::check() const {
  siginfo_t info{};
  // An error means that the program around an embedded node has reaped it.
  if (::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0)
    return condition::exited;
  return info.si_pid == 0              ? condition::running
         : info.si_code == CLD_STOPPED ? condition::stopped
                                       : condition::exited;
}

void worker_process::kill() const {
  // The group goes first; the second call is for a worker that has left it.
  ::kill(-pid_, SIGKILL);
  if (check() != condition::exited)
    ::kill(pid_, SIGKILL);
}

void worker_process::dismiss() const try {
  const mapping shared(blame_.get(), 0, offsetof(blame_page, stack), true);
  auto& page = *reinterpret_cast<blame_page*>(shared.data());
  page.dismissed = true;
  if (page.started == 0)
    kill();
} catch (const error&) {
  kill();
}

worker_exit worker_process::reap() {
  kill();
  reaped_ = true;
  int status = 0;
  const bool known = ::waitpid(pid_, &status, 0) == pid_;
  const mapping shared(blame_.get(), 0, sizeof(blame_page), false);
  return examine(*reinterpret_cast<const blame_page*>(shared.data()),
                 known ? std::optional(status) : std::nullopt);
}

} // namespace troupe::scheduler

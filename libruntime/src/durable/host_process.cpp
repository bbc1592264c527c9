#include "durable/host_process.hpp"

#include <array>
#include <csignal>

#include <sys/socket.h>

#include "core/program_folder.hpp"

namespace troupe::durable {

using namespace protocol;

host_process::host_process(const host_setup& setup, const std::string& name,
                           const std::filesystem::path& program, descriptor& lifeline) {
  const std::string trouble = "could not be started";
  const auto file = anonymous_file("troupe-host", 0);
  std::array<int, 2> ends{};
  if (!write_at(file.get(), codec::encode(setup), 0) ||
      ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_errno(trouble);
  lifeline = descriptor(ends[0]);
  const descriptor theirs(ends[1]);
  make_room_for_descriptors(theirs.get());
  process_plan plan{
      {},
      {name, "(troupe host)"},
      {{file.get(), host_setup_descriptor}, {theirs.get(), host_lifeline_descriptor}}};
  plan.variables[host_variable] = "1";
  const auto libraries = aim_at(plan, files_in(program));
  pid_ = start_process(std::move(plan), trouble);
}

host_process::~host_process() {
  if (pid_ != 0)
    reap(-1);
}

void host_process::kill() const { ::kill(-pid_, SIGKILL); }

host_exit host_process::reap(int lifeline) {
  kill();
  const auto status = await_process(std::exchange(pid_, 0));
  std::string words(16 * limits::kib, '\0');
  const auto size = ::recv(lifeline, words.data(), words.size(), MSG_DONTWAIT);
  words.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  return {describe_exit(status) + "; see its node's log", std::move(words)};
}

} // namespace troupe::durable

#include "node/submitted_driver.hpp"

#include <csignal>
#include <sstream>

#include <sys/prctl.h>
#include <unistd.h>

#include "core/machine.hpp"

namespace troupe::node {
namespace {

std::int64_t attempt = 0;

} // namespace

void note_if_submitted() {
  const auto mark = environment(submitted_variable);
  if (!mark)
    return;
  ::unsetenv(submitted_variable);
  pid_t node = 0;
  std::istringstream(*mark) >> attempt >> node;
  ::prctl(PR_SET_NAME, program_invocation_short_name);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != node)
    ::_exit(1);
}

std::int64_t submitted_attempt() { return attempt; }

} // namespace troupe::node

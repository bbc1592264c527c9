#pragma once

#include <array>
#include <csignal>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/descriptor.hpp"

namespace test {

/// Runs `body` in a forked child, and gives the message with which that has stopped, or nothing.
template <class Body> std::string broken_by(Body body) {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0)
    throw std::runtime_error("cannot make a pipe");
  const troupe::descriptor said(ends[0]);
  const pid_t child = ::fork();
  if (child == 0) {
    const rlimit no_core{};
    ::setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGABRT, SIG_DFL);
    ::dup2(ends[1], STDERR_FILENO);
    body();
    ::_exit(0);
  }
  ::close(ends[1]);
  auto text = troupe::read_all(said.get(), SIZE_MAX, "cannot read the child's errors");
  int status = 0;
  ::waitpid(child, &status, 0);
  return status != 0 ? text : "";
}

} // namespace test

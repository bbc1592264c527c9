#include "node/exit_discard.hpp"

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <utility>
#include <vector>

#include <unistd.h>

namespace troupe::node {
namespace {

struct exit_plan {
  pid_t process = ::getpid();
  int unfinished = 0;
  std::vector<std::function<void()>> discards;
};

/// A global runtime ends while the program exits, so this is never destroyed.
exit_plan& plan_for_exit() {
  static auto* const only = new exit_plan;
  return *only;
}

void carry_out_discards() {
  auto& plan = plan_for_exit();
  if (plan.unfinished > 0 || plan.process != ::getpid())
    return;
  flush_standard_output();
  for (const auto& each : std::exchange(plan.discards, {}))
    each();
}

} // namespace

void note_unfinished_runtime() { ++plan_for_exit().unfinished; }

void discard_at_exit(std::function<void()> discard) {
  auto& plan = plan_for_exit();
  --plan.unfinished;
  plan.discards.push_back(std::move(discard));
  std::atexit(carry_out_discards);
}

void flush_standard_output() {
  std::cout.flush();
  std::fflush(stdout);
}

} // namespace troupe::node

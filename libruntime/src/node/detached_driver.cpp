#include "node/detached_driver.hpp"

#include <thread>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/machine.hpp"
#include "node/description.hpp"
#include "node/driver.hpp"
#include "protocol/driver_setup.hpp"
#include "protocol/portable.hpp"
#include "worker/checkpoint.hpp"

namespace troupe::node {
namespace {

using namespace protocol;

driver_setup setup_in(const std::string& bytes) {
  if (const auto theirs = codec::decode<std::uint32_t>(bytes); theirs != version)
    throw error(fmt::format("the program has Troupe {} (protocol {}), and the head protocol {}; "
                            "rebuild it, and run `troupe upgrade`",
                            net::release(), version, theirs));
  return codec::decode<driver_setup>(bytes);
}

/// The head kills this process once it has read them.
[[noreturn]] void say_last_words(const std::string& words) {
  ::send(driver_lifeline_descriptor, words.data(), words.size(), MSG_NOSIGNAL);
  ::_exit(1);
}

/// Neither the state's `after_restore` nor its destructor runs, as the actor may be serving.
[[noreturn]] void run_trial(const driver_setup& setup) {
  const auto& [origin, checkpoint] = *setup.trial;
  const auto constructor = constructor_for(origin, checkpoint);
  if (constructor == no_function)
    throw error(fmt::format("actor {} {}", origin.constructor.code.shown,
                            why_no_constructor(origin, checkpoint)));
  std::set<std::string> changes;
  if (checkpoint) {
    // The handles in the state need a job to belong to.
    driver::settings chosen;
    chosen.store_bytes = limits::mib;
    chosen.spill_directory = setup.spill_directory;
    chosen.in_process = true;
    const driver alone(chosen);
    try {
      worker::read_checkpoint(constructor, checkpoint->bytes, &changes);
    } catch (const std::exception& problem) {
      say_last_words(std::string("the new program cannot load its state: ") + problem.what());
    }
    say_last_words(fmt::format("{}{}", trial_passed, fmt::join(changes, "\n")));
  }
  say_last_words(std::string(trial_passed));
}

driver::settings settings_from(const driver_setup& setup) {
  config::cluster cluster{
      .secret = setup.secret,
      .node_timeout = std::chrono::seconds(setup.node_timeout_s),
      .nodes = {{.address = config::parse_address(setup.head_address).value()}}};
  for (const auto& each : setup.configured)
    cluster.nodes.push_back(config_of(each));
  return {.cluster = std::move(cluster),
          .own = {},
          .store_bytes = default_store_bytes(),
          .spill_directory = setup.spill_directory,
          .history = {.bytes = limits::detached_history_bytes},
          .detached = driver_ready{setup.actor, setup.run},
          .preferred_node = setup.preferred_node,
          .head_lost = [] { ::_exit(1); }};
}

} // namespace

void serve_if_detached_driver() {
  if (!environment(driver_variable))
    return;
  ::unsetenv(driver_variable);
  ::prctl(PR_SET_NAME, program_invocation_short_name);
  // All that matters is with the head, so there is nothing to put in order at the end.
  std::thread([] {
    for (char unused = 0; ::read(driver_lifeline_descriptor, &unused, 1) < 0 && errno == EINTR;) {
    }
    ::_exit(0);
  }).detach();
  try {
    const auto setup = setup_in(
        read_all(descriptor(driver_setup_descriptor).get(), SIZE_MAX, "cannot read its setup"));
    if (setup.trial)
      run_trial(setup);
    const driver running(settings_from(setup));
    for (;;)
      ::pause();
  } catch (const std::exception& problem) {
    say_last_words(problem.what());
  }
}

} // namespace troupe::node

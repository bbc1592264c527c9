#include "node/detached_driver.hpp"

#include <cstdio>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "core/machine.hpp"
#include "node/description.hpp"
#include "node/driver.hpp"
#include "protocol/driver_setup.hpp"

namespace troupe::node {
namespace {

using namespace protocol;

driver::settings settings_from(const std::string& bytes) {
  if (const auto theirs = codec::decode<std::uint32_t>(bytes); theirs != version)
    throw error(fmt::format("the program has Troupe {} (protocol {}), and the head protocol {}; "
                            "rebuild it, and run `troupe upgrade`",
                            net::release(), version, theirs));
  const auto setup = codec::decode<driver_setup>(bytes);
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
    const driver running(settings_from(
        read_all(descriptor(driver_setup_descriptor).get(), SIZE_MAX, "cannot read its setup")));
    for (;;)
      ::pause();
  } catch (const std::exception& problem) {
    ::dprintf(driver_lifeline_descriptor, "%s", problem.what());
    ::_exit(1);
  }
}

} // namespace troupe::node

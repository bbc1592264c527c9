#include "node/host_main.hpp"

#include <thread>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/machine.hpp"
#include "node/description.hpp"
#include "node/driver.hpp"
#include "protocol/host_setup.hpp"
#include "protocol/portable.hpp"
#include "worker/checkpoint.hpp"

namespace troupe::node {
namespace {

using namespace protocol;

host_setup setup_in(const std::string& bytes) {
  if (const auto theirs = codec::decode<std::uint32_t>(bytes); theirs != version)
    throw error(fmt::format("the program has Troupe {} (protocol {}), and the head protocol {}; "
                            "rebuild it, and run `troupe upgrade`",
                            net::release(), version, theirs));
  return codec::decode<host_setup>(bytes);
}

/// Its node kills this process once it has read them.
[[noreturn]] void say_last_words(const std::string& words) {
  ::send(host_lifeline_descriptor, words.data(), words.size(), MSG_NOSIGNAL);
  ::_exit(1);
}

void require_unfinished(const program_trial& trial, function_id constructor) {
  for (const auto& each : trial.unfinished)
    if ((each.kind == task_kind::function ? task_for(each.code, each.arguments.front())
                                          : method_for(each, constructor)) == no_function)
      say_last_words(
          fmt::format("it has an unfinished call of {}, which the new program lacks or has "
                      "with other types; keep that, and name it in troupe::expose",
                      each.code.shown));
}

/// Neither a state's `after_restore` nor its destructor runs, as the actor may be serving.
[[noreturn]] void run_trial(const host_setup& setup, program_trial trial) {
  auto& origin = trial.origin;
  if (origin.is_entity)
    origin = origin_of_entities(origin.type).value_or(origin);
  // The handles in a state need a job to belong to.
  driver::settings chosen;
  chosen.store_bytes = limits::mib;
  chosen.spill_directory = setup.spill_directory;
  chosen.in_process = true;
  const driver alone(chosen);
  worker::client::make_current(alone.client());
  if (trial.checkpoints.empty())
    trial.checkpoints.emplace_back();
  std::set<std::string> changes;
  for (const auto& checkpoint : trial.checkpoints) {
    const auto constructor = constructor_for(origin, checkpoint);
    if (constructor == no_function)
      say_last_words(fmt::format("actor {} {}", origin.constructor.code.shown,
                                 why_no_constructor(origin, checkpoint)));
    require_unfinished(trial, constructor);
    try {
      detail::shape_changes found;
      if (checkpoint)
        worker::read_checkpoint(constructor, checkpoint->bytes, &found);
      changes.merge(found.all);
    } catch (const std::exception& problem) {
      say_last_words(std::string("the new program cannot load its state: ") + problem.what());
    }
  }
  say_last_words(fmt::format("{}{}", trial_passed, fmt::join(changes, "\n")));
}

driver::settings settings_from(const host_setup& setup) {
  config::cluster cluster{.secret = setup.secret,
                          .node_timeout = std::chrono::seconds(setup.node_timeout_s)};
  const auto heads = config::parse_addresses(setup.head_addresses);
  for (const auto& each : heads.value())
    cluster.nodes.push_back({.address = each});
  for (const auto& each : setup.configured)
    cluster.nodes.push_back(config_of(each));
  return {.cluster = std::move(cluster),
          .own = {},
          .store_bytes = default_store_bytes(),
          .spill_directory = setup.spill_directory,
          .history = {.bytes = limits::host_history_bytes},
          .job = setup.job};
}

} // namespace

void serve_if_host() {
  if (!environment(host_variable))
    return;
  ::unsetenv(host_variable);
  ::prctl(PR_SET_NAME, program_invocation_short_name);
  // All that matters is with its owner, so there is nothing to put in order at the end.
  std::thread([] {
    for (char unused = 0; ::read(host_lifeline_descriptor, &unused, 1) < 0 && errno == EINTR;) {
    }
    ::_exit(0);
  }).detach();
  try {
    const auto setup = setup_in(
        read_all(descriptor(host_setup_descriptor).get(), SIZE_MAX, "cannot read its setup"));
    if (setup.trial)
      run_trial(setup, *setup.trial);
    driver running(settings_from(setup));
    if (!setup.preferred_node.empty())
      running.cluster()->await_node(setup.preferred_node);
    running.cluster()->serve_owner(setup.node, {setup.run}, [] { ::_exit(1); });
    for (;;)
      ::pause();
  } catch (const std::exception& problem) {
    say_last_words(problem.what());
  }
}

} // namespace troupe::node

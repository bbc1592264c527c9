#include "api/options.hpp"

#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "core/time.hpp"

namespace troupe::api {

void check_count(std::string_view what, int count) {
  if (count < 0)
    throw error(fmt::format("{} is {}; it cannot be negative", what, count));
}

std::uint64_t checked_duration(std::string_view what, duration length) {
  if (!(length.count() >= 0))
    throw error(fmt::format("{} is {:g} s; it cannot be negative", what, length.count()));
  return static_cast<std::uint64_t>(bounded(length).count());
}

const detail::function_info& require_registered(const detail::request& call) {
  const auto* info = find_function(call.function);
  if (info == nullptr)
    throw error("a function in a library that was loaded after start-up cannot run remotely; link "
                "the program with that library");
  return *info;
}

void check_name(std::string_view what, std::string_view name) {
  if (name.size() > limits::name_bytes)
    throw error(fmt::format("{} has {} bytes, over the limit of {}", what, name.size(),
                            limits::name_bytes));
}

resources checked_resources(int cpus, int gpus, const resource_map& custom) {
  check_count("cpus", cpus);
  check_count("gpus", gpus);
  resources all{cpus, gpus, {}};
  // Of a map that g++ 12 has copied bytewise (see `options_guard`), only a true copy has an end.
  for (const auto& [name, amount] : resource_map(custom)) {
    check_name("a resource's name", name);
    check_count("resource " + quoted_text(name), amount);
    if (amount > 0)
      all.custom.emplace(name, amount);
  }
  return all;
}

std::shared_ptr<const protocol::task_settings> settings_from(const task_options& options) {
  check_name("a task's name", options.name);
  check_name("a node's name", options.node);
  check_count("retries", options.retries);
  if (options.priority < -limits::priority || options.priority > limits::priority)
    throw error(fmt::format("priority is {}; it must be from -{} to {}", options.priority,
                            limits::priority, limits::priority));
  protocol::task_settings made{.name = options.name,
                               .needs =
                                   checked_resources(options.cpus, options.gpus, options.resources),
                               .node = options.node,
                               .retries = options.retries,
                               .retry_exceptions = options.retry_exceptions,
                               .timeout_ns = checked_duration("timeout", options.timeout),
                               .isolated = options.isolated,
                               .slot = {options.slot.of.id(), options.slot.index}};
  return made == protocol::task_settings{} && options.priority == 0
             ? nullptr
             : std::make_shared<protocol::task_settings>(std::move(made));
}

std::shared_ptr<const protocol::task_settings>
settings_from(const actor_options& options, bool serialisable, actor_id supervisor, bool detached) {
  check_name("an actor's name", options.name);
  check_name("a node's name", options.node);
  if (options.checkpoint_every.value_or(1) < 1)
    throw error(
        fmt::format("checkpoint_every is {}; it must be at least 1", *options.checkpoint_every));
  if (options.recover == recover::state && !serialisable)
    throw error("recover::state needs an actor that can be serialised; make it a plain aggregate, "
                "or give it a serialize method");
  const auto state = options.recover.value_or(serialisable ? recover::state : recover::none);
  if (options.checkpoint_every && state != recover::state)
    throw error(options.recover ? "checkpoint_every needs recover::state"
                                : "checkpoint_every needs an actor that can be serialised; make it "
                                  "a plain aggregate, or give it a serialize method");
  const auto every = options.checkpoint_every
                         ? static_cast<std::uint64_t>(*options.checkpoint_every)
                     : options.deterministic ? protocol::recovery_plan::vouched_for
                                             : 0;
  return std::make_shared<protocol::task_settings>(protocol::task_settings{
      .name = options.name,
      .needs = checked_resources(options.cpus, options.gpus, options.resources),
      .node = options.node,
      .isolated = options.isolated || state != recover::state,
      .plan = {.supervisor = supervisor,
               .restarts = options.restart,
               .state = state,
               .by_default = !options.recover && !serialisable,
               .checkpoint_every = every,
               .durable = detached},
      .slot = {options.slot.of.id(), options.slot.index}});
}

std::shared_ptr<const protocol::task_settings> settings_from(const supervisor_options& options,
                                                             actor_id parent) {
  check_name("a supervisor's name", options.name);
  const auto usual = parent == actor_id{} ? restart::temporary : restart::transient;
  return std::make_shared<protocol::task_settings>(protocol::task_settings{
      .name = options.name,
      .plan = {.supervisor = parent, .restarts = options.restart.value_or(usual)}});
}

protocol::supervisor_rules rules_from(const supervisor_options& options) {
  check_count("max_restarts", options.max_restarts);
  return {options.strategy, options.max_restarts, checked_duration("within", options.within),
          checked_duration("backoff", options.backoff)};
}

} // namespace troupe::api

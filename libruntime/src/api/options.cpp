#include "api/options.hpp"

#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "core/time.hpp"

namespace troupe::api {
namespace {

void check_count(std::string_view what, int count) {
  if (count < 0)
    throw error(fmt::format("{} is {}; it cannot be negative", what, count));
}

} // namespace

void check_name(std::string_view what, std::string_view name) {
  if (name.size() > limits::name_bytes)
    throw error(fmt::format("{} has {} bytes, over the limit of {}", what, name.size(),
                            limits::name_bytes));
}

resources checked_resources(int cpus, int gpus, const resource_map& custom) {
  check_count("cpus", cpus);
  check_count("gpus", gpus);
  resources all{cpus, gpus, {}};
  for (const auto& [name, amount] : custom) {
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
  if (!(options.timeout.count() >= 0))
    throw error(fmt::format("timeout is {:g} s; it cannot be negative", options.timeout.count()));
  protocol::task_settings made{
      .name = options.name,
      .needs = checked_resources(options.cpus, options.gpus, options.resources),
      .node = options.node,
      .retries = options.retries,
      .retry_exceptions = options.retry_exceptions,
      .timeout_ns = static_cast<std::uint64_t>(bounded(options.timeout).count())};
  return made == protocol::task_settings{}
             ? nullptr
             : std::make_shared<protocol::task_settings>(std::move(made));
}

std::shared_ptr<const protocol::task_settings> settings_from(const actor_options& options,
                                                             bool serialisable) {
  check_name("an actor's name", options.name);
  check_name("a node's name", options.node);
  if (options.detached)
    throw error("this release of Troupe has no detached actors: every actor ends with its job");
  if (options.checkpoint_every.value_or(1) < 1)
    throw error(
        fmt::format("checkpoint_every is {}; it must be at least 1", *options.checkpoint_every));
  if (options.recover == recover::state && !serialisable)
    throw error("recover::state needs an actor that can be serialised; make it a plain aggregate, "
                "or give it a serialize method");
  const bool replayable =
      options.recover.value_or(serialisable ? recover::state : recover::none) == recover::state;
  return std::make_shared<protocol::task_settings>(protocol::task_settings{
      .name = options.name,
      .needs = checked_resources(options.cpus, options.gpus, options.resources),
      .node = options.node,
      .isolated = options.isolated || !replayable});
}

} // namespace troupe::api

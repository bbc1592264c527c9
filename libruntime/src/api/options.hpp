/// Checks the options that users give, and turns them into the protocol's. All throw `error`.
#pragma once

#include <memory>
#include <string_view>

#include <troupe/options.hpp>

#include "protocol/task.hpp"

namespace troupe::api {

/// For `troupe launch`, whose ranks lay the launcher's directory and variables over their nodes'.
inline bool workers_keep_nodes_environment = false;

void check_count(std::string_view what, int count);
/// In nanoseconds.
std::uint64_t checked_duration(std::string_view what, duration length);
const detail::function_info& require_registered(const detail::request& call);
void check_name(std::string_view what, std::string_view name);

resources checked_resources(int cpus, int gpus, const resource_map& custom);

/// Null if they are a plain task's.
std::shared_ptr<const protocol::task_settings> settings_from(const task_options& options);

std::shared_ptr<const protocol::task_settings>
settings_from(const actor_options& options, bool serialisable, actor_id supervisor, bool detached);

std::shared_ptr<const protocol::task_settings> settings_from(const supervisor_options& options,
                                                             actor_id parent);
protocol::supervisor_rules rules_from(const supervisor_options& options);

} // namespace troupe::api

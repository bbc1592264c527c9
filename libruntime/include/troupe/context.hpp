#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <troupe/object_id.hpp>
#include <troupe/options.hpp>

namespace troupe {

/// Facts about the task or actor method on the calling thread. The driver may ask too.
namespace this_task {

/// The id of this task or call, which is that of its ref and the same in every attempt, for use as
/// an idempotency key. It waits until the driver knows of the task. The driver is told its job's.
object_id id();

/// The node's name. The embedded node is "local", and a cluster's driver is "driver". An actor's
/// call that is replayed is told the node that it first ran on.
std::string node();

/// How many threads it should compute on: its `cpus`, but at least 1. OpenMP and BLAS use as many.
/// The driver is told the cores that it may use.
int cpus();

/// The GPUs held, numbered within the node. CUDA_VISIBLE_DEVICES lists the same devices.
std::vector<int> gpu_ids();

/// How many times this task or call has run before: 0 at first.
int attempt();

/// Whether the task has been cancelled. It has a second to return before it is killed.
bool cancel_requested();

/// Whether this code is running again, so that its outside effects may or may not have happened. A
/// call that asks is taken to be `deterministic`. To have an effect happen only once, use `once`.
bool replaying();

/// Says how far this task or method is, for `show_progress`, `troupe explain` and the dashboard. It
/// is cheap, is never recorded, and does nothing in the driver.
void progress(std::uint64_t done, std::uint64_t total);

/// Replaces this worker process once its started tasks have finished, with no crash reported.
/// Use it after code that leaks. Throws `error` outside a task.
void retire_worker();

} // namespace this_task

namespace this_actor {

/// The key of the calling entity. Throws `error` in anything else.
std::string key();

} // namespace this_actor

/// A node that can run work, and all that it offers.
struct node_info {
  std::string name;
  std::string address;
  int cpus = 0;
  int gpus = 0;
  resource_map resources;
};

/// The live nodes, by name.
std::vector<node_info> nodes();

struct event {
  std::chrono::system_clock::time_point time;
  std::string value;
};

/// Adds `value` (any bytes, up to 16 MiB) under `key` (up to 256), keeping earlier ones.
void log_event(std::string_view key, std::string_view value);

/// The job's events under `key`, oldest first.
std::vector<event> events(std::string_view key);

enum class level { trace, debug, info, warn, error, critical };

/// Writes one line to this node's log, and to the job's history. The embedded node's log is
/// standard error.
void log(level severity, std::string_view text);

/// Gives this process's log to `handler` in place of standard error, a line at a time on one thread
/// of Troupe's own. The levels have the numbers of spdlog's. An empty handler undoes that, and once
/// this returns the one before is called no more.
void set_log_handler(std::function<void(level, std::string_view)> handler);

} // namespace troupe

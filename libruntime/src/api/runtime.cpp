#include <atomic>
#include <thread>

#include <fmt/core.h>
#include <unistd.h>

#include <troupe/errors.hpp>
#include <troupe/runtime.hpp>

#include "api/options.hpp"
#include "api/ready_callbacks.hpp"
#include "api/worker_start.hpp"
#include "config/choice.hpp"
#include "config/variables.hpp"
#include "core/affinity.hpp"
#include "core/functions.hpp"
#include "core/machine.hpp"
#include "core/shortage.hpp"
#include "core/text.hpp"
#include "node/driver.hpp"
#include "node/exit_hook.hpp"
#include "node/submitted_driver.hpp"
#include "observe/log.hpp"
#include "observe/streams.hpp"

namespace troupe {
namespace {

/// Guarded by `only_runtime`.
int runtimes_made = 0;

int count_setting(std::optional<int> given, const char* field, const char* variable, int least,
                  int most, int otherwise) {
  const auto text = given ? std::to_string(*given) : environment(variable);
  if (!text)
    return otherwise;
  const auto count = parse_count(*text, most);
  if (!count || *count < least)
    throw error(fmt::format("{} is {}; it must be a whole number from {} to {}",
                            given ? field : variable, quoted_text(*text), least, most));
  return *count;
}

std::uint64_t size_setting(std::optional<std::uint64_t> given, const char* field,
                           const char* variable, std::uint64_t otherwise,
                           std::uint64_t most = config::largest_store) {
  const auto text = given ? std::to_string(*given) : environment(variable);
  if (!text)
    return otherwise;
  const auto size = parse_size(*text);
  if (!size || *size > most)
    throw error(fmt::format("{} is {}; it must be a size such as {}, up to {}",
                            given ? field : variable, quoted_text(*text),
                            most > limits::gib ? "2GiB" : "64MiB", format_size(most)));
  return *size;
}

bool switch_setting(std::optional<bool> given, const char* variable) {
  const auto text = given ? std::to_string(int{*given}) : environment(variable);
  const bool on = text == "1" || text == "on";
  if (text && !on && text != "0" && text != "off")
    throw error(fmt::format("{} is {}; it must be 1, 0, on or off", variable, quoted_text(*text)));
  return on;
}

bool runs_in_process(std::optional<bool> given) {
  return switch_setting(given, "TROUPE_IN_PROCESS");
}

config::dashboard dashboard_setting(const std::optional<std::string>& given) {
  const auto text = (given ? given : environment("TROUPE_DASHBOARD")).value_or("off");
  if (const auto chosen = config::parse_dashboard(text))
    return *chosen;
  throw error(fmt::format("{} is {}; it {}",
                          given ? "runtime_options::dashboard" : "TROUPE_DASHBOARD",
                          quoted_name(text), config::dashboard_rule));
}

std::optional<node::resumable_job::settings> resume_setting(const runtime_options& options) {
  const auto attempt = node::submitted_attempt();
  // The head knows a submitted job only by the name that it has given it.
  const bool is_given = options.resume && attempt == 0;
  auto name = (is_given ? options.resume : environment("TROUPE_RESUME")).value_or("");
  const bool allows_rebuilt = switch_setting(options.resume_rebuilt, "TROUPE_RESUME_REBUILT");
  if (name.empty())
    return std::nullopt;
  config::check_job_name(is_given ? "runtime_options::resume" : "TROUPE_RESUME", name);
  if (runs_in_process(options.in_process))
    throw error(
        "a job that runs in one process cannot resume; unset TROUPE_IN_PROCESS or TROUPE_RESUME");
  // Each of a program's runtimes is a job of its own.
  if (!is_given && runtimes_made > 0)
    name += '#' + std::to_string(runtimes_made + 1);
  return {{std::move(name), allows_rebuilt, attempt, is_given}};
}

node::driver::settings resolve(const runtime_options& options) {
  fill_standard_streams();
  observe::check_log_level();
  for (const auto& each : config::misspelt_variables())
    observe::write_log(level::warn, each);
  node::driver::settings chosen;
  chosen.store_bytes =
      size_setting(options.store, "runtime_options::store", "TROUPE_STORE", default_store_bytes());
  chosen.lineage_bytes = size_setting(options.lineage, "runtime_options::lineage", "TROUPE_LINEAGE",
                                      limits::lineage_bytes);
  // A budget grows in eighths when its work is stuck.
  chosen.backlog_bytes =
      std::max<std::uint64_t>(size_setting(options.backlog, "runtime_options::backlog",
                                           "TROUPE_BACKLOG", limits::backlog_bytes),
                              4 * limits::kib);
  // Not /tmp by default, which is often memory.
  chosen.spill_directory = environment("TROUPE_SPILL_DIR")
                               .value_or(environment("TMPDIR").value_or(
                                   ::access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp"));
  chosen.history.bytes = size_setting(options.history, "runtime_options::history", "TROUPE_HISTORY",
                                      limits::history_bytes, limits::largest_history);
  chosen.history.file =
      options.history_file.value_or(environment("TROUPE_HISTORY_FILE").value_or(""));
  chosen.history.dashboard = dashboard_setting(options.dashboard);
  chosen.shares_environment = !api::workers_keep_nodes_environment;
  chosen.in_process = runs_in_process(options.in_process);
  chosen.resume = resume_setting(options);
  if (const int seed = count_setting(options.kill_seed, "runtime_options::kill_seed",
                                     "TROUPE_KILL_SEED", 0, INT_MAX, -1);
      seed >= 0) {
    chosen.kill_seed = seed;
    observe::log(level::warn, "this job's workers are killed at random moments, with seed {}",
                 seed);
  }
  switch_setting(std::nullopt, "TROUPE_WATCH"); // Its workers read it.
  if (!chosen.in_process)
    chosen.cluster = config::choose_cluster({.file = options.cluster});
  if (chosen.cluster)
    return chosen;
  const auto folder = options.state_dir ? options.state_dir : environment("TROUPE_STATE_DIR");
  if (folder == "")
    throw error("runtime_options::state_dir is empty; it must name a folder");
  std::error_code has_no_directory;
  chosen.state_dir = std::filesystem::absolute(folder.value_or("troupe-state"), has_no_directory);
  chosen.own =
      api::checked_resources(count_setting(options.cpus, "runtime_options::cpus", "TROUPE_CPUS", 1,
                                           limits::cpus_on_node, usable_cores()),
                             count_setting(options.gpus, "runtime_options::gpus", "TROUPE_GPUS", 0,
                                           limits::gpus_on_node, 0),
                             options.resources);
  return chosen;
}

/// Makes sure that there is one runtime at a time.
class only_runtime {
public:
  only_runtime() {
    if (!functions_sealed())
      throw error("troupe::runtime must be made in main or below, in a program linked with "
                  "-Wl,--wrap=main; linking CMake's troupe::troupe adds that flag");
    if (worker::current_context != nullptr || taken.exchange(true))
      throw error("a troupe::runtime exists already; tasks and actors use their job's");
  }
  only_runtime(const only_runtime&) = delete;
  only_runtime& operator=(const only_runtime&) = delete;
  ~only_runtime() { taken = false; }

private:
  static inline std::atomic<bool> taken = false;
};

} // namespace

class runtime::job {
public:
  explicit job(const runtime_options& options)
      : start_(runs_in_process(options.in_process)), driver_(resolve(options)) {
    driver_.client()->before_submit([this, maker = std::this_thread::get_id()] {
      start_.publish(*driver_.client());
      // The driver's output must precede the task's. Only one thread may use the stream.
      if (std::this_thread::get_id() == maker)
        observe::flush_unsynced_streams();
    });
    ++runtimes_made;
    callbacks_.attach(driver_.client());
    worker::client::make_current(driver_.client());
  }
  ~job() {
    callbacks_.detach();
    driver_.client()->before_submit(nullptr);
    worker::client::make_current(nullptr);
  }

  const pid_t owner = ::getpid();

private:
  only_runtime claim_;
  api::worker_start start_;
  api::ready_callbacks callbacks_;
  node::driver driver_;
  node::exit_hook exit_hook_{
      [this](const std::string& problem) { driver_.finish_history(problem); }};
};

runtime::runtime() : runtime(runtime_options{}) {}

runtime::runtime(const runtime_options& options) {
  const on_given_cores unbound;
  require_threads(threads_at_start);
  job_ = std::make_unique<job>(options);
}

runtime::~runtime() {
  // A forked child has none of the threads that stopping would wait for.
  if (job_->owner != ::getpid())
    static_cast<void>(job_.release());
}

} // namespace troupe

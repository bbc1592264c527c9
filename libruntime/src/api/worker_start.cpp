#include "api/worker_start.hpp"

#include <fmt/format.h>

#include "api/changed_globals.hpp"
#include "api/options.hpp"
#include "observe/log.hpp"
#include "worker/start_steps.hpp"

namespace troupe::api {
namespace {

struct start_registry {
  std::mutex mutex;
  worker_start* present = nullptr;
  std::vector<worker_start::step> for_all;
};

start_registry& registry() {
  static auto* const only = new start_registry;
  return *only;
}

void warn_of_changed_globals(const std::vector<const void*>& shared) {
  constexpr std::size_t most_named = 10;
  auto names = take_changed_globals(shared);
  if (names.empty())
    return;
  const auto more =
      names.size() > most_named ? fmt::format(" and {} more", names.size() - most_named) : "";
  names.resize(std::min(names.size(), most_named));
  observe::log(level::warn,
               "main has changed {} {}{}, which tasks and actors will see unchanged; "
               "troupe::share<{}>() before the first submit gives them its value",
               names.size() == 1 ? "the global" : "the globals", fmt::join(names, ", "), more,
               names.front());
}

} // namespace

worker_start::worker_start(bool in_process) : in_process_(in_process) {
  const std::lock_guard lock(registry().mutex);
  steps_ = registry().for_all;
  registry().present = this;
}

worker_start::~worker_start() {
  const std::lock_guard lock(registry().mutex);
  registry().present = nullptr;
}

void worker_start::add(step next) {
  const char* call = !next.global.empty() ? "share" : "on_worker_start";
  if (worker::is_worker_process)
    throw error(fmt::format("{} can be called only in the driver", call));
  const std::lock_guard lock(registry().mutex);
  auto* present = registry().present;
  if (present != nullptr && present->closed_)
    throw error(fmt::format("{}<{}> comes after the first submit or spawn, when workers may have "
                            "started without it; call it earlier",
                            call, function_name(next.function)));
  (present != nullptr ? present->steps_ : registry().for_all).push_back(std::move(next));
}

void worker_start::publish(worker::client& driver) {
  std::call_once(publishing_, [&] { publish_now(driver); });
}

void worker_start::publish_now(worker::client& driver) {
  {
    const std::lock_guard lock(registry().mutex);
    closed_ = true;
  }
  // The first submit may be inside a `once`, which a resumed job skips.
  const worker::unrecorded_main checked_by_the_tracker;
  protocol::start_steps all;
  std::vector<detail::handle> held;
  std::vector<const void*> shared;
  for (const auto& each : steps_) {
    if (each.global == each.was)
      shared.push_back(each.global.data());
    if (in_process_ && !each.global.empty())
      continue;
    auto& listed = all.steps.emplace_back(protocol::start_step{each.function, {}});
    for (const auto& input : each.inputs)
      listed.inputs.push_back(input.id());
    auto arguments = each.arguments;
    listed.inputs.push_back(held.emplace_back(driver.put(arguments, driver.main.is_on())).id());
    if (in_process_)
      worker::take_start_step(driver, listed);
  }
  if (!all.steps.empty())
    driver.link.tell(all);
  steps_.clear();
  if (!in_process_)
    warn_of_changed_globals(shared);
}

} // namespace troupe::api

void troupe::detail::add_start_step(request& call, std::string_view global) {
  api::require_registered(call);
  api::worker_start::step next{call.function, {}, {}, global};
  next.arguments.own = worker::take_bytes(call.arguments);
  next.arguments.handles = call.arguments.handles;
  for (const auto* each : call.inputs)
    next.inputs.push_back(*each);
  api::worker_start::add(std::move(next));
}

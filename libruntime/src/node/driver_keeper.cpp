#include "node/driver_keeper.hpp"

#include <future>
#include <thread>

#include <unistd.h>

#include "config/choice.hpp"
#include "config/job_environment.hpp"
#include "node/driver_process.hpp"
#include "node/submitted_driver.hpp"
#include "observe/log.hpp"

namespace troupe::node {

using namespace std::chrono_literals;

void driver_keeper::start(run_driver order) {
  ++running_;
  threads_.run([this, order = std::move(order)] {
    try {
      keep(order);
    } catch (const std::exception& problem) {
      observe::log(level::debug, "the driver of job {} is ended: {}", order.plan.name,
                   problem.what());
    }
    --running_;
  });
}

void driver_keeper::hand_over() {
  is_leaving_ = true;
  for (const auto deadline = steady_clock::now() + 1s;
       running_ > 0 && steady_clock::now() < deadline;)
    std::this_thread::sleep_for(10ms);
}

process_plan driver_keeper::plan_for(const run_driver& order) const {
  const auto& job = order.plan;
  process_plan made{.executable = {}, .words = {job.program.name}};
  made.words.insert(made.words.end(), job.arguments.begin(), job.arguments.end());
  auto& variables = made.variables = config::variables_on_node(job.variables, made.variables);
  variables.erase("TROUPE_CLUSTER");
  variables["TROUPE_HEAD"] = variables[config::coordinator_variable];
  variables["TROUPE_SECRET_FILE"] = variables[config::coordinator_secret_variable];
  variables["TROUPE_RESUME"] = job.name;
  variables[submitted_variable] = fmt::format("{} {}", order.attempt, ::getpid());
  made.folder = ::access(job.directory.c_str(), X_OK) == 0 ? job.directory : folder_.native();
  return made;
}

void driver_keeper::keep(const run_driver& order) {
  constexpr auto between_reports = 250ms;
  // The head must hear of it while that lasts.
  auto fetch = std::async(std::launch::async,
                          [&] { return supply_.program(order.plan.program.executable); });
  std::shared_ptr<const std::filesystem::path> program;
  std::optional<driver_process> process;
  job_line head(dialler_, cluster_);
  for (std::uint64_t number = 1;; ++number) {
    driver_report report{order.plan.name, order.attempt, number};
    try {
      if (!program && fetch.wait_for(between_reports) == std::future_status::ready)
        process.emplace(plan_for(order), files_in(*(program = fetch.get())));
    } catch (const error& problem) {
      report.loss = std::string("did not start: ") + problem.what();
    }
    if (process)
      process->watch(steady_clock::now() + between_reports, node_, report);
    if (is_leaving_ && !report.status) {
      process.reset();
      report.is_handed_over = true;
    }
    std::optional<bool> is_wanted;
    for (auto pause = 0ms; !is_wanted; pause = 100ms) {
      dialler_.stop()->wait(-1, 0, steady_clock::now() + pause);
      try {
        is_wanted = head.call(report, cluster_.node_timeout);
      } catch (const error& problem) {
        observe::log(level::debug, "cannot report on job {}: {}", report.name, problem.what());
      }
    }
    if (!*is_wanted || report.status || !report.loss.empty() || report.is_handed_over)
      return;
  }
}

} // namespace troupe::node

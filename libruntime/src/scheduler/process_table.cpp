#include "scheduler/process_table.hpp"

#include <algorithm>
#include <csignal>

#include <unistd.h>

#include "core/shortage.hpp"

namespace troupe::scheduler {

using namespace std::chrono_literals;
using condition = running_worker::condition;

namespace {

std::string lack_of_threads() try {
  require_threads(threads_at_start);
  return {};
} catch (const shortage& problem) {
  return problem.what();
}

} // namespace

std::pair<link_id, int> process_table::start(const running_worker::plan& how,
                                             const std::shared_ptr<store::backing>& store) {
  std::unique_ptr<running_worker> process;
  net_.run_on_own_thread([&] {
    process = starter_ ? starter_(how, store) : std::make_unique<worker_process>(how, *store);
  });
  const auto link = net_.reserve_link();
  net_.adopt_local<protocol::from_client>(link, std::move(process->link));
  auto& added = workers_[link];
  for (std::size_t i = 0; i < added.output.size() && process->output.at(i); ++i)
    added.output.at(i) = net_.watch_readable(std::move(process->output.at(i)), [this, link] {
      read_output(link);
      tell_.woken();
    });
  added.finds_libraries = how.program.fingerprint != 0;
  added.process = std::move(process);
  return {link, added.process->pid()};
}

void process_table::kill(link_id worker) {
  if (const auto found = workers_.find(worker); found != workers_.end()) {
    found->second.doomed = found->second.doomed || !found->second.link_lost;
    found->second.killed = true;
    found->second.process->kill();
  }
}

void process_table::dismiss(link_id worker) {
  const auto found = workers_.find(worker);
  if (found == workers_.end() || found->second.killed)
    return;
  found->second.killed = found->second.doomed = true;
  found->second.exit_by = steady_clock::now() + limits::grace_after_cancel + limits::worker_exit;
  found->second.process->dismiss();
  net_.close(worker);
}

void process_table::pause_output(link_id worker, bool paused) {
  const auto found = workers_.find(worker);
  if (found == workers_.end())
    return;
  found->second.paused = paused;
  for (const auto& pipe : found->second.output)
    if (pipe)
      pipe->pause(paused);
}

void process_table::read_output(link_id worker) {
  if (const auto found = workers_.find(worker); found != workers_.end() && !found->second.paused)
    read(worker, found->second);
}

void process_table::read(link_id link, record& worker) {
  constexpr std::size_t most_kept = 1024;
  // As large as a pipe, so that one read empties it.
  std::array<char, 64 * limits::kib> buffer; // Not cleared, as this is hot.
  for (std::size_t i = 0; i < worker.output.size(); ++i) {
    auto& pipe = worker.output.at(i);
    const auto size = pipe ? ::read(pipe->source(), buffer.data(), buffer.size()) : -1;
    if (size == 0)
      pipe.reset();
    if (size <= 0)
      continue;
    std::string text(buffer.data(), static_cast<std::size_t>(size));
    if (i == 1) {
      worker.last_output += text;
      worker.last_output.erase(0, worker.last_output.size() -
                                      std::min(worker.last_output.size(), most_kept));
    }
    if (!tell_.printed(link, {static_cast<int>(i) + 1, std::move(text)}))
      pipe.reset();
  }
}

void process_table::link_lost(link_id worker) {
  const auto found = workers_.find(worker);
  if (found == workers_.end())
    return;
  found->second.link_lost = true;
  // If it is exiting already, this changes nothing, not even its status.
  if (!found->second.exit_by)
    kill(worker);
  if (reap_if_gone(worker, found->second))
    workers_.erase(found);
}

bool process_table::reap_if_gone(link_id link, record& worker) {
  if (!worker.link_lost || worker.process->check() != condition::exited)
    return false;
  read(link, worker);
  auto report = worker.process->reap();
  report.last_output = worker.last_output.substr(0, worker.last_output.find_last_not_of('\n') + 1);
  // A process that is refused a thread as it starts may end in any way.
  if (!report.started && !report.killed_from_outside())
    report.shortage = lack_of_threads();
  report.start_may_mend = worker.finds_libraries && !report.started &&
                          !report.killed_from_outside() && report.shortage.empty();
  if (worker.was_stopped)
    report.how += " after being stopped for 3 s";
  report.out_of_memory =
      report.signal == SIGKILL && !report.excused &&
      (worker.was_greedy || (!worker.doomed && memory_.claim_kill(steady_clock::now())));
  if (report.out_of_memory)
    report.how = "was killed for lack of memory";
  tell_.exited(link, report);
  return true;
}

void process_table::check(instant now) {
  const bool all = now - last_full_check_ > 400ms;
  if (all)
    last_full_check_ = now;
  for (auto next = workers_.begin(); next != workers_.end();) {
    auto& [link, worker] = *next;
    if (reap_if_gone(link, worker)) {
      next = workers_.erase(next);
      continue;
    }
    ++next;
    if (!all && !worker.killed)
      continue;
    if (worker.exit_by && now >= *worker.exit_by)
      kill(link);
    const auto found = worker.process->check();
    if (found == condition::exited)
      net_.close(link); // A child that it forked may be holding the link open.
    if (found != condition::stopped)
      worker.stopped_since.reset();
    else if (!worker.stopped_since)
      worker.stopped_since = now;
    else if (now - *worker.stopped_since >= limits::node_silence) {
      worker.was_stopped = true;
      kill(link);
    }
  }
}

void process_table::kill_greediest() {
  // Below this, the memory is some other process's, and the kernel must decide.
  constexpr std::uint64_t worth_it = 32 * limits::mib;
  std::pair<std::uint64_t, link_id> greediest{};
  for (const auto& [link, worker] : workers_)
    if (worker.process->pid() != ::getpid())
      greediest = std::max(greediest, {private_memory_of(worker.process->pid()), link});
  if (greediest.first < worth_it)
    return;
  workers_.at(greediest.second).was_greedy = true;
  kill(greediest.second);
}

bool process_table::any_dying() const {
  return std::ranges::any_of(workers_, [](auto& item) { return item.second.killed; });
}

void process_table::clear() {
  for (auto& [link, worker] : workers_)
    worker.process->kill();
  workers_.clear();
}

} // namespace troupe::scheduler

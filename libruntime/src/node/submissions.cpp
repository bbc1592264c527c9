#include "node/submissions.hpp"

#include <csignal>

#include "core/text.hpp"
#include "node/description.hpp"
#include "node/survey.hpp"
#include "observe/log.hpp"

namespace troupe::node {
namespace {

using namespace protocol;
using namespace std::chrono_literals;

/// Silence is counted in beats, so that a pause of the head blames nobody.
constexpr auto beat_period = 100ms;

printed note(const std::string& node, const std::string& text) {
  return {wall_clock_ns(), node, 0, text + '\n'};
}

} // namespace

submissions::submissions(surroundings around)
    : around_(std::move(around)),
      patience_(static_cast<int>((around_.cluster.node_timeout + 1s) / beat_period)) {
  for (const auto& each : store_.load()) {
    if (each.ended == 0)
      around_.programs.pin(each.order.plan.program.executable);
    // Its node must first see that the last head has gone.
    jobs_[each.name()] = {each, 2 * patience_};
  }
}

submissions::~submissions() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  threads_.stop();
}

void submissions::start() {
  threads_.run([this] { keep_beating(); });
}

auto submissions::find_running(const std::string& name) -> job* {
  const auto found = jobs_.find(name);
  return found != jobs_.end() && found->second.stored.ended == 0 ? &found->second : nullptr;
}

void submissions::submit(submit_job order) {
  const auto name = order.plan.name;
  config::check_job_name("its name", name);
  const std::lock_guard turn(submitting_);
  submission made{std::move(order), wall_clock_ns()};
  {
    const std::lock_guard lock(mutex_);
    const auto earlier = jobs_.find(name);
    if (earlier != jobs_.end() && earlier->second.stored.order.token == made.order.token)
      return;
    if (find_running(name) != nullptr)
      throw error(fmt::format(
          "job {0} is running already; see `troupe wait {0}` or `troupe stop {0}`", name));
    if (earlier != jobs_.end())
      made.submitted = std::max(made.submitted, earlier->second.stored.attempt() + 1);
  }
  around_.records.require_idle(name);
  const auto& program = made.order.plan.program.executable;
  store_.add(made, around_.programs.path_of(program).parent_path());
  around_.programs.pin(program);
  const std::lock_guard lock(mutex_);
  jobs_[name] = {std::move(made)};
  changed_.notify_all();
}

void submissions::stop(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (auto* const running = find_running(name))
    end(*running, 128 + SIGTERM, "was stopped by `troupe stop`");
}

bool submissions::discard(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (find_running(name) != nullptr)
    throw error(fmt::format("job {0} is running; first run `troupe stop {0}`", name));
  if (!jobs_.contains(name))
    return false;
  store_.erase(name);
  return jobs_.erase(name) > 0;
}

bool submissions::take(const driver_report& report) {
  const std::lock_guard lock(mutex_);
  auto* const running = find_running(report.name);
  if (running == nullptr || running->stored.attempt() != report.attempt ||
      running->stored.needs_start)
    return false;
  running->patience = patience_;
  if (report.number <= running->stored.reports)
    return true;
  if (report.status) {
    end(*running, *report.status, {}, report.output);
  } else if (report.is_handed_over) {
    hand_over(*running, report.output);
  } else if (!report.loss.empty()) {
    lose_driver(*running, report.loss, report.output);
  } else if (!report.output.empty()) {
    auto changed = running->stored;
    changed.reports = report.number;
    running->stored = store_.update(std::move(changed), report.output);
  }
  return true;
}

void submissions::lose_driver(job& lost, const std::string& why, std::vector<printed> output) {
  auto changed = lost.stored;
  const auto what = fmt::format("its driver on node {} {}", changed.node, why);
  if (changed.restarts() >= changed.order.most_restarts)
    return end(lost, 1,
               fmt::format("has no restarts left (--restarts {}), and {}",
                           changed.order.most_restarts, what),
               std::move(output));
  changed.needs_start = true;
  output.push_back(
      note(changed.node, fmt::format("job {}: {}; restart {} of {}", changed.name(), what,
                                     changed.restarts() + 1, changed.order.most_restarts)));
  lost.stored = store_.update(std::move(changed), output);
  observe::log(level::warn, "job {}: {}", lost.stored.name(), what);
}

void submissions::hand_over(job& moving, std::vector<printed> output) {
  auto changed = moving.stored;
  changed.needs_start = true;
  ++changed.hand_overs;
  output.push_back(
      note(changed.node, fmt::format("job {}: node {} stops", changed.name(), changed.node)));
  moving.stored = store_.update(std::move(changed), output);
}

void submissions::end(job& over, int status, const std::string& problem,
                      std::vector<printed> output) {
  auto changed = over.stored;
  changed.ended = wall_clock_ns();
  changed.status = status;
  changed.problem = problem;
  output.push_back(note(
      changed.node,
      fmt::format("job {} {}", changed.name(),
                  problem.empty() ? "has exited with status " + std::to_string(status) : problem)));
  // In one commit, or the job could start over, or its next run be given this one's results.
  over.stored =
      store_.update(std::move(changed), output,
                    status == 0 ? erasure_of_records(over.stored.name()) : std::vector<change>());
  around_.programs.unpin(over.stored.order.plan.program.executable);
  around_.records.close(over.stored.name(), false);
  forget_oldest();
}

void submissions::forget_oldest() {
  std::map<wall_time, std::string> ended;
  for (const auto& [name, each] : jobs_)
    if (each.stored.ended != 0)
      ended[each.stored.ended] = name;
  for (; ended.size() > limits::submissions_kept; ended.erase(ended.begin())) {
    store_.erase(ended.begin()->second);
    jobs_.erase(ended.begin()->second);
  }
}

job_output submissions::read(const read_output& wanted) {
  const std::lock_guard lock(mutex_);
  const auto found = jobs_.find(wanted.name);
  return found != jobs_.end() ? store_.read(found->second.stored, wanted.from) : job_output{};
}

std::string submissions::refusal_of(const claim_record& wish) {
  const std::lock_guard lock(mutex_);
  const auto* running = find_running(wish.name.substr(0, wish.name.find('#')));
  if (wish.attempt == (running != nullptr ? running->stored.attempt() : 0))
    return {};
  return wish.attempt == 0 ? runs_already(wish.name, "one that was submitted")
                           : fmt::format("job {} has been stopped, or started again elsewhere",
                                         printable(wish.name));
}

void submissions::describe(std::vector<named_job>& all) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, each] : jobs_) {
    const auto known = std::ranges::find(all, name, &named_job::name);
    auto& shown = known != all.end() ? *known : all.emplace_back(named_job{name});
    const auto& stored = each.stored;
    // A driver that was not submitted has taken its name.
    if (shown.is_running && stored.ended != 0)
      continue;
    if (shown.program.empty())
      shown.program = stored.order.plan.program.name;
    shown.is_running = shown.is_running || stored.ended == 0;
    shown.submitted = stored.submitted;
    shown.ended = stored.ended;
    shown.node = stored.node;
    shown.restarts = stored.restarts();
    shown.status = stored.status;
  }
}

/// The head comes last, as a driver there would be lost together with it.
std::optional<config::node> submissions::choose_node(const submission& unplaced) const {
  const auto members = around_.members();
  const auto best = std::ranges::min_element(members, {}, [&](const node_description& node) {
    const auto drivers = std::ranges::count_if(jobs_, [&](const auto& each) {
      return each.second.stored.ended == 0 && each.second.stored.node == node.name;
    });
    return std::tuple(node.drain != 0, node.name == unplaced.node,
                      node.name == around_.cluster.head, drivers, node.name);
  });
  if (best == members.end())
    return std::nullopt;
  auto chosen = config_of(*best);
  // Its own host may not reach the head by the address that others use.
  if (chosen.name == around_.cluster.head)
    chosen.address = config::nearby(head_of(around_.cluster).listen);
  return chosen;
}

std::vector<std::pair<config::node, run_driver>> submissions::beat() {
  std::vector<std::string> running;
  for (const auto& [name, each] : jobs_)
    if (each.stored.ended == 0)
      running.push_back(name);
  std::vector<std::pair<config::node, run_driver>> orders;
  for (const auto& name : running) {
    auto& each = jobs_.at(name);
    try {
      if (!each.stored.needs_start) {
        if (--each.patience < 0)
          lose_driver(each, "is lost");
      } else if (const auto node = choose_node(each.stored)) {
        if (const auto program =
                around_.programs.path_of(each.stored.order.plan.program.executable);
            !exists(program))
          store_.unpack_program(each.stored, program.parent_path());
        auto changed = each.stored;
        ++changed.starts;
        changed.node = node->name;
        changed.needs_start = false;
        changed.reports = 0;
        each = {store_.update(
                    std::move(changed),
                    {note(node->name, fmt::format("job {} starts on node {}", name, node->name))}),
                patience_};
        orders.emplace_back(*node, run_driver{each.stored.order.plan, each.stored.attempt()});
      }
    } catch (const std::exception& problem) {
      observe::log(level::debug, "job {} must wait: {}", name, problem.what());
    }
  }
  return orders;
}

void submissions::keep_beating() {
  for (std::unique_lock lock(mutex_); !is_stopping_;) {
    // One that does not arrive shows as silence.
    for (auto& [node, order] : beat())
      threads_.run([this, to = node, sent = std::move(order)] {
        try {
          call(around_.dialler, to, sent);
        } catch (const std::exception& problem) {
          observe::log(level::warn, "cannot start job {} on node {}: {}", sent.plan.name, to.name,
                       problem.what());
        }
      });
    if (std::ranges::all_of(jobs_, [](const auto& each) { return each.second.stored.ended != 0; }))
      changed_.wait(lock);
    else
      changed_.wait_for(lock, beat_period);
  }
}

} // namespace troupe::node

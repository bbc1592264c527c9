// `launch`: a job whose one gang runs the user's program.
#include "launch.hpp"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include <unistd.h>

#include <troupe/runtime.hpp>

#include "api/allocation.hpp"
#include "api/options.hpp"
#include "asking.hpp"
#include "config/secret.hpp"
#include "config/variables.hpp"
#include "core/machine.hpp"
#include "core/process.hpp"
#include "flags.hpp"
#include "launch_groups.hpp"
#include "launch_input.hpp"
#include "launched_rank.hpp"
#include "node/description.hpp"
#include "node/lone_coordinator.hpp"
#include "observe/printer.hpp"
#include "output.hpp"
#include "slots/mapping.hpp"

namespace troupe::cli {
namespace {

using namespace std::chrono_literals;
using cluster_choice = std::optional<config::cluster>;

gang_options options_in(const launch_flags& flags) {
  if (flags.map_by && flags.map_by != "slot" && flags.map_by != "node")
    refuse("--map-by", *flags.map_by, "must be slot or node");
  return {.ranks = count_in("-n", flags.ranks, limits::slots, 1).value_or(0),
          .nodes = count_in("--nodes", flags.nodes, limits::slots).value_or(0),
          .map_by = flags.map_by == "node" ? map_by::node : map_by::slot,
          .oversubscribe = flags.oversubscribe,
          .cpus = count_in("--cpus", flags.cpus, limits::cpus_on_node).value_or(1),
          .gpus = count_in("--gpus", flags.gpus, limits::gpus_on_node).value_or(0),
          .wait = flags.wait,
          .timeout = flags.timeout ? time_in("--timeout", *flags.timeout) : 0ms,
          .max_restarts = 0,
          .grace = 5s};
}

/// All but those that belong to one host, or hold a secret.
variable_map variables_to_forward() {
  auto all = own_environment();
  std::erase_if(all, [](const auto& each) {
    const auto& name = each.first;
    return name == "HOSTNAME" || name == "CUDA_VISIBLE_DEVICES" ||
           std::ranges::count(config::secret_variables, name) > 0 ||
           name == config::coordinator_variable || name == config::coordinator_secret_variable;
  });
  return all;
}

/// A runtime reads these from the environment alone.
runtime_options options_for(const config::choice& where, const cluster_choice& cluster) {
  if (where.secret_file) {
    ::unsetenv("TROUPE_SECRET");
    ::setenv("TROUPE_SECRET_FILE", where.secret_file->c_str(), 1);
  }
  if (where.head) {
    ::unsetenv("TROUPE_CLUSTER");
    ::setenv("TROUPE_HEAD", where.head->c_str(), 1);
  }
  return {.cluster = cluster ? where.file : "", .resume = ""};
}

/// Those of the config, and then the others that are up.
std::vector<config::node> known_nodes(const cluster_choice& cluster) {
  auto all = cluster && !cluster->file.empty() ? cluster->nodes : std::vector<config::node>();
  for (const auto& each : nodes())
    if (std::ranges::count(all, each.name, &config::node::name) == 0)
      all.push_back({each.name, config::parse_address(each.address).value_or(config::address{})});
  return all;
}

void print_map(const std::vector<std::string>& placed, bool as_json) {
  table rows{{"RANK", "NODE"}};
  auto ranks = json::array();
  for (std::size_t rank = 0; rank < placed.size(); ++rank) {
    rows.push_back({std::to_string(rank), placed[rank]});
    ranks.push_back({{"rank", rank}, {"node", placed[rank]}});
  }
  as_json ? print_json({{"ranks", ranks}}) : print_rows(rows);
}

/// The nodes to map onto, if there are none that are running to ask.
std::optional<std::vector<config::node>>
nodes_on_paper(const cluster_choice& cluster, const std::optional<config::host_list>& hosts) {
  if (!cluster && hosts && !hosts->hosts.empty()) {
    std::vector<config::node> all;
    for (const auto& each : hosts->hosts)
      all.push_back({.name = each.name, .cpus = each.slots});
    return all;
  }
  if (!cluster || cluster->file.empty())
    return std::nullopt;
  if (has_secret(*cluster) &&
      ask_node(net::dialler(load_secret(*cluster)), head_of(node::at_present_head(*cluster)))
          .status)
    return std::nullopt;
  fmt::print(stderr, "troupe: cluster {} does not answer, so this is the map for its config\n",
             cluster->name);
  return cluster->nodes;
}

std::vector<std::string> map_on_paper(const gang_options& options,
                                      const std::vector<config::node>& nodes) {
  std::vector<protocol::node_description> described(nodes.size());
  std::transform(nodes.begin(), nodes.end(), described.begin(),
                 [](const auto& each) { return node::describe(each, usable_cores()); });
  auto found = slots::map_when_idle(api::wish_from(options), described);
  return found.problem.empty() ? std::move(found.nodes)
                               : throw error("the launch " + found.problem);
}

/// The job ends with this process, and its ranks are killed.
void exit_if_output_is_lost() {
  const int problem = observe::printer::output_problem();
  if (problem != 0 && problem != EPIPE)
    fmt::print(stderr, "troupe: cannot write the output: {}\n", errno_text(problem));
  if (problem != 0)
    ::_exit(problem == EPIPE ? 128 + SIGPIPE : 1);
}

/// Passes this process's signals on to the ranks. Make it before any other thread.
class signal_relay {
public:
  signal_relay() {
    sigemptyset(&signals_);
    for (const int signal : forwarded_signals())
      if (struct sigaction now{}; ::sigaction(signal, nullptr, &now) == 0 &&
                                  (signal != SIGHUP || now.sa_handler != SIG_IGN))
        sigaddset(&signals_, signal);
    ::pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    thread_ = std::jthread([this](const std::stop_token& stop) {
      constexpr timespec moment{0, std::chrono::nanoseconds(20ms).count()};
      for (bool last = false; !last; exit_if_output_is_lost()) {
        last = stop.stop_requested();
        if (const int signal = last ? 0 : ::sigtimedwait(&signals_, nullptr, &moment); signal > 0)
          pass_on(signal);
      }
    });
  }

  /// Names the group of the ranks that signals go to. It is empty while no ranks run.
  void aim_at(std::string group) {
    const std::lock_guard lock(mutex_);
    group_ = std::move(group);
  }

  int ending_signal() const { return ending_signal_; }

private:
  void pass_on(int signal) try {
    const std::lock_guard lock(mutex_);
    if (asks_to_end(signal)) {
      // The job ends with this process, and its ranks are killed. `timeout` sends each signal
      // twice.
      const bool again = ending_signal_.exchange(signal) != 0;
      if (again && steady_clock::now() - asked_at_ < 100ms)
        return;
      if (again || group_.empty() || events(group_).empty())
        ::_exit(128 + signal);
      asked_at_ = steady_clock::now();
    }
    if (!group_.empty())
      log_event(signals_key, std::to_string(signal));
  } catch (const error&) {
    return; // The job has been stopped.
  }

  sigset_t signals_{};
  std::mutex mutex_;
  std::string group_;
  std::atomic<int> ending_signal_ = 0;
  instant asked_at_{};
  std::jthread thread_;
};

/// Gives the failure that counts, or a status of zero.
rank_exit run_once(const gang_options& options, const launch_plan& plan) {
  try {
    const auto exits = run_gang<run_rank>(options, plan);
    const auto failed = std::ranges::find_if(exits, [](auto& each) { return each.status != 0; });
    return failed != exits.end() ? *failed : rank_exit{};
  } catch (const unschedulable& problem) {
    const std::string text = problem.what();
    const auto subject = "gang " + printable(options.name);
    const bool may_wait = text.ends_with(" free") && !options.wait;
    throw error((text.starts_with(subject) ? "the launch" + text.substr(subject.size()) : text) +
                (may_wait ? "; --wait waits for them" : ""));
  } catch (const rank_failed& problem) {
    for (const auto& each : events(exits_key(plan)))
      if (codec::decode<rank_exit>(each.value).rank == problem.rank())
        return codec::decode<rank_exit>(each.value);
    const std::string text = problem.what();
    const auto own = fmt::format("rank {} ", problem.rank());
    return {problem.rank(), 1, text.substr(text.find(own) + own.size())};
  }
}

int run_with_restarts(gang_options options, launch_plan plan, int restarts, signal_relay& signals,
                      launch_groups& groups) {
  standard_input input(restarts > 0);
  for (;; ++plan.generation) {
    plan.group = groups.next();
    plan.input = input.is_empty() ? "" : fmt::format("input {}", plan.generation);
    signals.aim_at(plan.group);
    const auto failure = [&] {
      const auto feeding = input.offer(plan.input);
      return run_once(options, plan);
    }();
    signals.aim_at({});
    if (failure.status == 0)
      return 0;
    const bool again = plan.generation < restarts && signals.ending_signal() == 0;
    fmt::print(stderr, "troupe: rank {} {}{}\n", failure.rank, failure.how,
               again ? fmt::format("; restart {} of {}", plan.generation + 1, restarts) : "");
    if (!again)
      return failure.status;
    if (const auto starts = events(plan.group); !starts.empty())
      options.ranks = std::stoi(starts.front().value);
    if (!options.wait && options.timeout == 0s)
      options.timeout = limits::placement_wait;
  }
}

} // namespace

int launch(config::choice where, const launch_flags& flags, const host_flags& hosts,
           const std::vector<std::string>& command, bool json) {
  auto options = options_in(flags);
  const int restarts = count_in("--restarts", flags.restarts, 1'000'000).value_or(0);
  const auto listed = hosts_in(hosts);
  if (command.empty() && !flags.dry_run)
    throw usage_error("give a program to launch, as in `troupe launch -n 2 -- hostname`");
  if (json && !flags.dry_run)
    throw usage_error("--json needs --dry-run");
  std::error_code ignored;
  auto cluster = choose_cluster(where);
  if (!cluster && std::filesystem::exists(default_config, ignored)) {
    where.file = default_config;
    cluster = choose_cluster(where);
  }
  if (const auto paper = flags.dry_run ? nodes_on_paper(cluster, listed) : std::nullopt) {
    options.hosts = listed ? match_hosts(*listed, *paper) : options.hosts;
    print_map(map_on_paper(options, *paper), json);
    return 0;
  }
  const launch_plan plan{
      command, variables_to_forward(), std::filesystem::current_path(ignored).string(), {}};
  const auto settings = options_for(where, cluster);
  std::optional<node::lone_coordinator> own_service;
  if (!cluster)
    own_service.emplace();
  signal_relay signals;
  api::workers_keep_nodes_environment = true;
  const runtime job(settings);
  options.hosts = listed ? match_hosts(*listed, known_nodes(cluster)) : options.hosts;
  if (flags.dry_run) {
    auto wish = api::wish_from(options);
    wish.preview = true;
    print_map(api::allocate(wish, "the launch").nodes(), json);
    return 0;
  }
  options.name = command.front().substr(0, limits::name_bytes / 2);
  launch_groups groups(where);
  return run_with_restarts(options, plan, restarts, signals, groups);
}

} // namespace troupe::cli

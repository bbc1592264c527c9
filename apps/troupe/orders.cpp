// The verbs that tell a running cluster to do something.
#include <algorithm>
#include <map>
#include <sstream>

#include <fmt/format.h>

#include "asking.hpp"
#include "config/secret.hpp"
#include "flags.hpp"
#include "named_jobs.hpp"
#include "node/description.hpp"
#include "stored_entities.hpp"
#include "verbs.hpp"

namespace troupe::cli {
namespace {

using namespace protocol;
using namespace std::chrono_literals;

config::node live_node(const net::dialler& dialler, const config::cluster& cluster,
                       const std::string& name) {
  const auto reports = node::survey(dialler, cluster);
  std::vector<std::string_view> names;
  for (const auto& each : reports) {
    if (each.node.name == name && each.status)
      return each.node;
    if (each.node.name == name)
      throw error(fmt::format("node {} ({}) does not answer: {}", name,
                              to_string(each.node.address), each.problem));
    names.push_back(each.node.name);
  }
  require_answer(cluster, reports, false);
  throw error(fmt::format("the cluster has no node {}; its nodes are {}", quoted_text(name),
                          fmt::join(names, ", ")));
}

/// A job or an actor, and the nodes that must be told about it.
struct target {
  std::string shown;
  /// Its `job` is zero for a detached actor or a type of entity.
  stop_work which;
  std::vector<config::node> nodes;
};

/// `word` is a name, or the start of an id. With `for_upgrade`, it is that of a durable group.
target find_target(const std::vector<node_report>& reports, const std::string& word,
                   bool for_upgrade) {
  std::map<object_id, target> found;
  std::vector<std::string> types;
  const auto consider = [&](object_id id, const std::string& name, const char* kind,
                            stop_work which, const config::node& node) {
    if (!is_meant_by(word, name, id) && std::ranges::count(types, name) == 0)
      return;
    const auto shown = fmt::format("{} {}{}", kind, name.empty() ? "" : printable(name) + ' ',
                                   '(' + to_string(id) + ')');
    found.try_emplace(id, target{shown, which, {}}).first->second.nodes.push_back(node);
  };
  if (const auto* head = head_among(reports)) {
    const auto& groups = head->status->head->durable;
    for (const auto& each : groups.detached)
      consider(each.id, each.name, "detached actor", {{}, each.id}, head->node);
    if (for_upgrade) {
      std::ranges::transform(groups.entities, std::back_inserter(types), &entity_type_status::type);
      types = types_meant_by(word, types);
      for (const auto& each : groups.entities) {
        const auto id = detached_actor_of(each.group);
        consider(id, each.type, "entity type", {{}, id}, head->node);
      }
    }
  }
  for (const auto& report : for_upgrade ? std::vector<node_report>() : reports) {
    for (const auto& job : report.status.value_or(node_status{}).jobs) {
      if (is_detached(job.id))
        continue;
      consider(job.id, job.name, "job", {job.id}, report.node);
      for (const auto& actor : job.actors)
        consider(actor.id, actor.name, "actor", {job.id, actor.id}, report.node);
    }
  }
  if (found.size() > 1)
    throw error(fmt::format("{} could be {} or {}; give an id", quoted_text(word),
                            found.begin()->second.shown, found.rbegin()->second.shown));
  if (found.empty())
    throw error(fmt::format("no {} is named {}, or has that id; {}",
                            for_upgrade ? "detached actor or type of entity" : "job or actor",
                            quoted_text(word),
                            head_among(reports) == nullptr ? "the head does not answer"
                            : for_upgrade ? "`troupe actors` and `troupe entities` list them"
                                          : "see `troupe status`"));
  return found.begin()->second;
}

} // namespace

void drain(const config::cluster& cluster, const std::string& name,
           const std::optional<std::string>& timeout) {
  const auto start = steady_clock::now();
  const auto deadline = timeout ? start + time_in("--timeout", *timeout) : instant::max();
  const net::dialler dialler(load_secret(cluster));
  const auto connection = give_order(dialler, live_node(dialler, cluster, name), set_draining{true},
                                     "cannot drain node " + name);
  std::string last;
  auto next_report = start + 2s;
  try {
    auto news = connection->receive<drain_news>();
    for (; news.left; news = connection->receive<drain_news>()) {
      const auto left = node::describe(*news.left);
      if (!news.left->clear() && steady_clock::now() > deadline)
        throw error(fmt::format("node {0} still has {1}. It goes on draining, unless you run "
                                "`troupe drain {0} --cancel`",
                                name, left));
      if (!news.left->clear() && steady_clock::now() > next_report &&
          std::exchange(last, left) != left) {
        fmt::print(stderr, "node {} still has {}\n", name, left);
        next_report = steady_clock::now() + 2s;
      }
    }
    if (!news.leaves)
      throw error("the drain of node " + name + " was cancelled");
  } catch (const net::link_error& problem) {
    throw error(fmt::format("node {} went before it had drained: {}", name, problem.what()));
  }
  await_exit(*connection);
  fmt::print("node {} has drained and left\n", name);
}

void cancel_drain(const config::cluster& cluster, const std::string& name) {
  const net::dialler dialler(load_secret(cluster));
  give_order(dialler, live_node(dialler, cluster, name), set_draining{false},
             "cannot cancel the drain of node " + name);
  fmt::print("node {} takes work again\n", name);
}

void stop(const config::cluster& cluster, const std::string& word) {
  const net::dialler dialler(load_secret(cluster));
  const auto reports = answered_survey(dialler, cluster, true);
  auto named = head_among(reports) != nullptr ? ask_head(cluster, node::list_jobs{})
                                              : std::vector<node::named_job>();
  std::erase_if(named, [](const auto& each) { return !each.is_running; });
  if (const auto job = std::ranges::find(named, word, &node::named_job::name);
      job != named.end() && job->submitted != 0) {
    ask_head(cluster, node::stop_job{word});
    return fmt::print("stopped job {}\n", word);
  }
  const auto chosen = find_target(reports, id_or_word(named, word), false);
  // The first node to tell a job's driver has it leave all the others.
  const auto problems = side_by_side(chosen.nodes, [&](const config::node& node) -> std::string {
    try {
      const auto trouble = "cannot stop " + chosen.shown;
      chosen.which.job == object_id{}
          ? give_order(dialler, node, remove_group{group_of(chosen.which.actor)}, trouble)
          : give_order(dialler, node, chosen.which, trouble);
      return {};
    } catch (const error& problem) {
      return problem.what();
    }
  });
  if (std::find(problems.begin(), problems.end(), "") == problems.end())
    throw error(problems.front());
  fmt::print("stopped {}\n", chosen.shown);
}

void upgrade(const config::cluster& cluster, const std::string& actor,
             const std::filesystem::path& program, upgrade_mode mode) {
  const auto whole = troupe_program_in(program);
  const net::dialler dialler(load_secret(cluster));
  const auto chosen = find_target(answered_survey(dialler, cluster, false), actor, true);
  const auto& head = chosen.nodes.front();
  const auto trouble = "cannot upgrade " + chosen.shown;
  whole.ship(*dialler.dial(head.address, net::purpose::executable));
  const auto connection = dialler.dial(head.address, net::purpose::call);
  connection->patience = limits::longest_scan;
  const upgrade_group wish{
      group_of(chosen.which.actor), {program.filename(), whole.hash()}, mode.dry_run, mode.replay};
  const auto [problem, changes, replayed] = [&] {
    try {
      return net::call<node::calls>(*connection, wish);
    } catch (const error& lost) {
      throw error(fmt::format("lost the head while it upgraded {}: {}. Once it is back, `troupe "
                              "status` shows which program that runs",
                              chosen.shown, lost.what()));
    }
  }();
  if (!problem.empty())
    throw error(fmt::format("{}: {}", trouble, problem));
  fmt::print("{} {} {}\n", chosen.shown, mode.dry_run ? "can run" : "now runs",
             printable(program.string()));
  std::istringstream lines(changes);
  for (std::string line; std::getline(lines, line);)
    fmt::print("  {}\n", printable(line));
  if (replayed > 0)
    fmt::print("  runs {} finished calls again, as its old program cannot save it\n", replayed);
}

} // namespace troupe::cli

#include <algorithm>
#include <map>

#include "config/secret.hpp"
#include "core/text.hpp"
#include "json.hpp"
#include "node/daemon.hpp"
#include "survey.hpp"
#include "verbs.hpp"

namespace troupe::cli {
namespace {

using table = std::vector<std::vector<std::string>>;

json amounts(const resources& all) {
  return {{"cpus", all.cpus}, {"gpus", all.gpus}, {"resources", all.custom}};
}

json node_json(const config::cluster& cluster, const config::node& node,
               const node_report& report) {
  const auto status =
      report.status.value_or(protocol::node_status{.total = node::describe(node, 0).total});
  json result{{"name", node.name},
              {"state", report.status ? "alive" : "dead"},
              {"address", to_string(node.address)},
              {"head", node.name == cluster.head},
              {"joined", status.joined},
              {"pid", report.status ? json(status.pid) : json()},
              {"workers", status.workers}};
  result.update(amounts(status.total));
  result["free"] = amounts(status.free);
  result["finished"] = status.finished;
  result["store"] = {{"capacity", status.store_capacity},
                     {"objects", status.store_objects},
                     {"bytes", status.store_bytes},
                     {"spilled_bytes", status.spilled_bytes}};
  if (!report.status)
    result["problem"] = report.problem;
  return result;
}

json status_json(const config::cluster& cluster, const std::vector<node_report>& reports) {
  json all{{"cluster", cluster.name},
           {"nodes", json::array()},
           {"jobs", json::array()},
           {"actors", json::array()}};
  std::map<object_id, protocol::job_status> jobs;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    all["nodes"].push_back(node_json(cluster, cluster.nodes[i], reports[i]));
    for (const auto& part : reports[i].status.value_or(protocol::node_status{}).jobs) {
      auto& job = jobs[part.id];
      job.name = part.name;
      job.unfinished_tasks += part.unfinished_tasks;
      job.actor_count += part.actor_count;
      for (const auto& actor : part.actors)
        all["actors"].push_back({{"id", to_string(actor.id)},
                                 {"name", actor.name},
                                 {"job", to_string(part.id)},
                                 {"node", cluster.nodes[i].name},
                                 {"pid", actor.pid != 0 ? json(actor.pid) : json()}});
    }
  }
  for (const auto& [id, job] : jobs)
    all["jobs"].push_back({{"id", to_string(id)},
                           {"name", job.name},
                           {"tasks", job.unfinished_tasks},
                           {"actors", job.actor_count}});
  return all;
}

std::string cell(const json& value) {
  return value.is_string() ? printable(value.get<std::string>())
         : value.is_null() ? "-"
                           : value.dump();
}

void print_table(const table& rows) {
  if (rows.size() < 2)
    return;
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows)
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], row[i].size());
  fmt::print("\n");
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i)
      line += fmt::format("{:<{}}  ", row[i], widths[i]);
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

std::vector<std::string> node_row(const json& node) {
  std::vector<std::string> row{cell(node["name"]) + (node["head"].get<bool>() ? " (head)" : ""),
                               cell(node["state"]), cell(node["address"]), cell(node["pid"])};
  if (node.contains("problem")) {
    row.insert(row.end(), {"-", "-", "-", "-", cell(node["problem"])});
    return row;
  }
  const auto& free = node["free"];
  auto left = fmt::format("{}/{} cpus", cell(free["cpus"]), cell(node["cpus"]));
  if (node["gpus"] != 0)
    left += fmt::format(", {}/{} gpus", cell(free["gpus"]), cell(node["gpus"]));
  for (const auto& item : node["resources"].items())
    left += fmt::format(", {}/{} {}", cell(free["resources"][item.key()]), cell(item.value()),
                        printable(item.key()));
  const auto& store = node["store"];
  auto stored = format_size(store["bytes"]) + " of " + format_size(store["capacity"]);
  if (store["spilled_bytes"] != 0)
    stored += ", " + format_size(store["spilled_bytes"]) + " spilled";
  row.insert(row.end(), {std::to_string(node["workers"].size()), cell(node["finished"]), left,
                         stored, node["joined"].get<bool>() ? "" : "not joined to the head"});
  return row;
}

void print_text(const json& all) {
  constexpr std::size_t short_id = 8;
  fmt::print("cluster {}\n", cell(all["cluster"]));
  table nodes{{"NODE", "STATE", "ADDRESS", "PID", "WORKERS", "FINISHED", "FREE", "STORE", ""}};
  for (const auto& node : all["nodes"])
    nodes.push_back(node_row(node));
  print_table(nodes);
  table jobs{{"JOB", "PROGRAM", "TASKS", "ACTORS"}};
  for (const auto& job : all["jobs"])
    jobs.push_back({cell(job["id"]).substr(0, short_id), cell(job["name"]), cell(job["tasks"]),
                    cell(job["actors"])});
  print_table(jobs);
  table actors{{"NAMED ACTOR", "JOB", "NODE", "PID"}};
  for (const auto& actor : all["actors"])
    if (!cell(actor["name"]).empty())
      actors.push_back({cell(actor["name"]), cell(actor["job"]).substr(0, short_id),
                        cell(actor["node"]), cell(actor["pid"])});
  print_table(actors);
}

} // namespace

void status(const config::cluster& cluster, bool as_json) {
  const auto reports = survey(net::dialler(load_secret(cluster)), cluster);
  if (std::none_of(reports.begin(), reports.end(),
                   [](const auto& each) { return each.status.has_value(); })) {
    const auto& head = node_named(cluster, cluster.head);
    throw error(
        fmt::format("cannot reach cluster {} at its head, node {} ({}): {}", cluster.name,
                    head.name, to_string(head.address),
                    reports[static_cast<std::size_t>(&head - cluster.nodes.data())].problem));
  }
  const auto all = status_json(cluster, reports);
  if (as_json)
    print_json(all);
  else
    print_text(all);
}

} // namespace troupe::cli

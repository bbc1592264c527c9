#include <algorithm>
#include <map>

#include "config/secret.hpp"
#include "flags.hpp"
#include "json.hpp"
#include "node/daemon.hpp"
#include "node/description.hpp"
#include "survey.hpp"
#include "table.hpp"
#include "verbs.hpp"

namespace troupe::cli {
namespace {

constexpr std::size_t short_id = 8;

json amounts(const resources& all) {
  return {{"cpus", all.cpus}, {"gpus", all.gpus}, {"resources", all.custom}};
}

json node_json(const config::cluster& cluster, const node_report& report) {
  const auto& node = report.node;
  const auto status =
      report.status.value_or(protocol::node_status{.total = node::describe(node, 0).total});
  json result{{"name", node.name},
              {"state", !report.status ? "dead"
                        : status.left  ? "draining"
                                       : "alive"},
              {"address", to_string(node.address)},
              {"head", node.name == cluster.head || status.head},
              {"joined", status.joined},
              {"pid", report.status ? json(status.pid) : json()},
              {"workers", status.workers}};
  result.update(amounts(status.total));
  result["free"] = amounts(status.free);
  result["reserved_slots"] = status.reserved_slots;
  result["finished"] = status.finished;
  result["store"] = {{"capacity", status.store_capacity},
                     {"objects", status.store_objects},
                     {"bytes", status.store_bytes},
                     {"spilled_bytes", status.spilled_bytes}};
  if (!report.status)
    result["problem"] = report.problem;
  else if (status.left)
    result["note"] = "still has " + node::describe(*status.left);
  else if (status.head && !status.head->trouble.empty())
    result["note"] = status.head->trouble;
  else if (!status.joined)
    result["note"] =
        "not joined to the head" + (status.join_problem.empty() ? "" : ": " + status.join_problem);
  return result;
}

json detached_json(const std::vector<node_report>& reports) {
  std::map<object_id, std::pair<std::string, int>> places;
  for (const auto& report : reports)
    for (const auto& job : report.status.value_or(protocol::node_status{}).jobs)
      for (const auto& actor : job.actors)
        if (is_detached(job.id) && actor.id == kept_id(job.id, 0))
          places[job.id] = {report.node.name, actor.pid};
  const auto* head = head_among(reports);
  auto actors =
      head != nullptr ? head->status->head->detached : std::vector<protocol::detached_status>();
  std::stable_sort(actors.begin(), actors.end(),
                   [](const auto& a, const auto& b) { return a.name < b.name; });
  auto all = json::array();
  for (const auto& each : actors) {
    const auto& [node, pid] = places[each.id];
    all.push_back({{"id", to_string(each.id)},
                   {"name", each.name},
                   {"type", each.type},
                   {"program", each.program},
                   {"state", !each.problem.empty()      ? "failed"
                             : each.serving && pid != 0 ? "alive"
                                                        : "starting"},
                   {"node", node.empty() ? json() : json(node)},
                   {"pid", pid != 0 ? json(pid) : json()},
                   {"home_pid", each.pid != 0 ? json(each.pid) : json()},
                   {"calls", each.unfinished_calls},
                   {"state_bytes", each.state_bytes}});
    if (!each.problem.empty())
      all.back()["problem"] = each.problem;
  }
  return all;
}

json data_json(const node_report* head) {
  const auto known = head != nullptr ? head->status->head->data : data::overview{};
  json all{{"datasets", json::array()}, {"jobs", json::array()}};
  for (const auto& each : known.datasets)
    all["datasets"].push_back({{"id", each.id},
                               {"fingerprint", fmt::format("{:016x}", each.fingerprint)},
                               {"pipeline", each.metadata.description}});
  for (const auto& each : known.iterations) {
    all["jobs"].push_back({{"id", static_cast<std::uint64_t>(each.job)},
                           {"name", each.options.name},
                           {"dataset", each.options.dataset},
                           {"sharding", to_string(each.options.sharding)},
                           {"epoch", each.repetition},
                           {"state", !each.problem.empty() ? "failed"
                                     : each.finished       ? "finished"
                                     : each.clients == 0   ? "waiting"
                                                           : "running"},
                           {"readers", each.clients},
                           {"workers", each.tasks},
                           {"elements", each.elements},
                           {"splits_done", each.splits_done},
                           {"splits", each.splits ? json(*each.splits) : json()}});
    if (!each.problem.empty())
      all["jobs"].back()["problem"] = each.problem;
  }
  return all;
}

json status_json(const config::cluster& cluster, const std::vector<node_report>& reports) {
  const auto* head = head_among(reports);
  json all{{"cluster", head != nullptr ? head->status->cluster : cluster.name},
           {"nodes", json::array()},
           {"jobs", json::array()},
           {"actors", json::array()},
           {"detached", detached_json(reports)},
           {"data", data_json(head)}};
  std::map<object_id, protocol::job_status> jobs;
  for (const auto& report : reports) {
    all["nodes"].push_back(node_json(cluster, report));
    for (const auto& part : report.status.value_or(protocol::node_status{}).jobs) {
      if (is_detached(part.id))
        continue;
      auto& job = jobs[part.id];
      job.name = part.name;
      job.unfinished_tasks += part.unfinished_tasks;
      job.actor_count += part.actor_count;
      for (const auto& actor : part.actors)
        all["actors"].push_back({{"id", to_string(actor.id)},
                                 {"name", actor.name},
                                 {"job", to_string(part.id)},
                                 {"node", report.node.name},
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
  fmt::print("\n");
  print_rows(rows);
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
  if (node["reserved_slots"] != 0)
    left += fmt::format(" ({} reserved)", counted(node["reserved_slots"], "slot"));
  const auto& store = node["store"];
  auto stored = format_size(store["bytes"]) + " of " + format_size(store["capacity"]);
  if (store["spilled_bytes"] != 0)
    stored += ", " + format_size(store["spilled_bytes"]) + " spilled";
  row.insert(row.end(), {std::to_string(node["workers"].size()), cell(node["finished"]), left,
                         stored, cell(node.value("note", ""))});
  return row;
}

void print_detached(const json& all) {
  table rows{{"DETACHED ACTOR", "ID", "TYPE", "PROGRAM", "STATE", "NODE", "CALLS", "SAVED", ""}};
  for (const auto& each : all)
    rows.push_back({cell(each["name"]), cell(each["id"]).substr(0, short_id), cell(each["type"]),
                    cell(each["program"]), cell(each["state"]), cell(each["node"]),
                    cell(each["calls"]), format_size(each["state_bytes"]),
                    cell(each.value("problem", ""))});
  print_table(rows);
}

void print_data(const json& all) {
  table datasets{{"DATASET", "PIPELINE"}};
  for (const auto& each : all["datasets"])
    datasets.push_back({cell(each["id"]), cell(each["pipeline"])});
  print_table(datasets);
  table jobs{{"DATA JOB", "DATASET", "SHARDING", "EPOCH", "STATE", "READERS", "WORKERS", "ELEMENTS",
              "SPLITS", ""}};
  std::map<std::uint64_t, const json*> last_finished;
  for (const auto& each : all["jobs"])
    if (each["state"] == "finished")
      last_finished[each["id"].get<std::uint64_t>()] = &each;
  for (const auto& each : all["jobs"]) {
    if (each["state"] == "finished" && last_finished.at(each["id"].get<std::uint64_t>()) != &each)
      continue;
    const auto name = cell(each["name"]);
    jobs.push_back({name.empty() ? '#' + cell(each["id"]) : name, cell(each["dataset"]),
                    cell(each["sharding"]), cell(each["epoch"]), cell(each["state"]),
                    cell(each["readers"]), cell(each["workers"]), cell(each["elements"]),
                    each["sharding"] != "dynamic" ? "-"
                    : each["splits"].is_null()
                        ? cell(each["splits_done"])
                        : cell(each["splits_done"]) + '/' + cell(each["splits"]),
                    cell(each.value("problem", ""))});
  }
  print_table(jobs);
}

void print_text(const json& all) {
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
  print_detached(all["detached"]);
  print_data(all["data"]);
}

} // namespace

void status(const config::cluster& cluster, bool as_json) {
  const auto reports = survey(net::dialler(load_secret(cluster)), cluster);
  require_answer(cluster, reports, true);
  const auto all = status_json(cluster, reports);
  if (as_json)
    print_json(all);
  else
    print_text(all);
}

void actors(const config::cluster& cluster, bool as_json) {
  const auto reports = survey(net::dialler(load_secret(cluster)), cluster);
  require_answer(cluster, reports, false);
  const auto all = detached_json(reports);
  if (as_json)
    return print_json(all);
  fmt::print("{}\n", counted(std::ssize(all), "detached actor"));
  print_detached(all);
}

void ping(const config::cluster& cluster, const std::optional<std::string>& address) {
  const auto where = address ? config::parse_address(*address) : head_of(cluster).address;
  if (!where)
    refuse("the address", address.value_or(""), "must be host:port");
  const auto report = ask_node(net::dialler(load_secret(cluster)), {.address = *where});
  if (!report.status)
    throw error(fmt::format("no node answers at {}: {}", to_string(*where), report.problem));
  if (!report.status->has_ever_joined)
    throw error(
        fmt::format("node {} has not joined: {}", report.node.name, report.status->join_problem));
  fmt::print("node {} is up\n", report.node.name);
}

} // namespace troupe::cli

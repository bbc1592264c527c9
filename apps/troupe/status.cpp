#include <map>

#include <fmt/format.h>

#include "asking.hpp"
#include "config/secret.hpp"
#include "flags.hpp"
#include "node/status_json.hpp"
#include "output.hpp"
#include "verbs.hpp"

namespace troupe::cli {
namespace {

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
  std::vector<std::string> row{cell(node["name"]) + (node["head"].get<bool>()      ? " (head)"
                                                     : node["standby"].get<bool>() ? " (standby)"
                                                                                   : ""),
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

void print_entities(const json& all) {
  table rows{{"ENTITY TYPE", "PROGRAM", "STORED", "LOADED", "CALLS", "SHARDS", ""}};
  for (const auto& each : all) {
    std::vector<std::string> owners;
    for (const auto& owner : each["shards"].items())
      owners.push_back(fmt::format("{} on {}", cell(owner.value()), owner.key()));
    rows.push_back({cell(each["type"]), cell(each["program"]), cell(each["stored"]),
                    cell(each["loaded"]), cell(each["calls"]),
                    fmt::format("{}", fmt::join(owners, ", ")), cell(each.value("problem", ""))});
  }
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
  if (all.contains("database"))
    fmt::print("its state is in {}\n", cell(all["database"]));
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
  print_entities(all["entities"]);
  print_data(all["data"]);
}

} // namespace

void status(const config::cluster& cluster, bool as_json) {
  const auto reports = answered_survey(net::dialler(load_secret(cluster)), cluster, true);
  const auto all = node::status_json(cluster, reports);
  as_json ? print_json(all) : print_text(all);
}

void actors(const config::cluster& cluster, bool as_json) {
  const auto reports = answered_survey(net::dialler(load_secret(cluster)), cluster, false);
  const auto all = node::detached_json(reports);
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

#include "node/status_json.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "node/description.hpp"

namespace troupe::node {
namespace {

json amounts(const resources& all) {
  return {{"cpus", all.cpus}, {"gpus", all.gpus}, {"resources", all.custom}};
}

json node_json(const config::cluster& cluster, const node_report& report) {
  const auto& node = report.node;
  const auto status =
      report.status.value_or(protocol::node_status{.total = describe(node, 0).total});
  json result{
      {"name", node.name},
      {"state", !report.status ? "dead"
                : status.left  ? "draining"
                               : "alive"},
      {"address", to_string(node.address)},
      {"head", status.head || (node.name == cluster.head && cluster.standby.empty())},
      {"standby", !status.head && !cluster.standby.empty() && may_be_head(cluster, node.name)},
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
    result["note"] = "still has " + describe(*status.left);
  else if (status.head && !status.head->trouble.empty())
    result["note"] = status.head->trouble;
  else if (!status.trouble.empty())
    result["note"] = status.trouble;
  else if (!status.joined)
    result["note"] =
        "not joined to the head" + (status.join_problem.empty() ? "" : ": " + status.join_problem);
  return result;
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

json entities_json(const node_report* head) {
  auto types = head != nullptr ? head->status->head->durable.entities
                               : std::vector<protocol::entity_type_status>();
  std::ranges::sort(types, {}, &protocol::entity_type_status::type);
  auto all = json::array();
  for (const auto& each : types) {
    all.push_back({{"type", each.type},
                   {"program", each.program},
                   {"stored", each.usage.stored},
                   {"loaded", each.usage.loaded},
                   {"calls", each.usage.unfinished_calls},
                   {"finished", each.usage.finished_calls},
                   {"shards", each.shards}});
    if (!each.usage.problem.empty())
      all.back()["problem"] = each.usage.problem;
  }
  return all;
}

} // namespace

json detached_json(const std::vector<node_report>& reports) {
  std::map<object_id, std::pair<std::string, int>> places;
  for (const auto& report : reports)
    for (const auto& job : report.status.value_or(protocol::node_status{}).jobs)
      for (const auto& actor : job.actors)
        if (is_detached(job.id) && actor.is_durable)
          places[job.id] = {report.node.name, actor.pid};
  const auto* head = head_among(reports);
  auto actors = head != nullptr ? head->status->head->durable.detached
                                : std::vector<protocol::detached_status>();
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

json status_json(const config::cluster& cluster, const std::vector<node_report>& reports) {
  const auto* head = head_among(reports);
  json all{{"cluster", head != nullptr ? head->status->cluster : cluster.name},
           {"nodes", json::array()},
           {"jobs", json::array()},
           {"actors", json::array()},
           {"detached", detached_json(reports)},
           {"entities", entities_json(head)},
           {"data", data_json(head)}};
  if (head != nullptr && !head->status->head->database.empty())
    all["database"] = head->status->head->database;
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

} // namespace troupe::node

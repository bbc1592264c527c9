#include "dashboard/metrics.hpp"

#include <map>

#include <fmt/format.h>

namespace troupe::dashboard {
namespace {

/// Names, and their values.
using labels = std::vector<std::pair<std::string, std::string>>;

/// Escapes a value for Prometheus's text format, which takes only UTF-8.
std::string label_value(const std::string& value) {
  std::string escaped;
  for (const char letter : json::parse(to_text(value)).get<std::string>())
    escaped += letter == '\n'                    ? "\\n"
               : letter == '\\' || letter == '"' ? std::string{'\\', letter}
                                                 : std::string{letter};
  return escaped;
}

/// A job is still reported for this long after its end, so that a scraper sees its last counts.
constexpr std::chrono::nanoseconds reported_after_end = std::chrono::minutes(5);

class samples {
public:
  /// A name that ends in "_total" is a counter's. Amounts with the same labels add up.
  void add(const std::string& name, const char* help, const labels& tags, const auto& amount) {
    std::vector<std::string> listed;
    for (const auto& [label, value] : tags)
      listed.push_back(fmt::format("{}=\"{}\"", label, label_value(value)));
    auto& [text, amounts] = families_["troupe_" + name];
    text = help;
    amounts[tags.empty() ? "" : fmt::format("{{{}}}", fmt::join(listed, ","))] +=
        static_cast<double>(amount);
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, family] : families_) {
      all += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, family.first,
                         name.ends_with("_total") ? "counter" : "gauge");
      for (const auto& [tags, amount] : family.second)
        all += fmt::format("{}{} {}\n", name, tags, amount);
    }
    return all;
  }

private:
  std::map<std::string, std::pair<std::string, std::map<std::string, double>>> families_;
};

void add_node(samples& all, const json& node) {
  const labels tags{{"node", node["name"]}};
  all.add("node_up", "Whether the node answers.", tags, node["state"] != "dead" ? 1 : 0);
  if (node["state"] == "dead")
    return;
  all.add("node_draining", "Whether the node drains.", tags, node["state"] == "draining" ? 1 : 0);
  all.add("node_workers", "Its worker processes.", tags, node["workers"].size());
  all.add("node_finished_total", "Tasks and calls that it has finished.", tags, node["finished"]);
  for (const auto& [name, help, amounts] :
       {std::tuple("node_resource", "What the node has.", &node),
        {"node_resource_free", "What of that is not in use or reserved.", &node["free"]}}) {
    auto each = (*amounts)["resources"];
    each.update({{"cpus", (*amounts)["cpus"]}, {"gpus", (*amounts)["gpus"]}});
    for (const auto& item : each.items())
      all.add(name, help, {tags[0], {"resource", item.key()}}, item.value());
  }
  const auto& store = node["store"];
  all.add("store_capacity_bytes", "The size of its store.", tags, store["capacity"]);
  all.add("store_used_bytes", "Its objects in memory.", tags, store["bytes"]);
  all.add("store_spilled_bytes", "Its objects on disk.", tags, store["spilled_bytes"]);
  all.add("store_objects", "How many large objects it has.", tags, store["objects"]);
}

void add_job(samples& all, const history::summary& about) {
  const auto& job = about.job;
  const labels tags{{"job_id", to_string(job.id)}, {"program", job.program}};
  all.add("job_crashes_total", "Crashes of its tasks and actors.", tags, job.crashes);
  all.add("job_recoveries_total", "Tasks, actors and objects that came back.", tags,
          job.recoveries);
  for (const auto& each : about.functions) {
    auto own = tags;
    own.insert(own.end(), {{"function", each.name}, {"kind", history::word_for(each.kind)}});
    all.add("tasks_submitted_total", "Tasks, calls or constructors.", own, each.tasks.submitted);
    all.add("tasks_finished_total", "Those that have given a value.", own, each.tasks.finished);
    all.add("tasks_failed_total", "Those that have given an error.", own, each.tasks.failed);
    all.add("tasks_busy_seconds_total", "The time that they ran.", own, seconds_in(each.busy_ns));
  }
}

} // namespace

std::string metrics_text(const json& status, history::source& jobs) {
  samples all;
  for (const auto& node : status["nodes"])
    add_node(all, node);
  all.add("jobs_running", "Jobs, without the hosts of durable actors.", {}, status["jobs"].size());
  for (const char* state : {"starting", "alive", "failed"})
    all.add("detached_actors", "Detached actors.", {{"state", state}},
            std::count_if(status["detached"].begin(), status["detached"].end(),
                          [&](const json& each) { return each["state"] == state; }));
  for (const auto& each : status["entities"]) {
    const labels tags{{"type", each["type"]}};
    all.add("entities_stored", "Entities of that type.", tags, each["stored"]);
    all.add("entities_loaded", "Those that are in memory.", tags, each["loaded"]);
    all.add("entity_calls_unfinished", "Their calls that wait or run.", tags, each["calls"]);
    all.add("entity_calls_total", "Their finished calls.", tags, each["finished"]);
    for (const auto& owner : each["shards"].items())
      all.add("entity_shards", "How many of their shards a node has.",
              {tags[0], {"node", owner.key()}}, owner.value());
  }
  for (const auto& each : status["data"]["jobs"]) {
    const std::string name = each["name"];
    all.add("data_elements", "What a data job has delivered in the epochs that it keeps.",
            {{"data_job", name.empty() ? '#' + each["id"].dump() : name}}, each["elements"]);
  }
  for (const auto& job : jobs.jobs()) {
    try {
      if (job.state == history::job_state::running ||
          history::now() - job.ended < reported_after_end.count())
        add_job(all, jobs.read(job.id, history::only({})).about);
    } catch (const error&) {
      continue; // It has just gone.
    }
  }
  return all.text();
}

} // namespace troupe::dashboard

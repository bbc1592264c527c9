#include "dashboard/metrics.hpp"

#include <map>

#include <prometheus/text_serializer.h>

namespace troupe::dashboard {
namespace {

using labels = std::vector<prometheus::ClientMetric::Label>;

/// So that a scraper sees a job's last counts.
constexpr std::chrono::nanoseconds afterlife = std::chrono::minutes(5);

class samples {
public:
  /// A name that ends in "_total" is a counter's. Amounts with the same labels add up.
  void add(const std::string& name, const char* help, labels tags, double amount) {
    // Prometheus takes only UTF-8.
    for (auto& each : tags)
      each.value = json::parse(to_text(each.value)).get<std::string>();
    auto& [text, amounts] = families_["troupe_" + name];
    text = help;
    amounts[std::move(tags)] += amount;
  }

  std::string text() const {
    std::vector<prometheus::MetricFamily> all;
    for (const auto& [name, family] : families_) {
      const auto type = name.ends_with("_total") ? prometheus::MetricType::Counter
                                                 : prometheus::MetricType::Gauge;
      all.push_back({name, family.first, type, {}});
      for (const auto& [tags, amount] : family.second) {
        auto& added = all.back().metric.emplace_back();
        added.label = tags;
        added.counter.value = added.gauge.value = amount;
      }
    }
    return prometheus::TextSerializer().Serialize(all);
  }

private:
  std::map<std::string, std::pair<std::string, std::map<labels, double>>> families_;
};

void add_node(samples& all, const json& node) {
  const labels tags{{"node", node["name"]}};
  all.add("node_up", "Whether the node answers.", tags, node["state"] != "dead" ? 1 : 0);
  if (node["state"] == "dead")
    return;
  all.add("node_draining", "Whether the node drains.", tags, node["state"] == "draining" ? 1 : 0);
  all.add("node_workers", "Its worker processes.", tags,
          static_cast<double>(node["workers"].size()));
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
  const auto add = [&](const char* name, const char* help, const labels& with, auto amount) {
    all.add(name, help, with, static_cast<double>(amount));
  };
  add("job_crashes_total", "Crashes of its tasks and actors.", tags, job.crashes);
  add("job_recoveries_total", "Tasks, actors and objects that came back.", tags, job.recoveries);
  for (const auto& each : about.functions) {
    auto own = tags;
    own.insert(own.end(), {{"function", each.name}, {"kind", history::word_for(each.kind)}});
    add("tasks_submitted_total", "Tasks, calls or constructors.", own, each.tasks.submitted);
    add("tasks_finished_total", "Those that have given a value.", own, each.tasks.finished);
    add("tasks_failed_total", "Those that have given an error.", own, each.tasks.failed);
    add("tasks_busy_seconds_total", "The time that they ran.", own, seconds_in(each.busy_ns));
  }
}

} // namespace

std::string metrics_text(const json& status, history::source& jobs) {
  samples all;
  for (const auto& node : status["nodes"])
    add_node(all, node);
  all.add("jobs_running", "Jobs, without detached actors.", {},
          static_cast<double>(status["jobs"].size()));
  for (const char* state : {"starting", "alive", "failed"})
    all.add("detached_actors", "Detached actors.", {{"state", state}},
            static_cast<double>(
                std::count_if(status["detached"].begin(), status["detached"].end(),
                              [&](const json& each) { return each["state"] == state; })));
  for (const auto& each : status["data"]["jobs"]) {
    const std::string name = each["name"];
    all.add("data_elements", "What a data job has delivered in the epochs that it keeps.",
            {{"data_job", name.empty() ? '#' + each["id"].dump() : name}}, each["elements"]);
  }
  for (const auto& job : jobs.jobs()) {
    try {
      if (job.state == history::job_state::running ||
          history::now() - job.ended < afterlife.count())
        add_job(all, jobs.read(job.id, history::only({})).about);
    } catch (const error&) {
      continue; // It has just gone.
    }
  }
  return all.text();
}

} // namespace troupe::dashboard

#include "dashboard/views.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "dashboard/task_stream.hpp"

namespace troupe::dashboard {
namespace {

using namespace history;

json with_counts(json all, const counts& tasks) {
  all.update(
      {{"submitted", tasks.submitted}, {"finished", tasks.finished}, {"failed", tasks.failed}});
  return all;
}

json entry_json(const job_entry& job) {
  return with_counts(
      {{"id", to_string(job.id)},
       {"program", job.program},
       {"detached", is_detached(job.id)},
       {"state", word_for(job.state)},
       {"started", seconds_in(job.started)},
       {"ended", job.state == job_state::running ? json() : json(seconds_in(job.ended))},
       {"problem", job.problem.empty() ? json() : json(job.problem)},
       {"has_history", job.budget > 0},
       {"crashes", job.crashes},
       {"recoveries", job.recoveries}},
      job.tasks);
}

json member_json(const member& shown) {
  return {{"id", to_string(shown.id)},
          {"supervisor", to_string(shown.supervisor)},
          {"subject", shown.subject},
          {"strategy", !shown.spread                           ? json()
                       : shown.spread == strategy::one_for_one ? json("one_for_one")
                       : shown.spread == strategy::one_for_all ? json("one_for_all")
                                                               : json("rest_for_one")},
          {"state", word_for(shown.state)},
          {"node", shown.node},
          {"restarts", shown.restarts},
          {"checkpoints", shown.checkpoints},
          {"last_checkpoint", seconds_in(shown.last_checkpoint)},
          {"checkpoint_bytes", shown.checkpoint_bytes}};
}

json newest_marks(const excerpt& kept) {
  constexpr std::size_t most_marks = 50;
  std::deque<mark> newest;
  kept.each<mark>([&](mark noted) {
    newest.push_front(std::move(noted));
    newest.resize(std::min(newest.size(), most_marks));
  });
  auto all = json::array();
  for (const auto& each : newest)
    all.push_back({{"time", seconds_in(each.time)},
                   {"kind", word_for(each.kind)},
                   {"id", each.subject == object_id{} ? json() : json(to_string(each.subject))},
                   {"text", each.text},
                   {"stack", each.stack}});
  return all;
}

/// One function has an id for each way in which its arguments are passed. This adds those up.
std::vector<function_tally> tallies_by_name(const summary& about) {
  std::vector<function_tally> all;
  std::map<std::pair<protocol::task_kind, std::string>, std::size_t> places;
  for (const auto& each : about.functions) {
    const auto [place, fresh] = places.try_emplace({each.kind, each.name}, all.size());
    if (fresh)
      all.push_back({each.function, each.kind, each.name});
    all[place->second].tasks += each.tasks;
    all[place->second].busy_ns += each.busy_ns;
  }
  return all;
}

} // namespace

json jobs_json(const std::vector<job_entry>& jobs) {
  auto all = json::array();
  for (const auto& each : jobs)
    all.push_back(entry_json(each));
  return all;
}

json job_json(const excerpt& kept, std::chrono::milliseconds last) {
  auto all = entry_json(kept.about.job);
  all["functions"] = json::array();
  for (const auto& each : tallies_by_name(kept.about))
    all["functions"].push_back(with_counts(
        {{"name", each.name}, {"kind", word_for(each.kind)}, {"busy", seconds_in(each.busy_ns)}},
        each.tasks));
  all["members"] = json::array();
  for (const auto& each : kept.about.members)
    all["members"].push_back(member_json(each));
  all["marks"] = newest_marks(kept);
  all["stream"] = task_stream(kept, last);
  return all;
}

} // namespace troupe::dashboard

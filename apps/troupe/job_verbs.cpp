// `dashboard`, `jobs`, `explain` and `timeline`.
#include "asking.hpp"
#include "config/secret.hpp"
#include "core/text.hpp"
#include "dashboard/server.hpp"
#include "dashboard/views.hpp"
#include "history/timeline.hpp"
#include "history/trace.hpp"
#include "known_jobs.hpp"
#include "named_jobs.hpp"
#include "output.hpp"

namespace troupe::cli {
namespace {

using history::job_state;

constexpr std::size_t most_chains_shown = 20;

std::string length_of(const history::job_entry& job) {
  const auto end = job.state == job_state::running ? history::now() : job.ended;
  return format_time(end > job.started
                         ? static_cast<std::uint64_t>(end) - static_cast<std::uint64_t>(job.started)
                         : 0);
}

std::string state_of(const known_job& job) {
  const auto state = job.entry.state;
  const auto& tasks = job.entry.tasks;
  auto text = fmt::format("{} {} {}", job.title(),
                          state == job_state::running  ? "has run for"
                          : state == job_state::ended  ? "ended after"
                          : state == job_state::failed ? "failed after"
                                                       : "lost its driver after",
                          length_of(job.entry));
  if (job.entry.budget > 0)
    text += fmt::format(": {} of {} tasks and calls finished, and {} failed", tasks.finished,
                        tasks.submitted, tasks.failed);
  return text;
}

void print_trace(const known_job& job, const history::trace& told) {
  if (told.id == object_id{})
    fmt::print("{}\n", state_of(job));
  else
    fmt::print("{}, in {}\n", printable(history::titled(told.subject, told.id)), job.title());
  if (told.id == object_id{} && !job.entry.problem.empty()) {
    fmt::print("\n");
    print_stack(job.entry.problem);
  }
  if (!told.past.empty())
    fmt::print("\n");
  for (const auto& each : told.past) {
    fmt::print("{}  {}\n", shown_time(each.time), printable(each.text));
    print_stack(each.stack);
  }
  for (const auto& each : told.lineage)
    if (each.depth == 1)
      fmt::print("{}It takes {}\n", &each == &told.lineage[1] ? "\n" : "",
                 printable(history::titled(each.subject, each.id)));
  for (std::size_t i = 0; i < std::min(told.now.size(), most_chains_shown); ++i) {
    fmt::print("\n");
    for (const auto& line : lines_of(told.now[i]))
      fmt::print("{}\n", printable(line));
  }
  if (told.now.size() > most_chains_shown)
    fmt::print("\nand {} more, which --json lists\n", told.now.size() - most_chains_shown);
  for (const auto& each : told.notes)
    fmt::print("\n{}\n", printable(each));
}

using job_trace = std::pair<known_job, history::trace>;

/// Traces the running jobs, or the newest if none runs. Idle detached actors count if `asked_for`.
std::vector<job_trace> job_traces(const std::vector<known_job>& jobs, bool asked_for) {
  std::vector<job_trace> all;
  for (const auto& each : jobs) {
    const auto& tasks = each.entry.tasks;
    const bool is_idle = !asked_for && is_detached(each.entry.id) &&
                         tasks.submitted == tasks.finished + tasks.failed;
    if (each.entry.state == job_state::running && !is_idle)
      all.emplace_back(each, tell(*each.source, each.entry, "").value_or(history::trace{}));
  }
  if (all.empty() && !jobs.empty())
    all.emplace_back(jobs.front(), history::trace{.notes = {"No job is running."}});
  return all;
}

std::vector<job_trace> traces_of(std::vector<known_job> jobs, const std::string& word) {
  std::stable_partition(jobs.begin(), jobs.end(),
                        [](const auto& each) { return each.entry.state == job_state::running; });
  // A function may have its program's name, and is then the likelier to be meant.
  for (const auto& each : jobs) {
    try {
      if (auto told = tell(*each.source, each.entry, word))
        return {{each, std::move(*told)}};
    } catch (const error& problem) {
      // It may have gone since it was listed, and another may be meant.
      fmt::print(stderr, "troupe: cannot search {}: {}\n", each.title(), printable(problem.what()));
    }
  }
  std::erase_if(jobs, [&](const known_job& each) {
    return !is_meant_by(word, each.entry.program, each.entry.id);
  });
  if (jobs.empty())
    throw error(
        fmt::format("no job knows a task, actor or object by the name or id {}. An id takes "
                    "all 32 digits, and a job keeps only its latest runs",
                    quoted_name(word)));
  return job_traces(jobs, true);
}

} // namespace

void show_dashboard(const config::cluster& cluster) {
  const auto secret = load_secret(cluster);
  const auto& head = head_of(cluster);
  const auto report = ask_node(net::dialler(secret), head);
  if (!report.status || !report.status->head)
    throw error(fmt::format("cannot reach {}: {}", describe_head(cluster),
                            report.status ? "that node is not the head" : report.problem));
  const auto bound = config::parse_address(report.status->head->dashboard);
  if (!bound)
    throw error("the head serves no dashboard, as its config has `dashboard = \"off\"`");
  if (config::is_loopback(bound->host) && !net::is_local(head.address))
    fmt::print(stderr, "It is on the head's loopback, so first run: ssh -N -L {}:{} {}\n",
               bound->port, to_string(*bound), head.ssh.empty() ? head.address.host : head.ssh);
  fmt::print("{}\n", dashboard::url_for(*bound, head.address.host, secret));
}

void show_jobs(const whereabouts& where, const history_flags& flags) {
  const auto named = named_jobs(where, flags);
  std::vector<history::job_entry> all;
  try {
    for (auto& each : flags.state_dir ? std::vector<known_job>() : known_jobs(where, flags))
      all.push_back(std::move(each.entry));
  } catch (const error&) {
    // A record outlasts its job's history.
    if (named.empty())
      throw;
  }
  if (flags.json) {
    auto listed = dashboard::jobs_json(all);
    for (const auto& each : named)
      listed.push_back(to_json(each));
    return print_json(listed);
  }
  table rows{{"JOB", "PROGRAM", "STATE", "STARTED", "TIME", "FINISHED", "FAILED", "CRASHES"}};
  for (const auto& each : all)
    rows.push_back({to_string(each.id).substr(0, short_id),
                    printable(each.program) + (is_detached(each.id) ? " (durable)" : ""),
                    word_for(each.state), shown_time(each.started), length_of(each),
                    fmt::format("{}/{}", each.tasks.finished, each.tasks.submitted),
                    std::to_string(each.tasks.failed), std::to_string(each.crashes)});
  if (!all.empty() || named.empty())
    print_rows(rows);
  if (named.empty())
    return;
  fmt::print("{}", all.empty() ? "" : "\n");
  print_named_jobs(named);
}

void explain(const whereabouts& where, const history_flags& flags) {
  const auto jobs = known_jobs(where, flags);
  if (jobs.empty())
    throw error("no job has run on this cluster yet");
  const auto word = flags.subject.value_or("");
  const auto traces =
      word.empty() ? job_traces(jobs, flags.job.has_value()) : traces_of(jobs, word);
  auto all = json::array();
  for (const auto& [job, told] : traces) {
    all.push_back({{"job", to_string(job.entry.id)}, {"program", job.entry.program}});
    all.back().update(to_json(told));
    if (flags.json)
      continue;
    fmt::print("{}", all.size() > 1 ? "\n" : "");
    print_trace(job, told);
  }
  if (flags.json)
    print_json(all);
}

void show_timeline(const whereabouts& where, const history_flags& flags) {
  using history::track;
  const auto job = chosen_job(where, flags);
  const auto kept = job.read(history::only({track::spans, track::marks, track::events}));
  write_timeline(kept, [](std::string_view piece) { fmt::print("{}", piece); });
  if (const auto dropped = kept.dropped(track::spans); dropped > 0)
    fmt::print(stderr,
               "troupe: the first {} runs of {} were not kept; TROUPE_HISTORY sets how much is\n",
               dropped, job.title());
}

} // namespace troupe::cli

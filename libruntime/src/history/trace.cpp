#include "history/trace.hpp"

#include <algorithm>
#include <deque>

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe::history {
namespace {

constexpr std::size_t most_moments = 40;
constexpr std::size_t most_ancestors = 60;

/// The newest task or call with that name, unless an actor has it.
object_id newest_named(const excerpt& kept, const std::string& name) {
  object_id found;
  for (const auto& each : kept.about.members)
    if (each.subject.substr(each.subject.find(' ') + 1) == printable(name))
      found = each.id;
  if (found == object_id{})
    kept.each<span>([&](const span& run) {
      if (is_name_of(name, name_of(kept.about, run)))
        found = run.id;
    });
  return found;
}

moment moment_of(const summary& about, const span& run, bool as_call) {
  auto text = as_call ? titled(subject_of(about, run), run.id) + ' ' : "";
  text += run.thread != 0 ? fmt::format("ran for {} on node {}", format_time(run.length_ns),
                                        node_of(about, run))
                          : "was on node " + node_of(about, run);
  if (run.attempt > 0)
    text += fmt::format(" (attempt {})", run.attempt + std::int64_t{1});
  text += run.outcome == result::returned ? ", and returned"
          : run.outcome == result::failed ? ", and failed"
                                          : ", and was cut short";
  return {about.job.started + run.start_ns, run.note.empty() ? text : text + ": " + run.note};
}

void add_past(trace& told, const excerpt& kept) {
  auto& past = told.past;
  std::vector<mark> marks;
  kept.each<mark>([&](const mark& noted) {
    if (noted.subject == told.id && noted.kind != mark_kind::failure)
      marks.push_back(noted);
  });
  std::deque<span> calls;
  std::int64_t calls_kept = 0;
  kept.each<span>([&](span run) {
    const auto tells_the_same = [&](const mark& noted) { return noted.text == run.note; };
    if (run.id == told.id && told.subject.empty())
      told.subject = subject_of(kept.about, run);
    if (run.id == told.id && std::none_of(marks.begin(), marks.end(), tells_the_same))
      past.push_back(moment_of(kept.about, run, false));
    if (run.actor != told.id)
      return;
    calls.push_back(std::move(run));
    if (constexpr std::int64_t most_calls = 5; ++calls_kept > most_calls)
      calls.pop_front();
  });
  for (const auto& each : calls)
    past.push_back(moment_of(kept.about, each, true));
  if (calls_kept > std::ssize(calls))
    told.notes.push_back(fmt::format("Only the last {} of its calls are shown.", calls.size()));
  for (const auto& each : marks)
    past.push_back({each.time, each.text, each.stack});
  for (const auto& each : kept.about.members) {
    if (each.id == told.id)
      told.subject = each.subject;
    if (each.id == told.id && each.checkpoints > 0)
      past.push_back({each.last_checkpoint,
                      fmt::format("was saved in {} (checkpoint {})",
                                  format_size(each.checkpoint_bytes), each.checkpoints)});
  }
  std::stable_sort(past.begin(), past.end(), [](auto& a, auto& b) { return a.time < b.time; });
  if (past.size() > most_moments)
    past.erase(past.begin(), past.end() - most_moments);
}

/// All that is known of what was made from what.
class lineage_index {
public:
  lineage_index(const excerpt& kept, const protocol::wait_report& said) : about_(kept.about) {
    for (const auto& each : kept.pages)
      excerpt{{}, {each}}.each<span>([&](const span& run) { runs_.emplace_back(run.id, &each); });
    kept.each<mark>([&](const mark& noted) {
      if (noted.kind == mark_kind::rebuild)
        rebuilt_.insert(noted.subject);
    });
    for (const auto& each : said.all)
      live_[each.id] = &each;
  }

  ancestor of(object_id id, int depth) const {
    ancestor found{id, "object", depth, {}, "unknown"};
    if (const auto live = live_.find(id); live != live_.end())
      found = {id, live->second->subject, depth, live->second->inputs,
               live->second->settled ? "done" : "waiting"};
    const auto last =
        std::find_if(runs_.rbegin(), runs_.rend(), [&](auto& each) { return each.first == id; });
    if (last == runs_.rend() || found.state == "waiting")
      return found;
    span run;
    excerpt{{}, {*last->second}}.each<span>([&](const span& each) {
      if (each.id == id)
        run = each;
    });
    found = {id, subject_of(about_, run), depth, run.inputs,
             run.outcome != result::returned ? "failed"
             : rebuilt_.contains(id)         ? "rebuilt"
                                             : "done"};
    if (run.actor != actor_id{})
      found.inputs.push_back(run.actor);
    return found;
  }

private:
  const summary& about_;
  /// Only each run's id and page are kept, as there may be millions of runs.
  std::deque<std::pair<object_id, const std::shared_ptr<const page>*>> runs_;
  id_set rebuilt_;
  id_map<const protocol::object_status*> live_;
};

std::vector<ancestor> lineage_of(object_id id, const lineage_index& known) {
  std::vector<ancestor> all{known.of(id, 0)};
  id_set seen{id};
  for (std::size_t next = 0; next < all.size(); ++next)
    for (const auto input : std::vector(all[next].inputs))
      if (all.size() < most_ancestors && seen.insert(input).second)
        all.push_back(known.of(input, all[next].depth + 1));
  return all;
}

json ids_json(const std::vector<object_id>& ids) {
  auto all = json::array();
  for (const auto id : ids)
    all.push_back(to_string(id));
  return all;
}

} // namespace

std::optional<trace> tell(source& from, const job_entry& job, const std::string& word) {
  trace told{parse_id(word).value_or(object_id{})};
  protocol::wait_report said;
  const auto ask = [&](const protocol::inquiry& about) {
    try {
      if (job.state == job_state::running)
        said = from.inquire(job.id, about);
    } catch (const error& problem) {
      told.notes = {fmt::format("What it is doing now is unknown: {}.", problem.what())};
    }
  };
  ask({.id = told.id, .name = told.id == object_id{} ? word : ""});
  if (!word.empty()) {
    const auto kept = from.read(job.id, only({track::spans, track::marks}));
    if (!said.roots.empty())
      told.id = said.roots.front();
    if (told.id == object_id{}) {
      told.id = newest_named(kept, word);
      if (told.id == object_id{})
        return std::nullopt;
      if (told.notes.empty())
        ask({.id = told.id});
    }
    add_past(told, kept);
    if (!said.all.empty())
      told.subject = said.all.front().subject;
    if (told.subject.empty() && told.past.empty())
      return std::nullopt;
    if (told.subject.empty())
      told.subject = "object";
    told.lineage = lineage_of(told.id, lineage_index(kept, said));
    if (const auto dropped = kept.dropped(track::spans); dropped > 0)
      told.notes.push_back(fmt::format("The job's first {} runs are no longer kept.", dropped));
  }
  told.now = chains_in(said);
  if (said.incomplete)
    told.notes.emplace_back("A node or a worker has not answered, so this may be incomplete.");
  return told;
}

json to_json(const trace& told) {
  json all{{"id", told.id == object_id{} ? json() : json(to_string(told.id))},
           {"subject", told.subject},
           {"cycle", !told.now.empty() && told.now.front().back_to.has_value()},
           {"past", json::array()},
           {"now", json::array()},
           {"lineage", json::array()},
           {"notes", told.notes}};
  for (const auto& each : told.past)
    all["past"].push_back(
        {{"time", seconds_in(each.time)}, {"text", each.text}, {"stack", each.stack}});
  for (const auto& each : told.now) {
    std::vector<object_id> ids(each.links.size());
    std::ranges::transform(each.links, ids.begin(), &protocol::object_status::id);
    all["now"].push_back(
        {{"ids", ids_json(ids)}, {"cycle", each.back_to.has_value()}, {"lines", lines_of(each)}});
  }
  for (const auto& each : told.lineage)
    all["lineage"].push_back({{"id", to_string(each.id)},
                              {"subject", each.subject},
                              {"state", each.state},
                              {"depth", each.depth},
                              {"inputs", ids_json(each.inputs)}});
  return all;
}

} // namespace troupe::history

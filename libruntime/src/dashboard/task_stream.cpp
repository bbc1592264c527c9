#include "dashboard/task_stream.hpp"

#include <algorithm>
#include <map>

namespace troupe::dashboard {
namespace {

constexpr double finest_share = 1.0 / 500;
constexpr std::size_t most_rows = 64;

/// Times are in seconds from the start of the job.
struct block {
  double start;
  double end;
  task_id id;
  function_id function;
  bool failed;
  std::uint64_t runs = 1;
};

using row = std::vector<block>;

/// Puts each block in the first row that is free by then, so that a node has as many rows as it ran
/// things at once, however many threads came and went. With no row left, it merges.
std::vector<row> pack(std::vector<block>& blocks, double finest, std::size_t rows_allowed) {
  std::sort(blocks.begin(), blocks.end(), [](auto& a, auto& b) { return a.start < b.start; });
  std::vector<row> rows;
  for (const auto& next : blocks) {
    auto place = std::find_if(rows.begin(), rows.end(),
                              [&](const row& each) { return each.back().end <= next.start; });
    if (place == rows.end() && rows.size() < rows_allowed) {
      rows.push_back({next});
      continue;
    }
    const bool crowded = place == rows.end();
    auto& before = crowded ? rows.back().back() : place->back();
    if (!crowded && next.end - before.start > finest) {
      place->push_back(next);
      continue;
    }
    before.end = std::max(before.end, next.end);
    ++before.runs;
    if (next.failed && !std::exchange(before.failed, true))
      before.id = next.id;
  }
  return rows;
}

} // namespace

json task_stream(const history::excerpt& kept, std::chrono::milliseconds last) {
  const auto& about = kept.about;
  std::map<std::string_view, std::vector<block>> by_node;
  double from = std::numeric_limits<double>::max();
  double to = 0;
  kept.each<history::span>([&](const history::span& run) {
    if (run.thread == 0 || run.node >= about.nodes.size())
      return;
    const double start = seconds_in(run.start_ns);
    const double end = start + seconds_in(run.length_ns);
    by_node[about.nodes[run.node]].push_back(
        {start, end, run.id, run.function, run.outcome != history::result::returned});
    from = std::min(from, start);
    to = std::max(to, end);
  });
  if (about.job.state == history::job_state::running)
    to = std::max(to, seconds_in(history::now()) - seconds_in(about.job.started));
  from = std::min(from, to);
  if (last.count() > 0)
    from = std::max(from, to - duration(last).count());

  json all{{"from", from},
           {"to", to},
           {"dropped", kept.dropped(history::track::spans)},
           {"rows", json::array()}};
  auto& rows = all["rows"];
  for (auto& [node, blocks] : by_node) {
    std::erase_if(blocks, [&](const block& each) { return each.end < from; });
    const auto allowed = std::max<std::size_t>(1, most_rows / by_node.size());
    for (const auto& each : pack(blocks, (to - from) * finest_share, allowed)) {
      auto shown = json::array();
      for (const auto& one : each) {
        const auto* tally = tally_of(about, one.function);
        shown.push_back({one.start, one.end, tally != nullptr ? tally->name : "?", one.runs,
                         one.failed, to_string(one.id)});
      }
      if (rows.size() < most_rows)
        rows.push_back({{"node", node}, {"blocks", std::move(shown)}});
    }
  }
  return all;
}

} // namespace troupe::dashboard

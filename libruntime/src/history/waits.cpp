#include "history/waits.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "core/wait_graph.hpp"

namespace troupe::history {
namespace {

using protocol::object_status;
using protocol::reliance;
using statuses = id_map<const object_status*>;

wait_graph graph_of(const std::vector<object_status>& all) {
  wait_graph waits;
  for (const auto& each : all)
    if (each.on != reliance::loose)
      waits[each.id] = {each.awaits, each.on == reliance::all ? each.awaits.size() : 1};
  return waits;
}

/// What best explains this one's wait, or null.
const object_status* next_after(const object_status& at, const statuses& all, const id_set& stuck) {
  const object_status* first = nullptr;
  for (const auto id : at.awaits) {
    const auto found = all.find(id);
    if (found != all.end() && stuck.contains(id))
      return found->second;
    if (found != all.end() && first == nullptr)
      first = found->second;
  }
  return first;
}

} // namespace

std::vector<chain> chains_in(const protocol::wait_report& said) {
  statuses all;
  for (const auto& each : said.all)
    all[each.id] = &each;
  const auto stuck = deadlocked(graph_of(said.all));
  std::vector<chain> chains;
  id_set shown;
  std::map<std::tuple<std::string, std::string, bool>, std::size_t> kinds;
  for (const auto root : said.roots) {
    if (!all.contains(root) || shown.contains(root))
      continue;
    const auto* at = all.at(root);
    const auto [kind, fresh] =
        kinds.try_emplace({at->subject, at->state, stuck.contains(root)}, chains.size());
    if (!fresh) {
      ++chains[kind->second].alike;
      continue;
    }
    auto& made = chains.emplace_back();
    for (; at != nullptr && shown.insert(at->id).second; at = next_after(*at, all, stuck))
      made.links.push_back(*at);
    if (at == nullptr)
      continue;
    const auto again = std::ranges::find(made.links, at->id, &object_status::id);
    if (again != made.links.end() && stuck.contains(at->id))
      made.back_to = static_cast<std::size_t>(again - made.links.begin());
    else
      made.joins = *at;
  }
  std::stable_partition(chains.begin(), chains.end(),
                        [](const chain& each) { return each.back_to.has_value(); });
  return chains;
}

std::string titled(const std::string& subject, object_id id) {
  return id == object_id{} ? subject : fmt::format("{} ({})", subject, to_string(id));
}

std::vector<std::string> lines_of(const chain& reasons) {
  constexpr std::size_t shown_at_each_end = 8;
  const auto& links = reasons.links;
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < links.size(); ++i) {
    const auto* lead = i == 0 ? "" : "  -> ";
    if (i < shown_at_each_end || i + shown_at_each_end >= links.size())
      lines.push_back(lead + titled(links[i].subject, links[i].id) + ' ' + links[i].state);
    else if (i == shown_at_each_end)
      lines.push_back(fmt::format("{}{} more, each waiting for the next", lead,
                                  links.size() - 2 * shown_at_each_end));
  }
  if (reasons.joins)
    lines.push_back("  -> " + titled(reasons.joins->subject, reasons.joins->id) + ", as above");
  if (reasons.back_to) {
    const auto& first = links[*reasons.back_to];
    lines.push_back("  -> " + titled(first.subject, first.id) + ", as above");
    lines.emplace_back("This is a cycle of waits: nothing in it can ever finish.");
  }
  if (reasons.alike > 0)
    lines.push_back(fmt::format("  and {} more like {}", reasons.alike, links.front().subject));
  return lines;
}

} // namespace troupe::history

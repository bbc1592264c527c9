#include "history/records.hpp"

#include <algorithm>

#include "core/time.hpp"

namespace troupe::history {
namespace {

template <class Enum> const char* word_among(Enum which, std::initializer_list<const char*> words) {
  const auto place = static_cast<std::size_t>(which);
  return place < words.size() ? words.begin()[place] : "unknown";
}

} // namespace

timestamp now() { return wall_clock_ns(); }

std::uint64_t excerpt::dropped(track which) const {
  const auto oldest = std::ranges::find(pages, which, &page::kept_in);
  return oldest == pages.end() ? 0 : (*oldest)->first;
}

void excerpt::move_past(cursor& from) const {
  for (const auto& each : pages)
    from.at(static_cast<std::size_t>(each->kept_in)) = each->first + each->count;
}

const function_tally* tally_of(const summary& about, function_id function) {
  const auto found =
      std::ranges::lower_bound(about.functions, function, {}, &function_tally::function);
  return found != about.functions.end() && found->function == function ? &*found : nullptr;
}

std::string name_of(const summary& about, const span& run) {
  if (!run.name.empty())
    return run.name;
  const auto* tally = tally_of(about, run.function);
  return tally != nullptr ? tally->name : "?";
}

protocol::task_kind kind_of(const summary& about, const span& run) {
  const auto* tally = tally_of(about, run.function);
  return tally != nullptr ? tally->kind : protocol::task_kind::function;
}

std::string subject_of(const summary& about, const span& run) {
  return protocol::subject_of(kind_of(about, run), no_function, name_of(about, run));
}

std::string node_of(const summary& about, const span& run) {
  return run.node < about.nodes.size() ? about.nodes[run.node] : "?";
}

const char* word_for(protocol::task_kind kind) {
  return word_among(kind == protocol::task_kind::detach ? protocol::task_kind::construct : kind,
                    {"task", "constructor", "call"});
}

const char* word_for(mark_kind kind) {
  return word_among(kind, {"failure", "crash", "recovery", "rebuild", "node"});
}

const char* word_for(job_state state) {
  return word_among(state, {"running", "ended", "lost", "failed"});
}

const char* word_for(member_state state) {
  return word_among(state, {"starting", "alive", "restarting", "ended"});
}

} // namespace troupe::history

#include "history/timeline.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "core/json.hpp"

namespace troupe::history {
namespace {

class timeline_writer {
public:
  timeline_writer(const excerpt& kept, const std::function<void(std::string_view)>& write)
      : about_(kept.about), write_(write) {
    // A node's clock may be behind the driver's, and viewers drop what starts before zero.
    kept.each<span>([&](const span& run) { zero_ = std::min(zero_, run.start_ns); });
    kept.each<user_event>(
        [&](const user_event& logged) { zero_ = std::min(zero_, since_start(logged.time)); });
  }

  void name_processes() {
    const auto name = [&](std::size_t pid, const std::string& text) {
      add({{"name", "process_name"}, {"ph", "M"}, {"pid", pid}, {"args", {{"name", text}}}});
    };
    name(about_.nodes.size() + 1, "job");
    for (std::size_t i = 0; i < about_.nodes.size(); ++i)
      name(i + 1, "node " + about_.nodes[i]);
  }

  /// Formats the JSON directly, as there may be millions of spans.
  void add(const span& run) {
    if (run.thread == 0)
      return;
    auto& label = labels_[{run.function, run.name}];
    if (label.empty())
      label = fmt::format(R"("name":{},"cat":"{}")", to_text(name_of(about_, run)),
                          word_for(kind_of(about_, run)));
    auto more = run.attempt > 0 ? fmt::format(R"(,"attempt":{})", run.attempt) : "";
    if (run.actor != actor_id{})
      more += fmt::format(R"(,"actor":"{}")", to_string(run.actor));
    if (!run.note.empty())
      more += R"(,"error":)" + to_text(run.note);
    if (run.thread == any_thread)
      return add_overlapping(run, label, more);
    add_text(fmt::format(
        R"({{{},"ph":"X","ts":{:.3f},"dur":{:.3f},"pid":{},"tid":{},"args":{{"id":"{}"{}}}}})",
        label, microseconds(run.start_ns), static_cast<double>(run.length_ns) / 1000,
        run.node + std::uint64_t{1}, run.thread, to_string(run.id), more));
  }

  void add(const mark& noted) {
    json details{{"text", noted.text}};
    if (noted.subject != object_id{})
      details["id"] = to_string(noted.subject);
    if (!noted.stack.empty())
      details["stack"] = noted.stack;
    add_instant(word_for(noted.kind), word_for(noted.kind), noted.time, noted.node, details);
  }

  void add(const user_event& logged) {
    add_instant(logged.key, "event", logged.time, logged.node, {{"value", logged.value}});
  }

private:
  std::int64_t since_start(timestamp time) const {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(time) -
                                     static_cast<std::uint64_t>(about_.job.started));
  }
  double microseconds(std::int64_t ns) const {
    return (static_cast<double>(ns) - static_cast<double>(zero_)) / 1000;
  }

  /// As a pair of async events, which viewers put in lanes of their own.
  void add_overlapping(const span& run, const std::string& label, const std::string& more) {
    const auto start = microseconds(run.start_ns);
    const auto end = start + static_cast<double>(run.length_ns) / 1000;
    for (const auto& [phase, time] : {std::pair('b', start), std::pair('e', end)})
      add_text(fmt::format(
          R"({{{0},"ph":"{1}","ts":{2:.3f},"pid":{3},"tid":0,"id":"{4}","args":{{"id":"{4}"{5}}}}})",
          label, phase, time, run.node + std::uint64_t{1}, to_string(run.id), more));
  }

  void add_instant(const std::string& name, const char* category, timestamp time,
                   const std::string& node, const json& details) {
    const auto pid = std::ranges::find(about_.nodes, node) - about_.nodes.begin() + 1;
    add({{"name", name},
         {"cat", category},
         {"ph", "i"},
         {"s", "p"},
         {"ts", microseconds(since_start(time))},
         {"pid", pid},
         {"tid", 0},
         {"args", details}});
  }

  void add(const json& entry) { add_text(to_text(entry)); }
  void add_text(const std::string& entry) {
    write_(std::exchange(separator_, ",\n"));
    write_(entry);
  }

  const summary& about_;
  const std::function<void(std::string_view)>& write_;
  std::int64_t zero_ = 0;
  std::map<std::pair<function_id, std::string>, std::string> labels_;
  const char* separator_ = "\n";
};

} // namespace

void write_timeline(const excerpt& kept, const std::function<void(std::string_view)>& write) {
  const auto& job = kept.about.job;
  timeline_writer out(kept, write);
  write(R"({"traceEvents":[)");
  out.name_processes();
  const auto add = [&](const auto& record) { out.add(record); };
  kept.each<span>(add);
  kept.each<mark>(add);
  kept.each<user_event>(add);
  write(fmt::format("\n],\"displayTimeUnit\":\"ms\",\"otherData\":{}}}\n",
                    to_text({{"job", to_string(job.id)},
                             {"program", job.program},
                             {"started", seconds_in(job.started)},
                             {"dropped_spans", kept.dropped(track::spans)}})));
}

} // namespace troupe::history

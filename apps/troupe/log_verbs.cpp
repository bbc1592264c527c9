// `logs` and `events`.
#include <array>
#include <map>
#include <sstream>
#include <thread>

#include <fmt/format.h>

#include "asking.hpp"
#include "config/secret.hpp"
#include "flags.hpp"
#include "known_jobs.hpp"
#include "named_jobs.hpp"
#include "observe/recent.hpp"
#include "output.hpp"

namespace troupe::cli {
namespace {

using history::track;

constexpr std::chrono::milliseconds follow_period{250};
constexpr std::array level_names{"trace", "debug", "info", "warn", "error", "critical"};
constexpr std::array kind_names{"event", "failure", "crash", "recovery", "rebuild", "node"};

/// A line of either verb.
struct listed {
  history::timestamp time;
  std::string node;
  /// A level, a stream or a kind of event.
  std::string kind;
  std::string text;
  std::string stack{};
  /// Its further fields in JSON.
  json more = json::object();
};

template <class Names>
std::size_t place_among(const Names& names, const char* flag, const std::string& word) {
  const auto found = std::find(names.begin(), names.end(), word);
  if (found == names.end())
    refuse(flag, word, fmt::format("must be one of {}", fmt::join(names, ", ")));
  return static_cast<std::size_t>(found - names.begin());
}

/// Filters and prints lines, as they come in batches.
class listing {
public:
  explicit listing(const history_flags& flags)
      : flags_(flags), tail_(count_in("--tail", flags.tail, INT32_MAX)),
        least_(flags.level ? place_among(level_names, "--level",
                                         flags.level == "warning" ? "warn" : *flags.level)
                           : 0) {
    if (flags.kind)
      place_among(kind_names, "--kind", *flags.kind);
  }

  void add(listed next) {
    if ((!flags_.node || next.node == *flags_.node) &&
        (!flags_.kind || next.kind == *flags_.kind) &&
        (!flags_.key || (next.more.contains("key") && next.more["key"] == *flags_.key)) &&
        next.text.find(flags_.text.value_or("")) != std::string::npos)
      batch_.push_back(std::move(next));
  }

  void add(history::timestamp time, const std::string& node, level severity, std::string text) {
    const auto place = std::min(static_cast<std::size_t>(severity), level_names.size() - 1);
    if (place >= least_)
      add({time, node, level_names.at(place), std::move(text)});
  }

  void print() {
    std::stable_sort(batch_.begin(), batch_.end(),
                     [](auto& a, auto& b) { return a.time < b.time; });
    if (const auto most = std::exchange(tail_, std::nullopt); most && *most < std::ssize(batch_))
      batch_.erase(batch_.begin(), batch_.end() - *most);
    for (const auto& each : std::exchange(batch_, {}))
      flags_.json ? print_as_json(each) : print_as_text(each);
    flush_output();
  }

private:
  static void print_as_json(const listed& one) {
    json all{
        {"time", seconds_in(one.time)}, {"node", one.node}, {"kind", one.kind}, {"text", one.text}};
    all.update(one.more);
    if (!one.stack.empty())
      all["stack"] = one.stack;
    fmt::print("{}\n", to_text(all));
  }

  static void print_as_text(const listed& one) {
    fmt::print("{} {} {}: {}{}\n", shown_time(one.time),
               one.node.empty() ? "-" : printable(one.node), one.kind, printable(one.text),
               one.more.contains("id") ? " (" + one.more["id"].get<std::string>() + ')' : "");
    print_stack(one.stack);
  }

  const history_flags& flags_;
  std::optional<int> tail_;
  std::size_t least_;
  std::vector<listed> batch_;
};

/// Gives `take` all of those tracks, and with --follow their news until the job is over.
void read_job(const known_job& job, const history_flags& flags, std::initializer_list<track> tracks,
              const std::function<void(const history::excerpt&)>& take) {
  auto from = history::only(tracks);
  for (bool first = true;; first = false, std::this_thread::sleep_for(follow_period)) {
    history::excerpt news;
    try {
      news = job.read(from);
    } catch (const net::link_error& problem) {
      if (first)
        throw;
      // A program that runs alone takes its history with it.
      return fmt::print(stderr, "troupe: {} has ended, or cannot be reached: {}\n", job.title(),
                        problem.what());
    }
    if (const auto& nodes = news.about.nodes;
        first && flags.node && std::find(nodes.begin(), nodes.end(), *flags.node) == nodes.end())
      throw error(fmt::format("{} has no node {}; its nodes are {}", job.title(),
                              quoted_text(*flags.node), fmt::join(nodes, ", ")));
    for (const auto each : tracks)
      if (news.dropped(each) > from.at(static_cast<std::size_t>(each)))
        fmt::print(
            stderr,
            "troupe: some of the history of {} was not kept; TROUPE_HISTORY sets how much is\n",
            job.title());
    take(news);
    news.move_past(from);
    if (!flags.follow || news.about.job.state != history::job_state::running)
      return;
  }
}

/// Prints what the driver of a submitted job has, in all of its runs. False if no such job is
/// meant.
bool submitted_logs(const whereabouts& where, const history_flags& flags, listing& out) {
  const auto cluster = flags.file || flags.level ? std::nullopt : cluster_of(where);
  const auto job = cluster ? find_submitted(*cluster, flags.job) : std::nullopt;
  if (!job)
    return false;
  if (job->name != flags.job && job->ended != 0)
    for (const auto& each : known_jobs(where, {}))
      if (each.entry.started > job->ended && !is_detached(each.entry.id) &&
          (!flags.job || is_meant_by(*flags.job, each.entry.program, each.entry.id)))
        return false;
  const auto add = [&](const std::vector<node::printed>& parts) {
    constexpr std::array kinds{"info", "stdout", "stderr"};
    for (const auto& each : parts) {
      std::istringstream lines(each.text);
      for (std::string text; std::getline(lines, text);)
        out.add({each.time, each.node, kinds.at(static_cast<std::size_t>(each.stream)), text});
    }
  };
  const auto so_far = read_output(*cluster, {job->name}, false, add);
  out.print();
  if (flags.follow && !so_far.status)
    read_output(*cluster, {job->name, so_far.next}, true, [&](const auto& parts) {
      add(parts);
      out.print();
    });
  return true;
}

void system_logs(const config::cluster& cluster, const history_flags& flags) {
  listing out(flags);
  const net::dialler dialler(load_secret(cluster));
  auto reports = answered_survey(dialler, cluster, true);
  std::erase_if(reports, [&](auto& each) { return flags.node && each.node.name != *flags.node; });
  if (reports.empty())
    throw error("the cluster has no node " + quoted_text(flags.node.value_or("")));
  std::map<std::string, std::int64_t> read_until;
  for (const auto& each : reports) {
    read_until[each.node.name] = 0;
    if (!each.status)
      fmt::print(stderr, "troupe: node {} does not answer: {}\n", each.node.name, each.problem);
  }
  do {
    const auto news = side_by_side(reports, [&](const node_report& each) {
      try {
        return node::call(dialler, each.node, node::read_log{read_until.at(each.node.name)});
      } catch (const net::link_error&) {
        return std::vector<observe::logged_line>(); // It may come back.
      }
    });
    for (std::size_t i = 0; i < reports.size(); ++i)
      for (const auto& [time, severity, text] : news[i])
        out.add(read_until[reports[i].node.name] = time, reports[i].node.name, severity, text);
    out.print();
  } while (flags.follow && (std::this_thread::sleep_for(2 * follow_period), true));
}

} // namespace

void show_logs(const whereabouts& where, const history_flags& flags) {
  if (flags.system && (flags.job || flags.file))
    throw usage_error("--system is about nodes, and takes no --job or --file");
  if (flags.system)
    return system_logs(node::at_present_head(where.cluster()), flags);
  listing out(flags);
  if (submitted_logs(where, flags, out))
    return;
  read_job(chosen_job(where, flags), flags, {track::lines}, [&](const history::excerpt& news) {
    news.each<history::line>([&](const history::line& each) {
      if (each.source == history::origin::log)
        return out.add(each.time, each.node, each.severity, each.text);
      std::istringstream lines(flags.level ? "" : each.text);
      for (std::string text; std::getline(lines, text);)
        out.add({each.time, each.node,
                 each.source == history::origin::standard_output ? "stdout" : "stderr", text});
    });
    out.print();
  });
}

void show_events(const whereabouts& where, const history_flags& flags) {
  listing out(flags);
  const auto take = [&](const history::excerpt& news) {
    news.each<history::mark>([&](const history::mark& each) {
      listed next{each.time, each.node, word_for(each.kind), each.text, each.stack};
      if (each.subject != object_id{})
        next.more["id"] = to_string(each.subject);
      out.add(std::move(next));
    });
    news.each<history::user_event>([&](const history::user_event& each) {
      const auto cut = each.size > each.value.size() ? "... (" + format_size(each.size) + ')' : "";
      out.add({each.time,
               each.node,
               "event",
               each.key + " = " + each.value + cut,
               {},
               {{"key", each.key}, {"value", each.value}, {"size", each.size}}});
    });
    out.print();
  };
  read_job(chosen_job(where, flags), flags, {track::marks, track::events}, take);
}

} // namespace troupe::cli

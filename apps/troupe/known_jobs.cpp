#include "known_jobs.hpp"

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>

#include <fmt/chrono.h>

#include "config/secret.hpp"
#include "core/text.hpp"
#include "flags.hpp"
#include "history/file.hpp"
#include "named_jobs.hpp"
#include "node/head_dialling.hpp"
#include "node/job_history.hpp"
#include "output.hpp"

namespace troupe::cli {
namespace {

class file_source final : public history::source {
public:
  explicit file_source(std::filesystem::path file) : file_(std::move(file)) {}

  std::vector<history::job_entry> jobs() override {
    return {read({}, history::only({})).about.job};
  }
  history::excerpt read(object_id, const history::cursor& from) override {
    return history::load(file_, from);
  }
  protocol::wait_report inquire(object_id, const protocol::inquiry&) override {
    throw error("it was running when this file was written, and a file cannot be asked");
  }

private:
  std::filesystem::path file_;
};

void add_jobs(std::vector<known_job>& all, const std::shared_ptr<history::source>& from) {
  for (auto& each : from->jobs())
    all.push_back({from, std::move(each)});
}

std::vector<known_job> jobs_of(const config::cluster& cluster) {
  const auto dialler = std::make_shared<net::dialler>(load_secret(cluster));
  std::vector<known_job> all;
  try {
    add_jobs(all, history::remote_source([dialler, cluster] {
               return node::dial_head(*dialler, cluster, net::purpose::history_reader);
             }));
  } catch (const net::link_error& problem) {
    throw error(fmt::format("cannot reach {}: {}", describe_head(cluster), problem.what()));
  }
  return all;
}

std::vector<known_job> jobs_here() {
  constexpr std::size_t id_digits = 32;
  std::set<std::string> names;
  std::ifstream sockets("/proc/self/net/unix");
  for (std::string line; std::getline(sockets, line);)
    if (const auto at = line.find('@' + std::string(node::job_socket_prefix));
        at != std::string::npos)
      names.insert(line.substr(at + 1, node::job_socket_prefix.size() + id_digits));
  std::vector<known_job> all;
  for (const auto& name : names) {
    const auto connect = [name] {
      return net::dial_locally(name, std::make_shared<net::interrupter>());
    };
    try {
      connect();
    } catch (const net::link_error&) {
      continue; // It is another user's, or has just ended.
    }
    try {
      add_jobs(all, history::remote_source(connect));
    } catch (const net::link_error& problem) {
      fmt::print(stderr, "troupe: the driver of job {} does not answer: {}\n",
                 printable(name.substr(node::job_socket_prefix.size(), short_id)), problem.what());
    }
  }
  std::sort(all.begin(), all.end(),
            [](auto& a, auto& b) { return a.entry.started > b.entry.started; });
  return all;
}

std::vector<known_job> all_jobs(const whereabouts& where, const history_flags& flags) {
  std::vector<known_job> all;
  if (flags.file) {
    add_jobs(all, std::make_shared<file_source>(*flags.file));
    return all;
  }
  if (const auto named = config::choose_cluster(where.named))
    return jobs_of(*named);
  if (all = jobs_here(); !all.empty())
    return all;
  if (std::error_code ignored; !std::filesystem::exists(default_config, ignored))
    throw error(
        "no program of yours is running alone on this machine, and no cluster is named. "
        "For a program that has ended, set TROUPE_HISTORY_FILE when it runs, and give --file");
  return jobs_of(where.cluster());
}

} // namespace

std::string known_job::title() const {
  return fmt::format("job {} ({})", printable(entry.program),
                     to_string(entry.id).substr(0, short_id));
}

history::excerpt known_job::read(const history::cursor& from) const {
  if (entry.budget == 0)
    throw error(title() + " keeps no history, as its TROUPE_HISTORY is 0");
  return source->read(entry.id, from);
}

std::vector<known_job> known_jobs(const whereabouts& where, const history_flags& flags) {
  auto all = all_jobs(where, flags);
  if (!flags.job)
    return all;
  auto word = *flags.job;
  const auto is_meant = [&](const known_job& each) {
    return is_meant_by(word, each.entry.program, each.entry.id);
  };
  if (std::ranges::none_of(all, is_meant))
    word = id_or_word(named_jobs(where, flags), word);
  std::erase_if(all, std::not_fn(is_meant));
  if (all.empty())
    throw error(fmt::format("no job is named {}, or has that id; `troupe jobs` lists them",
                            quoted_text(*flags.job)));
  return all;
}

known_job chosen_job(const whereabouts& where, const history_flags& flags) {
  const auto all = known_jobs(where, flags);
  if (all.empty())
    throw error("no job has run on this cluster yet");
  const auto plain =
      std::ranges::find_if(all, [](auto& each) { return !is_detached(each.entry.id); });
  return plain != all.end() ? *plain : all.front();
}

std::optional<config::cluster> cluster_of(const whereabouts& where) {
  if (auto named = config::choose_cluster(where.named))
    return named;
  std::error_code ignored;
  return std::filesystem::exists(default_config, ignored) && jobs_here().empty()
             ? std::optional(where.cluster())
             : std::nullopt;
}

std::string shown_time(history::timestamp time) {
  constexpr std::int64_t billion = 1'000'000'000;
  time = std::max<history::timestamp>(time, 0);
  return fmt::format("{:%F %T}.{:03}", fmt::localtime(time / billion), time % billion / 1'000'000);
}

void print_stack(const std::string& stack) {
  std::istringstream frames(stack);
  for (std::string frame; std::getline(frames, frame);)
    fmt::print("  {}\n", printable(frame));
}

} // namespace troupe::cli

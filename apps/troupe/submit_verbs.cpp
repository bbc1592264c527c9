// `submit` and `wait`, and what `logs` needs for a submitted job.
#include <thread>

#include <unistd.h>

#include "asking.hpp"
#include "config/job_environment.hpp"
#include "config/secret.hpp"
#include "flags.hpp"
#include "named_jobs.hpp"
#include "node/executables.hpp"
#include "output.hpp"

namespace troupe::cli {
namespace {

/// As a shell finds it.
std::filesystem::path executable_named(const std::string& word) {
  std::istringstream folders(word.find('/') == std::string::npos ? environment("PATH").value_or("")
                                                                 : "");
  for (std::string folder; std::getline(folders, folder, ':');)
    if (auto path = std::filesystem::path(folder) / word; ::access(path.c_str(), X_OK) == 0)
      return path;
  return word;
}

variable_map variables_for_driver() {
  auto all = config::variables_for_job(own_environment());
  for (const char* name :
       {"TROUPE_BACKLOG", "TROUPE_HISTORY", "TROUPE_HOST_LIBRARIES", "TROUPE_KILL_SEED",
        "TROUPE_LINEAGE", "TROUPE_LOG", "TROUPE_RESUME_REBUILT"})
    if (const auto value = environment(name))
      all[name] = *value;
  return all;
}

std::string name_for(const submit_flags& flags, std::string program) {
  if (const setting given(flags.name, "--name", "TROUPE_RESUME"); given.text) {
    config::check_job_name(given.source, *given.text);
    return *given.text;
  }
  program.resize(std::min(program.size(), limits::job_name_bytes / 2));
  return (config::is_node_name(program) ? program : "job") + '-' +
         to_string(random_id()).substr(0, short_id);
}

/// A head that is lost meanwhile may have a standby, so it tries each once.
void deliver(const config::cluster& cluster, const node::program& program,
             const node::submit_job& order) {
  const net::dialler dialler(load_secret(cluster));
  for (auto tries_left = head_addresses(cluster).size();;) {
    try {
      program.ship(*node::dial_head(dialler, cluster, net::purpose::executable));
      node::job_line(dialler, cluster).call(order);
      return;
    } catch (const net::link_error& problem) {
      if (--tries_left == 0)
        throw error(fmt::format("cannot reach {}: {}", describe_head(cluster), problem.what()));
    }
  }
}

} // namespace

int submit(const config::cluster& cluster, const submit_flags& flags,
           const std::vector<std::string>& command) {
  constexpr int usual_restarts = 10;
  if (command.empty())
    throw usage_error("give the program to run, as in `troupe submit -- ./program ARGS`");
  const int restarts =
      count_in("--restarts", flags.restarts, INT32_MAX - 1).value_or(usual_restarts);
  const auto file = executable_named(command.front());
  const auto name = name_for(flags, file.filename());
  const auto program = troupe_program_in(file);
  std::error_code gone;
  deliver(cluster, program,
          {{name,
            {file.filename(), program.hash()},
            {command.begin() + 1, command.end()},
            variables_for_driver(),
            std::filesystem::current_path(gone)},
           restarts,
           random_id()});
  if (!flags.wait) {
    fmt::print("{}\n", name);
    return 0;
  }
  const auto show = [](const std::vector<node::printed>& parts) {
    for (const auto& each : parts) {
      if (each.stream == 0)
        fmt::print(stderr, "troupe: {}\n",
                   printable(std::string_view(each.text).substr(0, each.text.size() - 1)));
      else
        fmt::print(each.stream == STDOUT_FILENO ? stdout : stderr, "{}", each.text);
      flush_output();
    }
  };
  return read_output(cluster, {name}, true, show).status.value();
}

int await_job(const config::cluster& cluster, const std::string& word) {
  const auto job = find_submitted(cluster, word);
  if (!job)
    throw error(fmt::format("no job named {} has been submitted; `troupe jobs` lists them",
                            quoted_name(word)));
  const auto last = read_output(cluster, {job->name, UINT64_MAX}, true, [](const auto&) {});
  if (!last.problem.empty())
    fmt::print(stderr, "troupe: job {} {}\n", job->name, printable(last.problem));
  return last.status.value();
}

std::optional<node::named_job> find_submitted(const config::cluster& cluster,
                                              const std::optional<std::string>& word) {
  auto all = ask_head(cluster, node::list_jobs{});
  std::erase_if(all, [&](const node::named_job& each) {
    return each.submitted == 0 ||
           (word && *word != each.name && !is_meant_by(*word, each.program, each.id));
  });
  if (all.empty())
    return std::nullopt;
  return std::ranges::max(
      all, {}, [&](const auto& each) { return std::pair(each.name == word, each.submitted); });
}

node::job_output read_output(const config::cluster& cluster, const node::read_output& wanted,
                             bool follows,
                             const std::function<void(const std::vector<node::printed>&)>& take) {
  const net::dialler dialler(load_secret(cluster));
  node::job_line head(dialler, cluster);
  auto next = wanted;
  for (std::optional<instant> unheard_since;;) {
    node::job_output news;
    try {
      news = head.call(next, cluster.node_timeout);
      unheard_since.reset();
    } catch (const error& problem) {
      unheard_since = unheard_since.value_or(steady_clock::now());
      if (steady_clock::now() - *unheard_since > limits::placement_wait)
        throw error(fmt::format("cannot reach {}: {}. Job {} may still be running",
                                describe_head(cluster), problem.what(), next.name));
    }
    if (!unheard_since && !news.is_known)
      throw error(fmt::format("job {} has been discarded", next.name));
    if (news.has_gap)
      fmt::print(stderr, "troupe: only the last {} of the output of job {} is kept\n",
                 format_size(limits::submitted_output_bytes), next.name);
    take(news.parts);
    if (news.status || (news.is_known && !follows && news.parts.empty()))
      return news;
    next.from = std::max(next.from, news.next);
    if (news.parts.empty())
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

} // namespace troupe::cli

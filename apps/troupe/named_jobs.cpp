// `discard`, and the second table of `jobs`.
#include "named_jobs.hpp"

#include "asking.hpp"
#include "config/secret.hpp"
#include "flags.hpp"
#include "known_jobs.hpp"
#include "node/local_record.hpp"
#include "output.hpp"

namespace troupe::cli {
namespace {

using node::named_job;

/// The places that a verb is about. It has at least one.
struct job_places {
  std::optional<std::filesystem::path> state_dir{};
  std::optional<config::cluster> cluster{};
};

job_places places_of(const whereabouts& where, const history_flags& flags) {
  if (flags.state_dir)
    return {*flags.state_dir};
  if (auto named = config::choose_cluster(where.named))
    return {.cluster = std::move(named)};
  job_places found{environment("TROUPE_STATE_DIR").value_or("troupe-state")};
  if (node::local_jobs(*found.state_dir).empty())
    found.cluster = cluster_of(where);
  return found;
}

std::string state_in_words(const named_job& job) {
  if (job.is_running || job.is_damaged)
    return job.is_running ? "running" : "damaged";
  return job.id != object_id{} ? "resumable" : job.status == 0 ? "ended" : "failed";
}

} // namespace

std::vector<named_job> named_jobs(const whereabouts& where, const history_flags& flags) {
  if (flags.file)
    return {};
  const auto [state_dir, cluster] = places_of(where, flags);
  auto all = cluster ? ask_head(*cluster, node::list_jobs{}) : node::local_jobs(state_dir.value());
  std::erase_if(all, [&](const named_job& each) {
    return flags.job && *flags.job != each.name && !is_meant_by(*flags.job, each.program, each.id);
  });
  return all;
}

std::string id_or_word(const std::vector<named_job>& all, const std::string& word) {
  const auto found = std::ranges::find(all, word, &named_job::name);
  return found != all.end() && found->id != object_id{} ? to_string(found->id) : word;
}

void print_named_jobs(const std::vector<named_job>& all) {
  table rows{
      {"NAME", "PROGRAM", "STATE", "JOB", "FINISHED", "RECORD", "NODE", "RESTARTS", "STATUS"}};
  for (const auto& each : all) {
    const auto if_stored = [&](const std::string& text) {
      return each.id != object_id{} ? text : "-";
    };
    rows.push_back({printable(each.name), each.program.empty() ? "-" : printable(each.program),
                    state_in_words(each), if_stored(to_string(each.id).substr(0, short_id)),
                    if_stored(std::to_string(each.finished)), if_stored(format_size(each.bytes)),
                    each.node.empty() ? "-" : each.node,
                    each.submitted != 0 ? std::to_string(each.restarts) : "-",
                    each.ended != 0 ? std::to_string(each.status) : "-"});
  }
  print_rows(rows);
}

json to_json(const named_job& job) {
  json all{
      {"name", job.name},         {"id", job.id != object_id{} ? json(to_string(job.id)) : json()},
      {"program", job.program},   {"state", state_in_words(job)},
      {"finished", job.finished}, {"record_bytes", job.bytes}};
  if (job.submitted != 0)
    all.update({{"node", job.node},
                {"restarts", job.restarts},
                {"status", job.ended != 0 ? json(job.status) : json()}});
  return all;
}

void discard(const whereabouts& where, const history_flags& flags) {
  const auto& name = flags.job.value();
  const auto [state_dir, cluster] = places_of(where, flags);
  if (!(cluster ? ask_head(*cluster, node::discard_job{name})
                : node::discard_local_job(state_dir.value(), name)))
    throw error(fmt::format("{} has no job named {}; `troupe jobs` lists them",
                            cluster ? "the cluster" : printable(state_dir.value().string()),
                            quoted_name(name)));
  fmt::print("discarded job {}\n", printable(name));
}

} // namespace troupe::cli

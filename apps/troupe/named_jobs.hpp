/// The verbs for jobs that can resume or were submitted. Each throws `error` with one line that
/// names the cause.
#pragma once

#include "core/json.hpp"
#include "history_verbs.hpp"
#include "node/job_calls.hpp"

namespace troupe::cli {

/// Those of --state-dir, or of a cluster that is named, or else of the usual state's folder and of
/// cluster.toml. With --job, only that one.
std::vector<node::named_job> named_jobs(const whereabouts& where, const history_flags& flags);
/// The id of the job that has that name, or else the word itself.
std::string id_or_word(const std::vector<node::named_job>& all, const std::string& word);
void print_named_jobs(const std::vector<node::named_job>& all);
json to_json(const node::named_job& job);
void discard(const whereabouts& where, const history_flags& flags);

struct submit_flags {
  std::optional<std::string> name;
  std::optional<std::string> restarts;
  bool wait = false;
};

/// These two give the status to exit with.
int submit(const config::cluster& cluster, const submit_flags& flags,
           const std::vector<std::string>& command);
int await_job(const config::cluster& cluster, const std::string& word);

/// The submitted job that has that name, or else the newest of that program or id. With no word,
/// the newest of all.
std::optional<node::named_job> find_submitted(const config::cluster& cluster,
                                              const std::optional<std::string>& word);
/// Gives `take` its output from that offset on, and with `follows` until it has ended. Gives the
/// last.
node::job_output read_output(const config::cluster& cluster, const node::read_output& wanted,
                             bool follows,
                             const std::function<void(const std::vector<node::printed>&)>& take);

} // namespace troupe::cli

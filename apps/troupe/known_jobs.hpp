/// Finding the jobs that a verb is about.
#pragma once

#include <memory>
#include <vector>

#include "history/source.hpp"
#include "history_verbs.hpp"

namespace troupe::cli {

struct known_job {
  std::shared_ptr<history::source> source;
  history::job_entry entry;

  /// Such as "job hello (1a2b3c4d)".
  std::string title() const;
  /// Throws `error` if it keeps no history.
  history::excerpt read(const history::cursor& from) const;
};

/// Newest first: that of --file, or those of a cluster that is named, or the user's programs that
/// run alone on this machine, or those of cluster.toml. With --job, only those that it means, and
/// at least one.
std::vector<known_job> known_jobs(const whereabouts& where, const history_flags& flags);

/// The newest of those. Without --job, a detached actor's only if there is no other.
known_job chosen_job(const whereabouts& where, const history_flags& flags);

/// The one that is named, or else that of the default config, unless a program runs alone here.
std::optional<config::cluster> cluster_of(const whereabouts& where);

/// In local time, such as "2026-01-31 12:00:01.123".
std::string shown_time(history::timestamp time);
void print_stack(const std::string& stack);

} // namespace troupe::cli

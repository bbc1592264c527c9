/// The verbs that read jobs' histories. Each throws `error` with one line that names the cause.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "config/choice.hpp"

namespace troupe::cli {

struct history_flags {
  std::optional<std::string> job;
  std::optional<std::string> file;
  std::optional<std::string> state_dir;
  std::optional<std::string> subject;
  std::optional<std::string> tail;
  std::optional<std::string> node;
  std::optional<std::string> text;
  std::optional<std::string> level;
  std::optional<std::string> kind;
  std::optional<std::string> key;
  bool follow = false;
  bool system = false;
  bool json = false;
};

struct whereabouts {
  config::choice named;
  /// That cluster, or else the one of cluster.toml.
  std::function<config::cluster()> cluster;
};

void show_dashboard(const config::cluster& cluster);
void show_jobs(const whereabouts& where, const history_flags& flags);
void explain(const whereabouts& where, const history_flags& flags);
void show_timeline(const whereabouts& where, const history_flags& flags);
void show_logs(const whereabouts& where, const history_flags& flags);
void show_events(const whereabouts& where, const history_flags& flags);

} // namespace troupe::cli

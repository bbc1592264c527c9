/// The verbs of the `troupe` program. Each throws `error` with one line that names the cause.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/cluster.hpp"

namespace troupe::cli {

/// As they were typed, for a node that is not in a config file.
struct node_flags {
  std::optional<std::string> name;
  std::optional<std::string> address;
  std::optional<std::string> listen;
  std::optional<std::string> cpus;
  std::optional<std::string> gpus;
  std::optional<std::string> store;
  std::optional<std::string> resources;
  std::optional<std::string> max_slots;
  std::optional<std::string> node_timeout;
  std::optional<std::string> drain_on_stop;
};

/// False if there is such a file already.
bool write_if_absent(const std::filesystem::path& file, std::string_view text);
void init(const std::filesystem::path& file);
void check(const config::cluster& cluster, bool json);
void run_node(config::cluster cluster, const node_flags& flags);

void up(const config::cluster& cluster);
void down(const config::cluster& cluster);
/// What `up` and `down` run over ssh. `start_here` reads the secret from its input.
void start_here(const config::cluster& cluster, const std::vector<std::string>& names);
void stop_here(const config::cluster& cluster, const std::vector<std::string>& names);

void status(const config::cluster& cluster, bool json);
void actors(const config::cluster& cluster, bool json);
void ping(const config::cluster& cluster, const std::optional<std::string>& address);

void drain(const config::cluster& cluster, const std::string& name,
           const std::optional<std::string>& timeout);
void cancel_drain(const config::cluster& cluster, const std::string& name);
void stop(const config::cluster& cluster, const std::string& target);

void backup(const config::cluster& cluster, const std::filesystem::path& file);
void restore(const config::cluster& cluster, const std::filesystem::path& file);

struct upgrade_mode {
  bool dry_run = false;
  bool replay = false;
};
void upgrade(const config::cluster& cluster, const std::string& actor,
             const std::filesystem::path& program, upgrade_mode mode);

} // namespace troupe::cli

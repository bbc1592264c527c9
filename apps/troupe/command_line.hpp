/// The verbs, and their flags.
#pragma once

#include <CLI/CLI.hpp>

#include "config/choice.hpp"
#include "coordination_verbs.hpp"
#include "core/machine.hpp"
#include "entity_verbs.hpp"
#include "flags.hpp"
#include "history_verbs.hpp"
#include "launch.hpp"
#include "named_jobs.hpp"
#include "node/head_dialling.hpp"
#include "verbs.hpp"

namespace troupe::cli {

/// What the command line has said.
struct typed {
  config::choice cluster;
  node_flags node;
  std::string target;
  std::string program;
  std::optional<std::string> address;
  std::optional<std::string> timeout;
  std::vector<std::string> names;
  host_flags hosts;
  std::optional<std::string> port;
  launch_flags launch;
  submit_flags submit;
  coordination_flags coordination;
  history_flags history;
  entity_flags entities;
  /// What `take_operands` has kept from the parser.
  std::vector<std::string> operands;
  int status = 0;
  bool json = false;
  bool cancel = false;
  upgrade_mode upgrade;

  std::string file() const {
    if (cluster.head)
      throw CLI::ValidationError("this verb needs a config, and takes no --head");
    return cluster.file.value_or(environment("TROUPE_CLUSTER").value_or(default_config));
  }

  void write_config_for_hosts() const {
    if (const auto listed = hosts_in(hosts))
      write_config_for(*listed, count_in("--port", port, UINT16_MAX, 1).value_or(7101), file());
  }

  config::cluster chosen(bool needs_file = false) const {
    auto found = needs_file ? std::nullopt : config::choose_cluster(cluster);
    if (!found) {
      auto with_file = cluster;
      with_file.file = file();
      if (std::error_code ignored; !cluster.file && with_file.file == default_config &&
                                   !std::filesystem::exists(default_config, ignored))
        throw error("this verb needs a cluster, and there is no cluster.toml here. Name one with "
                    "--config or TROUPE_CLUSTER, or make one with `troupe init`");
      found = config::choose_cluster(with_file);
    }
    return found ? *found : throw error("--config names no file");
  }

  config::cluster at_present_head() const { return node::at_present_head(chosen()); }
};

/// Parsing then fills `given`, and carries out the verb.
void add_verbs(CLI::App& app, typed& given);

} // namespace troupe::cli

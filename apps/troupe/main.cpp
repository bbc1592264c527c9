#include <cstdio>
#include <exception>
#include <string>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "core/descriptor.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"
#include "node/daemon.hpp"
#include "verbs.hpp"

namespace {

using namespace troupe;

constexpr int usage_status = 2;

int run(int argc, char** argv) {
  CLI::App app("Runs and inspects Troupe clusters.", "troupe");
  app.set_version_flag("--version", "troupe " TROUPE_VERSION);
  app.require_subcommand(0, 1);
  auto file = environment("TROUPE_CLUSTER").value_or("cluster.toml");
  std::string node_name;
  bool json = false;

  const auto with_config = [&](CLI::App* command) {
    command
        ->add_option("-c,--config", file,
                     "The cluster's config (default: TROUPE_CLUSTER, or cluster.toml)")
        ->type_name("FILE");
    return command;
  };
  with_config(&app);
  const auto verb = [&](const char* name, const char* help, const std::function<void()>& action) {
    return with_config(app.add_subcommand(name, help)->callback(action));
  };
  const auto cluster = [&] { return config::load_cluster(file); };

  verb("init", "Make the secret, and a starting config if there is none", [&] { cli::init(file); });
  verb("check", "Validate a config", [&] {
    cli::check(cluster(), json);
  })->add_flag("--json", json, "Print the config resolved");
  verb("up", "Start the nodes that are missing, and wait for them to join",
       [&] { cli::up(cluster()); });
  verb("down", "Stop this host's nodes", [&] { cli::down(cluster()); });
  verb("node", "Run one node in the foreground",
       [&] {
         const auto all = cluster();
         node::run_daemon(all, node_named(all, node_name));
       })
      ->add_option("--name", node_name, "The node's name in the config")
      ->required();
  verb("status", "Show nodes, resources, jobs and actors", [&] {
    cli::status(cluster(), json);
  })->add_flag("--json", json, "Print JSON");

  try {
    if (argc > 1 && argv[1][0] != '-' &&
        app.get_subcommands([&](CLI::App* each) { return each->check_name(argv[1]); }).empty())
      throw CLI::ValidationError("unknown verb " + quoted_text(argv[1]));
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& problem) {
    fmt::print(stderr, "troupe: {}; see `troupe --help`\n", printable(problem.what()));
    return usage_status;
  }
  if (!app.get_subcommands().empty())
    return 0;
  fmt::print(stderr, "{}", app.help());
  return usage_status;
}

} // namespace

int main(int argc, char** argv) {
  fill_standard_streams();
  try {
    return run(argc, argv);
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "troupe: %s\n", printable(problem.what()).c_str());
    return 1;
  }
}

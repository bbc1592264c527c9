#include <cstdio>
#include <exception>
#include <string>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "config/choice.hpp"
#include "core/descriptor.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"
#include "net/tcp.hpp"
#include "verbs.hpp"

namespace {

using namespace troupe;

constexpr int usage_status = 2;

/// What the command line has said.
struct typed {
  config::choice cluster;
  cli::node_flags node;
  std::string target;
  std::string program;
  std::optional<std::string> address;
  std::optional<std::string> timeout;
  std::vector<std::string> names;
  bool json = false;
  bool cancel = false;

  std::string file() const {
    if (cluster.head)
      throw CLI::ValidationError("this verb needs a config, and takes no --head");
    return cluster.file.value_or(environment("TROUPE_CLUSTER").value_or("cluster.toml"));
  }

  config::cluster chosen(bool needs_file = false) const {
    auto found = needs_file ? std::nullopt : config::choose_cluster(cluster);
    if (!found) {
      auto with_file = cluster;
      with_file.file = file();
      found = config::choose_cluster(with_file);
    }
    return found ? *found : throw error("--config names no file");
  }
};

void add_node_flags(CLI::App& verb, typed& given) {
  auto& flags = given.node;
  const auto add = [&](const char* flag, std::optional<std::string>& value, const char* kind,
                       const char* help) { verb.add_option(flag, value, help)->type_name(kind); };
  add("--name", flags.name, "NAME",
      "Its name in the config, or with --head any (default: the host's)");
  add("--drain-on-stop", flags.drain_on_stop, "TIME",
      "On SIGTERM, drain for up to this long first");
  add("--node-timeout", flags.node_timeout, "TIME",
      "How long a link to another node may be silent");
  add("--address", flags.address, "HOST:PORT",
      "With --head: where others reach it (default: found)");
  add("--listen", flags.listen, "HOST:PORT",
      "With --head: where it binds (default: any free port)");
  add("--cpus", flags.cpus, "N", "With --head: its slots for tasks (default: all cores)");
  add("--gpus", flags.gpus, "N", "With --head: its GPUs");
  add("--store", flags.store, "SIZE", "With --head: its shared memory (default: 30% of memory)");
  add("--resources", flags.resources, "LIST",
      "With --head: its custom resources, such as ssd=1,licence=4");
  add("--state-dir", given.cluster.state_dir, "FOLDER",
      "With --head: for its files (default: ~/.local/state/troupe)");
}

void add_verbs(CLI::App& app, typed& given) {
  const auto with_cluster = [&](CLI::App* command) {
    auto* file = command
                     ->add_option("-c,--config", given.cluster.file,
                                  "The cluster's config (default: TROUPE_CLUSTER, or cluster.toml)")
                     ->type_name("FILE");
    command
        ->add_option("--head", given.cluster.head,
                     "The head's address, in place of a config (default: TROUPE_HEAD)")
        ->type_name("HOST:PORT")
        ->excludes(file);
    command
        ->add_option("--secret-file", given.cluster.secret_file,
                     "The cluster's secret (default: TROUPE_SECRET_FILE, or as in the config)")
        ->type_name("FILE");
    return command;
  };
  with_cluster(&app);
  const auto verb = [&](const char* name, const char* help, const std::function<void()>& action) {
    return with_cluster(app.add_subcommand(name, help)->callback(action));
  };

  verb("init", "Make the secret, and a starting config if there is none",
       [&] { cli::init(given.file()); });
  verb("check", "Validate a config", [&] {
    cli::check(given.chosen(true), given.json);
  })->add_flag("--json", given.json, "Print the config resolved");
  verb("up", "Start the nodes that are missing, here or over ssh, and wait for them to join",
       [&] { cli::up(given.chosen(true)); });
  verb("down", "Stop the nodes of the config", [&] { cli::down(given.chosen(true)); });
  // Those four need a config.
  for (auto* each : app.get_subcommands({}))
    each->remove_option(each->get_option("--head"));
  add_node_flags(*verb("node", "Run one node in the foreground",
                       [&] { cli::run_node(given.chosen(), given.node); }),
                 given);
  verb("status", "Show nodes, resources, jobs and actors", [&] {
    cli::status(given.chosen(), given.json);
  })->add_flag("--json", given.json, "Print JSON");
  verb("actors", "List the detached actors", [&] {
    cli::actors(given.chosen(), given.json);
  })->add_flag("--json", given.json, "Print JSON");
  verb("ping", "Succeed if a node answers, and has joined since it started", [&] {
    cli::ping(given.chosen(), given.address);
  })->add_option("address", given.address, "The node's host:port (default: the head's)");

  auto* drain = verb("drain", "Have a node hand over its actors and objects, and leave", [&] {
    given.cancel ? cli::cancel_drain(given.chosen(), given.target)
                 : cli::drain(given.chosen(), given.target, given.timeout);
  });
  drain->add_option("node", given.target, "The node's name")->required();
  drain->add_option("--timeout", given.timeout, "Stop waiting after this long, such as 5min")
      ->type_name("TIME");
  drain->add_flag("--cancel", given.cancel, "End a drain, so that the node takes work again");
  verb("stop", "Stop a job or an actor. A detached actor's state is deleted",
       [&] { cli::stop(given.chosen(), given.target); })
      ->add_option("target", given.target, "A name, or 4 or more first digits of an id")
      ->required();
  auto* upgrade = verb("upgrade", "Have a detached actor go on in another program, with its state",
                       [&] { cli::upgrade(given.chosen(), given.target, given.program); });
  upgrade->add_option("actor", given.target, "Its name, or 4 or more first digits of its id")
      ->required();
  upgrade->add_option("program", given.program, "The executable")->required();

  // An empty group hides them from the help.
  verb("start-here", "For `up`", [&] { cli::start_here(given.chosen(true), given.names); })
      ->group("")
      ->add_option("nodes", given.names);
  verb("stop-here", "For `down`", [&] { cli::stop_here(given.chosen(true), given.names); })
      ->group("")
      ->add_option("nodes", given.names);
}

int run(int argc, char** argv) {
  CLI::App app("Runs and inspects Troupe clusters.", "troupe");
  app.set_version_flag("--version", std::string("troupe ") + net::release());
  app.require_subcommand(0, 1);
  typed given;
  add_verbs(app, given);
  std::vector<std::string> words(argv + 1, argv + argc);
  if (!words.empty() && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  std::string command = "troupe";
  try {
    if (!words.empty() && !words[0].starts_with('-')) {
      if (app.get_subcommands([&](CLI::App* each) { return each->check_name(words[0]); }).empty())
        throw CLI::ValidationError("unknown verb " + quoted_text(words[0]));
      command += ' ' + words[0];
    }
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& problem) {
    fmt::print(stderr, "troupe: {}; see `{} --help`\n", printable(problem.what()), command);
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

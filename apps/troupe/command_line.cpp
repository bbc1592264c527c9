#include "command_line.hpp"

#include <map>
#include <tuple>

namespace troupe::cli {
namespace {

/// Adds options whose values are kept as text, so that their errors are ours.
auto adder_for(CLI::App& verb) {
  return [&verb](const char* flag, std::optional<std::string>& value, const char* kind,
                 const char* help) { return verb.add_option(flag, value, help)->type_name(kind); };
}

void add_host_flags(CLI::App& verb, typed& given) {
  const auto add = adder_for(verb);
  add("--hostfile,--machinefile", given.hosts.hostfile, "FILE",
      "The hosts of an Open MPI hostfile");
  add("-H,--host", given.hosts.list, "LIST", "These hosts, such as a:2,b");
}

void add_launch_flags(CLI::App& verb, typed& given) {
  auto& flags = given.launch;
  const auto add = adder_for(verb);
  verb.add_option("command", given.operands, "The program and its arguments, after any --");
  add("-n,--np", flags.ranks, "N", "How many ranks (default: one for each free slot)");
  add("--nodes", flags.nodes, "M", "On exactly this many nodes");
  add("--map-by", flags.map_by, "slot|node",
      "Fill each node in turn (default), or give each one rank in turn");
  verb.add_flag("--oversubscribe", flags.oversubscribe, "Let ranks share CPUs if too few are free");
  add_host_flags(verb, given);
  add("--cpus", flags.cpus, "N", "For each rank (default: 1)");
  add("--gpus", flags.gpus, "N", "For each rank");
  verb.add_flag("--wait", flags.wait, "Wait for slots that others have");
  add("--timeout", flags.timeout, "TIME", "Wait for them for this long");
  add("--restarts", flags.restarts, "N", "Start all ranks again after a failure, this many times");
  verb.add_flag("--dry-run", flags.dry_run, "Print each rank's node, and run nothing");
  verb.add_flag("--json", given.json, "With --dry-run: print JSON");
}

void add_kv_flags(CLI::App& verb, typed& given) {
  auto& flags = given.coordination;
  const auto add = adder_for(verb);
  verb.add_option("action", given.operands,
                  "put KEY [VALUE] (default: the input), get KEY, list [KEY] or delete KEY");
  add("--group", flags.group, "NAME", "That group's keys, in place of the cluster's");
  add("--timeout", flags.timeout, "TIME", "Fail after this long");
  verb.add_flag("--replace", flags.replace, "For put: even if the key has a value");
  verb.add_flag("--no-wait", flags.no_wait, "For get: fail if the key has no value yet");
  verb.add_flag("--raw", flags.raw, "For get: add no newline");
  verb.add_flag("--json", given.json, "For list: print JSON, with the values");
}

void add_entity_flags(CLI::App& verb, typed& given) {
  verb.add_option("action", given.operands,
                  "list TYPE, count TYPE, show TYPE KEY, export TYPE or delete TYPE KEY "
                  "(default: list the types)");
  verb.add_flag("--all", given.entities.all, "For delete: every entity of the type");
  adder_for(verb)("--state-dir", given.entities.state_dir, "FOLDER",
                  "Those of a program that runs alone, in place of a cluster's");
  verb.add_flag("--json", given.json, "Print JSON");
}

void add_barrier_flags(CLI::App& verb, typed& given) {
  auto& flags = given.coordination;
  const auto add = adder_for(verb);
  verb.add_option("id", given.operands, "Names the barrier");
  add("--rank", flags.rank, "N", "Which caller this is, from 0 (default: TROUPE_RANK)");
  add("--size", flags.size, "N", "How many must call (default: TROUPE_SIZE)");
  add("--group", flags.group, "NAME", "Names those callers (default: TROUPE_GROUP, or ranks-SIZE)");
  add("--generation", flags.generation, "N", "Which use of the id this is, as in a loop");
  add("--timeout", flags.timeout, "TIME", "Fail after this long, and name who is missing");
}

void add_node_flags(CLI::App& verb, typed& given) {
  auto& flags = given.node;
  const auto add = adder_for(verb);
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
  add("--max-slots", flags.max_slots, "N", "With --head: the most slots that allocations may have");
  add("--state-dir", given.cluster.state_dir, "FOLDER",
      "With --head: for its files (default: ~/.local/state/troupe)");
}

void add_state_dir(CLI::App& verb, typed& given) {
  adder_for(verb)(
      "--state-dir", given.history.state_dir, "FOLDER",
      "The records of programs that run alone (default: TROUPE_STATE_DIR, or troupe-state)");
}

void add_submit_flags(CLI::App& verb, typed& given) {
  const auto add = adder_for(verb);
  verb.add_option("command", given.operands, "The program and its arguments, after any --");
  add("--name", given.submit.name, "NAME",
      "It resumes any record of that name (default: a new one)");
  add("--restarts", given.submit.restarts, "N",
      "How often its driver may be started again (default: 10)");
  verb.add_flag("--wait", given.submit.wait, "Print its output, and exit with its status");
}

void add_history_flags(CLI::App& verb, typed& given) {
  auto& flags = given.history;
  const auto add = adder_for(verb);
  const auto& name = verb.get_name();
  add(name == "explain" ? "--job" : "job,--job", flags.job, "JOB",
      "Its program's name, or 4 or more first digits of its id");
  add("--file", flags.file, "FILE", "The job that wrote this TROUPE_HISTORY_FILE");
  if (name == "timeline")
    return;
  verb.add_flag("--json", flags.json, "Print JSON");
  if (name == "jobs")
    return add_state_dir(verb, given);
  if (name == "explain")
    return void(verb.add_option("subject", flags.subject,
                                "The id or name of a task, actor or object (default: all jobs)"));
  verb.add_flag("-f,--follow", flags.follow, "Go on printing until the job ends");
  add("-n,--tail", flags.tail, "N", "Start with only the last N");
  add("--node", flags.node, "NAME", "Only that node's");
  add("--grep", flags.text, "TEXT", "Only those that hold this text");
  if (name == "events") {
    add("--kind", flags.kind, "KIND", "Only event, failure, crash, recovery, rebuild or node");
    add("--key", flags.key, "KEY", "Only those of log_event with that key");
  } else {
    add("--level", flags.level, "LEVEL", "Only log lines of that level or above, such as warn");
    verb.add_flag("--system", flags.system, "The nodes' own logs, in place of a job's");
  }
}

/// Every verb that is listed must have one.
const char* example_of(const std::string& verb) {
  static const std::map<std::string, const char*> examples{
      {"init", "troupe init --config cluster.toml"},
      {"check", "troupe check --config cluster.toml --json"},
      {"up", "troupe up --host 10.0.0.1:8,10.0.0.2:8"},
      {"down", "troupe down --config cluster.toml"},
      {"node", "troupe node --head 10.0.0.1:7101 --secret-file secret --gpus 2"},
      {"status", "troupe status --json"},
      {"actors", "troupe actors --json"},
      {"entities", "troupe entities show customer alice"},
      {"ping", "troupe ping 10.0.0.2:7101"},
      {"launch", "troupe launch -n 4 --map-by node -- ./solver --steps 100"},
      {"submit", "troupe submit --name sweep -- ./sweep --steps 100"},
      {"wait", "troupe wait sweep && ./report"},
      {"discard", "troupe discard sweep"},
      {"kv", "troupe kv put run/7/address 10.0.0.2:9000"},
      {"barrier", "troupe launch -n 4 -- sh -c './prepare && troupe barrier ready && ./solve'"},
      {"groups", "troupe groups --remove training"},
      {"drain", "troupe drain b --timeout 5min"},
      {"stop", "troupe stop my_program"},
      {"upgrade", "troupe upgrade tally ./tally_v2"},
      {"backup", "troupe backup head-$(date +%F).backup"},
      {"restore", "troupe down && troupe restore head.backup && troupe up"},
      {"dashboard", "xdg-open \"$(troupe dashboard)\""},
      {"jobs", "troupe jobs --json"},
      {"explain", "troupe explain train_model"},
      {"logs", "troupe logs --follow --node b --grep epoch"},
      {"events", "troupe events --kind crash"},
      {"timeline", "troupe timeline > trace.json   # for ui.perfetto.dev"}};
  return examples.at(verb);
}

} // namespace

void add_verbs(CLI::App& app, typed& given) {
  const auto with_cluster = [&](CLI::App* command) {
    const auto add = adder_for(*command);
    auto* file = add("-c,--config", given.cluster.file, "FILE",
                     "The cluster's config (default: TROUPE_CLUSTER, or cluster.toml)");
    add("--head", given.cluster.head, "HOST:PORT",
        "The head's address and its standbys', with commas, in place of a config (default: "
        "TROUPE_HEAD)")
        ->excludes(file);
    add("--secret-file", given.cluster.secret_file, "FILE",
        "The cluster's secret (default: TROUPE_SECRET_FILE, or as in the config)");
    return command;
  };
  with_cluster(&app);
  const auto verb = [&](const char* name, const char* help, const std::function<void()>& action) {
    return with_cluster(app.add_subcommand(name, help)->callback(action));
  };

  auto* init = verb("init", "Make the secret, and a starting config if there is none", [&] {
    given.write_config_for_hosts();
    cli::init(given.file());
  });
  verb("check", "Validate a config", [&] {
    cli::check(given.chosen(true), given.json);
  })->add_flag("--json", given.json, "Print the config resolved");
  auto* up = verb(
      "up", "Start the nodes that are missing, here or over ssh, and wait for them to join", [&] {
        given.write_config_for_hosts();
        cli::up(given.chosen(true));
      });
  for (auto* each : {init, up}) {
    add_host_flags(*each, given);
    adder_for (*each)("--port", given.port, "N", "With those: each node's port (default: 7101)");
  }
  verb("down", "Stop the nodes of the config", [&] { cli::down(given.chosen(true)); });
  // Those four need a config.
  for (auto* each : app.get_subcommands({}))
    each->remove_option(each->get_option("--head"));
  add_node_flags(*verb("node", "Run one node in the foreground",
                       [&] { cli::run_node(given.chosen(), given.node); }),
                 given);
  verb("status", "Show nodes, resources, jobs and actors", [&] {
    cli::status(given.at_present_head(), given.json);
  })->add_flag("--json", given.json, "Print JSON");
  verb("actors", "List the detached actors", [&] {
    cli::actors(given.at_present_head(), given.json);
  })->add_flag("--json", given.json, "Print JSON");
  add_entity_flags(*verb("entities", "List, count, show, export or delete entities",
                         [&] {
                           cli::entities([&] { return given.at_present_head(); }, given.entities,
                                         given.operands, given.json);
                         }),
                   given);
  verb("ping", "Succeed if a node answers, and has joined since it started", [&] {
    cli::ping(given.address ? given.chosen() : given.at_present_head(), given.address);
  })->add_option("address", given.address, "The node's host:port (default: the head's)");

  add_launch_flags(*verb("launch", "Run a program as ranks, each in a slot of its own",
                         [&] {
                           given.status = cli::launch(given.cluster, given.launch, given.hosts,
                                                      given.operands, given.json);
                         }),
                   given);
  add_submit_flags(
      *verb("submit", "Run a program's driver on the cluster, and resume it if that is lost",
            [&] { given.status = cli::submit(given.chosen(), given.submit, given.operands); }),
      given);
  verb("wait", "Wait for a submitted job, and exit with its status",
       [&] { given.status = cli::await_job(given.chosen(), given.target); })
      ->add_option("job", given.target, "Its name")
      ->required();
  add_kv_flags(
      *verb("kv", "Put, get, list or delete the cluster's keys",
            [&] { cli::kv(given.cluster, given.coordination, given.operands, given.json); }),
      given);
  add_barrier_flags(*verb("barrier", "Wait until all ranks have come this far",
                          [&] { cli::barrier(given.cluster, given.coordination, given.operands); }),
                    given);
  auto* groups = verb("groups", "List the coordination groups",
                      [&] { cli::groups(given.cluster, given.coordination, given.json); });
  groups->add_flag("--json", given.json, "Print JSON");
  adder_for (*groups)("--remove", given.coordination.remove, "NAME",
                      "Remove that one, with its keys and barriers");

  auto* drain = verb("drain", "Have a node hand over its actors and objects, and leave", [&] {
    given.cancel ? cli::cancel_drain(given.at_present_head(), given.target)
                 : cli::drain(given.at_present_head(), given.target, given.timeout);
  });
  drain->add_option("node", given.target, "The node's name")->required();
  drain->add_option("--timeout", given.timeout, "Stop waiting after this long, such as 5min")
      ->type_name("TIME");
  drain->add_flag("--cancel", given.cancel, "End a drain, so that the node takes work again");
  verb("stop", "Stop a job or an actor. A detached actor's state is deleted",
       [&] { cli::stop(given.at_present_head(), given.target); })
      ->add_option("target", given.target, "A name, or 4 or more first digits of an id")
      ->required();
  auto* upgrade =
      verb("upgrade", "Have a detached actor or a type of entity go on in another program", [&] {
        cli::upgrade(given.at_present_head(), given.target, given.program, given.upgrade);
      });
  upgrade->add_option("actor", given.target, "Its name, or 4 or more first digits of an actor's id")
      ->required();
  upgrade->add_option("program", given.program, "The executable")->required();
  upgrade->add_flag("--dry-run", given.upgrade.dry_run,
                    "Only check that the program can load the state, and say what it changes");
  upgrade->add_flag("--replay", given.upgrade.replay,
                    "If the old program cannot save, run its last calls again in the new one");

  verb("backup", "Copy the head's state to a new file, even while it is in use",
       [&] { cli::backup(given.at_present_head(), given.target); })
      ->add_option("file", given.target, "Where to")
      ->required();
  verb("restore", "Give a stopped head the state of a backup, and keep its old one aside",
       [&] { cli::restore(given.chosen(true), given.target); })
      ->add_option("file", given.target, "What `troupe backup` has written")
      ->required();

  verb("dashboard", "Print the dashboard's URL, with its token",
       [&] { cli::show_dashboard(given.at_present_head()); });
  const auto where = [&] {
    return cli::whereabouts{given.cluster, [&] { return given.chosen(); }};
  };
  auto* discard = verb("discard", "Remove what is stored of a job that can resume or was submitted",
                       [&, where] { cli::discard(where(), given.history); });
  discard->add_option("job", given.history.job, "Its name")->required();
  add_state_dir(*discard, given);
  for (const auto& [name, help, action] :
       {std::tuple("jobs", "List the jobs that are running, have lately ended, or can resume",
                   &cli::show_jobs),
        {"explain", "Say what a job, task or actor has done, and waits for", &cli::explain},
        {"logs", "Print what a job has logged, and its tasks have printed", &cli::show_logs},
        {"events", "Print a job's crashes and recoveries, and what it gave log_event",
         &cli::show_events},
        {"timeline", "Print a job's runs as Chrome trace JSON, for Perfetto", &cli::show_timeline}})
    add_history_flags(*verb(name, help, [&, where, run = action] { run(where(), given.history); }),
                      given);
  for (auto* each : app.get_subcommands({}))
    each->footer(std::string("Example: ") + example_of(each->get_name()));

  // An empty group hides them from the help.
  verb("start-here", "For `up`", [&] { cli::start_here(given.chosen(true), given.names); })
      ->group("")
      ->add_option("nodes", given.names);
  verb("stop-here", "For `down`", [&] { cli::stop_here(given.chosen(true), given.names); })
      ->group("")
      ->add_option("nodes", given.names);
}

} // namespace troupe::cli

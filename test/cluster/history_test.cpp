// What the `troupe` program says of jobs that run, are stuck, or have ended.
#include <troupe/testing.hpp>

#include "core/limits.hpp"
#include "work.hpp"

BOOST_AUTO_TEST_SUITE(history_test)

using namespace test;
using nlohmann::json;

namespace {

using words = std::vector<std::string>;
using verb_runner = std::function<finished(words)>;

verb_runner on(const cluster_files& nodes) {
  return [&nodes](words all) { return nodes.troupe(std::move(all)); };
}

/// Adds those words to each command.
verb_runner with(const words& more) {
  return [more](words all) {
    all.insert(all.begin(), "troupe");
    all.insert(all.end(), more.begin(), more.end());
    return run(std::move(all));
  };
}

/// Gives all that the verb prints, once that holds all the parts.
template <class... Parts>
std::string once_it_says(const verb_runner& troupe, const words& verb, const Parts&... parts) {
  finished last;
  eventually([&] {
    last = troupe(verb);
    return ((last.out.find(parts) != std::string::npos) && ...);
  });
  for (const char* part : {parts...})
    BOOST_TEST(contains(last.out + last.err, part));
  return last.out;
}

std::ptrdiff_t count_of(const json& trace, const std::string& name, const char* phase) {
  const auto& all = trace["traceEvents"];
  return std::count_if(all.begin(), all.end(), [&](const json& each) {
    return each["name"] == name && each["ph"] == phase;
  });
}

/// After `test_observed pipeline`, which has printed `out`.
void check_pipeline(const verb_runner& troupe, const std::string& out) {
  const auto trace = json::parse(troupe({"timeline"}).out);
  // One that shares a worker with the crash may finish twice, but is heard of once.
  BOOST_TEST(count_of(trace, "load", "X") == 60);
  BOOST_TEST(count_of(trace, "model::learn", "X") == 61);
  BOOST_TEST(count_of(trace, "loss", "i") == 1);
  BOOST_TEST(count_of(trace, "crash", "i") >= 2);
  BOOST_TEST(count_of(trace, "recovery", "i") >= 2);
  for (const auto& each : trace["traceEvents"])
    if (each["name"] == "fit")
      BOOST_TEST(each["dur"].get<double>() >= 70'000);

  const auto crashes = troupe({"events", "--kind", "crash"}).out;
  BOOST_TEST(contains(crashes, "crash: task clean was killed by SIGABRT"));
  BOOST_TEST(contains(crashes, "observed.cpp:"));
  BOOST_TEST(!contains(crashes, "loss"));
  BOOST_TEST(json::parse(troupe({"events", "--key", "loss", "--json"}).out)["value"] == "6.000000");

  BOOST_TEST(contains(troupe({"logs", "--grep", "loss"}).out, " stdout: loss 6\n"));
  const auto warnings = troupe({"logs", "--level", "warning"}).out;
  BOOST_TEST(contains(warnings, " warn: nearly done\n"));
  BOOST_TEST(contains(warnings, "retry 1 of 3"));
  BOOST_TEST(!contains(warnings, "stdout"));
  const auto tail = troupe({"logs", "--tail", "1"}).out;
  BOOST_TEST(std::count(tail.begin(), tail.end(), '\n') == 1);

  const auto told =
      json::parse(troupe({"explain", out.substr(out.size() - 33, 32), "--json"}).out)[0];
  BOOST_TEST(told["subject"] == "task report");
  BOOST_TEST(told["lineage"].size() == 11U);
  BOOST_TEST(told["lineage"].back()["subject"] == "task load");
  const auto life = troupe({"explain", "exact"}).out;
  BOOST_TEST(contains(life, "actor exact was killed by SIGKILL"));
  BOOST_TEST(contains(life, "actor exact is back on node"));
}

void check_held_gpu(const variables& settings, const verb_runner& troupe) {
  const process job({"test_observed", "held_gpu"}, settings);
  const auto told = once_it_says(troupe, {"explain"}, "-> actor hoarder",
                                 "the driver waits for a result\n  -> task train (");
  BOOST_TEST(contains(told, "needs 1 cpu, 1 gpu and is queued on node"));
  BOOST_TEST(contains(told, "keeps 1 gpu for as long as it lives"));
  BOOST_TEST(!contains(told, "cycle"));
  BOOST_TEST(contains(troupe({"explain", "train"}).out, "-> actor hoarder"));
}

void check_cycles(const variables& settings, const verb_runner& troupe) {
  {
    const process job({"test_observed", "own_call"}, settings);
    const auto told = once_it_says(troupe, {"explain"}, "This is a cycle of waits");
    BOOST_TEST(contains(told, "-> method model::refit"));
    BOOST_TEST(contains(told, "waits its turn at actor model"));
  }
  {
    const process job({"test_observed", "own_calls"}, settings);
    once_it_says(troupe, {"explain", "refit_twice"}, "This is a cycle of waits");
  }
  const process job({"test_observed", "own_gpu"}, settings);
  once_it_says(troupe, {"explain"}, "-> task train", "-> task tune", "This is a cycle of waits");
}

} // namespace

BOOST_AUTO_TEST_CASE(a_clusters_job_can_be_read_as_soon_as_it_has_ended_and_after_a_restart) {
  cluster nodes;
  BOOST_TEST(contains(nodes.troupe({"timeline"}).err, "no job has run"));
  const auto ran = run({"test_observed", "pipeline"}, nodes.environment());
  BOOST_REQUIRE_MESSAGE(ran.status == 0, ran.err);
  check_pipeline(on(nodes), ran.out);
  nodes.kill("a");
  BOOST_TEST(contains(nodes.troupe({"logs"}).err, "cannot reach cluster test"));
  nodes.start("a");
  check_pipeline(on(nodes), ran.out);
  BOOST_TEST(contains(nodes.troupe({"logs", "--node", "z"}).err, "has no node 'z'"));
  BOOST_TEST(contains(nodes.troupe({"events", "--job", "other"}).err, "no job is named 'other'"));
  BOOST_TEST(contains(nodes.troupe({"explain", "nobody"}).err, "no job knows"));
  BOOST_TEST(nodes.troupe({"logs", "--level", "loud"}).status == 2);
}

BOOST_AUTO_TEST_CASE(explain_searches_on_past_a_job_whose_history_has_gone) {
  const cluster nodes({"cpus = 2"});
  run({"test_observed", "progress"}, nodes.environment());
  run({"test_observed", "markup"}, nodes.environment());
  const std::string newest = json::parse(nodes.troupe({"jobs", "--json"}).out)[0]["id"];
  BOOST_REQUIRE(eventually(
      [&] { return std::filesystem::remove(nodes.state("head/history/" + newest + ".history")); }));
  const auto told = nodes.troupe({"explain", "load"});
  BOOST_TEST(told.status == 0);
  BOOST_TEST(contains(told.out, "task load"));
  BOOST_TEST(contains(told.err, "cannot search job test_observed (" + newest.substr(0, 8)));
}

BOOST_AUTO_TEST_CASE(a_job_that_ran_alone_can_be_read_from_its_file) {
  const folder files;
  const auto ran = run({"test_observed", "pipeline"}, {{"TROUPE_HISTORY_FILE", files / "past"}});
  BOOST_REQUIRE_MESSAGE(ran.status == 0, ran.err);
  check_pipeline(with({"--file", files / "past"}), ran.out);
  BOOST_TEST(contains(with({"--file", SOURCES "/LICENSE"})({"logs"}).err, "not a job's history"));
  for (const auto& [name, text] : variables{{"TROUPE_HISTORY_FILE", files / "no/such"},
                                            {"TROUPE_HISTORY", "2GiB"},
                                            {"TROUPE_DASHBOARD", "yes please"},
                                            {"TROUPE_IN_PROCESS", "maybe"}})
    BOOST_TEST(contains(run({"test_observed", "markup"}, {{name, text}}).err, text));
}

BOOST_AUTO_TEST_CASE(coroutines_promises_timers_and_progress_are_explained) {
  const cluster nodes({"cpus = 1"});
  const process job({"test_observed", "later"}, nodes.environment());
  once_it_says(on(nodes), {"explain"}, "has done 3 of 10, and waits on node a", "-> a later reply",
               "has yet to be set by one of its holders");
  once_it_says(on(nodes), {"explain", "ring"}, "is due in 3");
  const auto trace = json::parse(once_it_says(on(nodes), {"timeline"}, "\"doze\""));
  BOOST_TEST(count_of(trace, "doze", "b") == 1);
  BOOST_TEST(count_of(trace, "doze", "e") == 1);
}

BOOST_AUTO_TEST_CASE(a_driver_that_is_killed_leaves_its_history) {
  const folder files;
  const cluster nodes({"cpus = 1\ngpus = 1"});
  auto settings = nodes.environment();
  settings["TROUPE_HISTORY_FILE"] = files / "past";
  {
    const process job({"test_observed", "own_call"}, settings);
    once_it_says(with({"--file", files / "past"}), {"timeline"}, "\"model\"");
    once_it_says(on(nodes), {"timeline"}, "\"model\"");
  }
  once_it_says(on(nodes), {"jobs"}, "test_observed  lost");
  std::filesystem::last_write_time(files / "past", std::filesystem::file_time_type::clock::now() -
                                                       std::chrono::minutes(1));
  const auto from_file = with({"--file", files / "past"});
  BOOST_TEST(contains(from_file({"explain"}).out, "lost its driver"));
  BOOST_TEST(from_file({"logs", "--follow"}).status == 0);
}

BOOST_AUTO_TEST_CASE(a_program_that_skips_its_destructors_leaves_all_its_history) {
  const folder files;
  const cluster nodes({"cpus = 1"});
  auto settings = nodes.environment();
  settings["TROUPE_HISTORY_FILE"] = files / "past";
  const std::vector readers{on(nodes), with({"--file", files / "past"})};
  BOOST_TEST(contains(run({"test_observed", "uncaught"}, settings).err, "no luck"));
  for (const auto& troupe : readers) {
    BOOST_TEST(contains(troupe({"jobs"}).out, "test_observed  failed"));
    BOOST_TEST(contains(troupe({"explain"}).out, "uncaught exception: task unlucky threw"));
    BOOST_TEST(contains(troupe({"events", "test_observed"}).out, "failure: task unlucky threw"));
  }
  BOOST_TEST(run({"test_observed", "exits"}, settings).status == 3);
  for (const auto& troupe : readers)
    BOOST_TEST(contains(troupe({"explain"}).out, ": 1 of 1 tasks and calls finished"));
}

BOOST_AUTO_TEST_CASE(work_that_nobody_waited_for_and_a_misspelt_variable_are_pointed_out) {
  const auto said =
      run({"test_observed", "forgetful"}, {{"TROUPE_CLUSTR", "x"}, {"TROUPE_NODE", "a"}}).err;
  BOOST_TEST(contains(said, "ends with 1 unfinished task or call, such as task linger"));
  BOOST_TEST(contains(said, "TROUPE_CLUSTR is ignored; did you mean TROUPE_CLUSTER?"));
  BOOST_TEST(!contains(said, "TROUPE_NODE"));
}

BOOST_AUTO_TEST_CASE(one_command_says_why_a_job_on_a_cluster_is_stuck) {
  const cluster nodes({"cpus = 1", "cpus = 2\ngpus = 1"});
  check_held_gpu(nodes.environment(), on(nodes));
  check_cycles(nodes.environment(), on(nodes));
}

BOOST_AUTO_TEST_CASE(one_command_says_why_a_job_that_runs_alone_is_stuck) {
  check_held_gpu({{"TROUPE_GPUS", "1"}, {"TROUPE_HISTORY", "0"}}, with({"--job", "test_observed"}));
}

BOOST_AUTO_TEST_CASE(explain_names_another_job_that_has_the_gpu_and_a_driver_that_is_stopped) {
  const cluster nodes({"cpus = 2\ngpus = 1"});
  const process holder({"test_observed", "held_gpu"}, nodes.environment());
  once_it_says(on(nodes), {"explain"}, "-> task train", "-> actor hoarder");
  const troupe::runtime runtime(nodes.options());
  const auto late = troupe::submit<work::square>({.gpus = 1}, 2);
  once_it_says(on(nodes), {"explain", to_string(late.id())}, "in another job (test_observed)");
  holder.signal(SIGSTOP);
  BOOST_TEST(contains(nodes.troupe({"explain"}).out, "its driver does not answer"));
}

BOOST_AUTO_TEST_CASE(explain_says_why_an_object_was_rebuilt) {
  cluster nodes;
  const troupe::runtime runtime(nodes.options());
  const auto made = work::settled(troupe::submit<work::numbers>({.node = "b"}, 100'000));
  const words explain{"explain", to_string(made.id())};
  once_it_says(on(nodes), explain, "is ready, and has 781.3 KiB on node b");
  work::lose(nodes, {"b"});
  once_it_says(on(nodes), explain, "will be rebuilt if it is needed");
  made.get(patience);
  const auto told = once_it_says(on(nodes), explain, "has been rebuilt");
  BOOST_TEST(contains(told, "is needed, and its only copy was lost with node b"));
  BOOST_TEST(contains(told, "(attempt 2), and returned"));
  BOOST_TEST(contains(nodes.troupe({"events", "--kind", "node"}).out, "node b is lost"));
}

BOOST_AUTO_TEST_CASE(progress_counts_the_tasks_that_the_driver_holds_back) {
  const cluster nodes({"cpus = 1"});
  const folder files;
  const troupe::runtime runtime(nodes.options());
  for (int i = 0; i < 40'000; ++i)
    troupe::submit<work::hold>(tally{files / "started"}, tally{files / "gate"});
  once_it_says(on(nodes), {"jobs"}, " 0/40000 ");
}

BOOST_AUTO_TEST_CASE(logs_follow_a_job_to_its_end_and_a_head_that_restarts_gets_it_all_again) {
  cluster nodes({"cpus = 0", "cpus = 1"});
  std::optional<troupe::runtime> runtime(nodes.options());
  troupe::log(troupe::level::info, "first");
  once_it_says(on(nodes), {"logs"}, "driver info: first");
  nodes.kill("a");
  nodes.start("a");
  once_it_says(on(nodes), {"logs"}, "driver info: first");
  process follower({"troupe", "logs", "--follow"}, nodes.environment());
  BOOST_TEST(eventually([&] { return !follower.out().empty(); }));
  troupe::submit<[] { troupe::log(troupe::level::error, "second"); }>().get();
  runtime.reset();
  const auto followed = follower.wait();
  BOOST_TEST(followed.status == 0);
  BOOST_TEST(followed.out == nodes.troupe({"logs"}).out);
  BOOST_TEST(contains(followed.out, "b error: second"));
  const auto own = nodes.troupe({"logs", "--system", "--node", "b"}).out;
  BOOST_TEST(contains(own, "b info: node b listens"));
  BOOST_TEST(!contains(own, "node a listens"));
}

BOOST_AUTO_TEST_CASE(no_name_can_forge_a_line_or_drive_the_terminal) {
  const folder files;
  run({"test_observed", "markup"}, {{"TROUPE_HISTORY_FILE", files / "past"}});
  const auto troupe = with({"--file", files / "past"});
  BOOST_TEST(count_of(json::parse(troupe({"timeline"}).out), "failure", "i") == 1);
  const auto failure = json::parse(troupe({"events", "--kind", "failure", "--json"}).out);
  for (const words& verb :
       {words{"logs"}, {"events"}, {"explain", failure["id"].get<std::string>()}}) {
    const auto out = troupe(verb).out;
    BOOST_TEST(contains(out, "\\x1b[31m"));
    BOOST_TEST(!contains(out, "\x1b"));
  }
}

BOOST_AUTO_TEST_CASE(the_log_file_of_a_node_is_bounded) {
  const cluster_files nodes({"cpus = 1"});
  BOOST_REQUIRE_EQUAL(nodes.troupe({"up"}).status, 0);
  const auto log = nodes.state("nodes/a/node.log");
  std::ofstream(log, std::ios::app)
      << std::string(2 * troupe::limits::log_file_bytes, 'x') << "end\n";
  BOOST_TEST(eventually([&] { return std::filesystem::file_size(log) < 1000; }));
  nodes.troupe({"down"});
  const auto older = read_file(log + ".1");
  BOOST_TEST(older.size() == troupe::limits::log_file_bytes);
  BOOST_TEST(older.ends_with("end\n"));
  BOOST_TEST(contains(read_file(log), "node a stops"));
}

BOOST_AUTO_TEST_SUITE_END()

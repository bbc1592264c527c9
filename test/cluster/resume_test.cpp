// Jobs that outlive their drivers, alone and on a cluster.
#include "cluster/resumed.hpp"

using namespace test;

namespace {

struct with_name : resumed_program {
  std::optional<cluster> nodes;
  variables settings{{"TROUPE_RESUME", "night"}};
  const std::string record = files / "state/jobs/night/record.db";

  explicit with_name(bool is_alone = !wants_three_nodes()) {
    settings.merge(is_alone ? variables{{"TROUPE_STATE_DIR", files / "state"}, {"TROUPE_CPUS", "2"}}
                            : nodes.emplace().environment());
  }

  finished try_once(const std::string& mode) const { return run(command(mode), settings); }
  nlohmann::json listed() const { return job_named("night", settings); }

  /// Runs it until it has ended well, and gives what it has printed then.
  std::string finish(const std::string& mode, int deaths) const {
    finished last{};
    for (int left = deaths; left >= 0; --left) {
      const auto next = try_once(mode);
      BOOST_REQUIRE_MESSAGE(next.status == (left > 0 ? 128 + SIGKILL : 0), next.err);
      BOOST_TEST(next.out.starts_with(last.out), last.out << "and then\n" << next.out);
      last = next;
    }
    BOOST_TEST(listed().empty());
    return last.out;
  }

  void signal_at_gate(const std::string& mode, int signal) const {
    const auto before = arrivals.count();
    process driver(command(mode), settings);
    await_arrivals(before + 1);
    driver.signal(signal);
    BOOST_TEST(driver.wait().status == 128 + signal);
  }
};

struct alone_with_name : with_name {
  alone_with_name() : with_name(true) {}
};

struct on_nodes_with_name : with_name {
  on_nodes_with_name() : with_name(false) {}
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(resume_test, with_name)

BOOST_AUTO_TEST_CASE(finished_tasks_never_run_again_and_waits_answer_as_before) {
  finish("tasks", 3);
  BOOST_TEST(runs.count() == 63U);
}

BOOST_AUTO_TEST_CASE(large_results_and_errors_stand) {
  finish("values", 3);
  BOOST_TEST(runs.count() == 3U);
}

BOOST_AUTO_TEST_CASE(what_was_submitted_inside_once_stands) {
  finish("inside_once", 1);
  BOOST_TEST(runs.count() == 3U);
}

BOOST_AUTO_TEST_CASE(a_progress_bar_takes_no_steps) {
  const auto on_terminal = run(on_a_terminal(command("with_bar")), settings);
  BOOST_TEST(contains(on_terminal.out, "1/1"));
  finish("with_bar", 0);
  BOOST_TEST(runs.count() == 2U);
}

BOOST_AUTO_TEST_CASE(an_unfinished_task_keeps_its_finished_children) {
  finish("nested", 1);
  BOOST_TEST(runs.count() == 2U);
}

BOOST_AUTO_TEST_CASE(each_call_to_an_actor_counts_once) {
  BOOST_TEST(contains(finish("actor", 3), "91\nwhole 1 99\n"));
}

BOOST_AUTO_TEST_CASE(each_call_to_an_entity_counts_once) {
  BOOST_TEST(contains(finish("entity", 3), "91\nwhole 1 99\n"));
}

BOOST_AUTO_TEST_CASE(a_death_after_the_runtimes_end_repeats_nothing) {
  tally{files / "dies last"}.add();
  BOOST_TEST(contains(finish("entity", 4), "91\nwhole 1 99\n"));
}

BOOST_AUTO_TEST_CASE(streams_and_timers_go_on) {
  BOOST_TEST(contains(finish("stream", 1), "4950\nentries 1\n"));
}

BOOST_AUTO_TEST_CASE(a_gang_starts_from_its_last_save) {
  signal_at_gate("gang", SIGKILL);
  // The first run's ranks must have gone.
  process second(command("gang"), settings);
  await_arrivals(2);
  gate.add();
  BOOST_TEST(second.wait().out == "80\n");
  BOOST_TEST(runs.count() == 45U);
}

BOOST_AUTO_TEST_CASE(a_data_job_gives_its_whole_epoch_again) {
  BOOST_TEST(finish("data", 1) == "1000 499500\n");
}

BOOST_AUTO_TEST_CASE(a_task_with_no_retries_is_not_started_twice) {
  BOOST_TEST(contains(finish("fragile", 1), "was lost with the job's last driver"));
  BOOST_TEST(arrivals.count() == 1U);
}

BOOST_AUTO_TEST_CASE(an_interrupt_or_an_exception_leaves_it_to_resume) {
  signal_at_gate("gated", SIGINT);
  BOOST_TEST(listed()["state"] == "resumable");
  BOOST_TEST(listed()["finished"] == 1);
  gate.add();
  const tally throws{files / "throws"};
  throws.add();
  const auto thrown = try_once("gated");
  BOOST_TEST(contains(thrown.err, "job night resumes with 1 finished"));
  BOOST_TEST(contains(thrown.err, "it has thrown"));
  std::filesystem::remove(throws.path);
  BOOST_TEST(finish("gated", 0) == thrown.out);
  BOOST_TEST(runs.count() == 2U);
}

BOOST_AUTO_TEST_CASE(a_main_that_goes_another_way_is_stopped_and_its_record_stays) {
  BOOST_TEST(try_once("fickle").status == 128 + SIGKILL);
  const tally mood{files / "mood"};
  mood.add();
  const auto stray = try_once("fickle");
  BOOST_TEST(stray.status == 1);
  BOOST_TEST(contains(stray.err, "step 2"));
  BOOST_TEST(contains(stray.err, "digest"));
  const tally setting{files / "setting"};
  std::filesystem::rename(mood.path, setting.path);
  BOOST_TEST(contains(try_once("fickle").err, "gave other values to `share` or `on_worker_start`"));
  std::filesystem::remove(setting.path);
  finish("fickle", 0);
  BOOST_TEST(runs.count() == 1U);
}

BOOST_AUTO_TEST_CASE(a_second_driver_and_a_discard_are_refused_while_the_first_lives) {
  process first(command("gated"), settings);
  await_arrivals(1);
  BOOST_TEST(listed()["state"] == "running");
  for (const auto& refused : {try_once("gated"), run({"troupe", "discard", "night"}, settings)})
    BOOST_TEST(contains(refused.err,
                        "job night is running already, as process " + std::to_string(first.pid())));
  gate.add();
  BOOST_TEST(first.wait().status == 0);
}

BOOST_AUTO_TEST_CASE(a_discarded_job_starts_afresh) {
  signal_at_gate("gated", SIGKILL);
  BOOST_TEST(run({"troupe", "discard", "night"}, settings).out == "discarded job night\n");
  BOOST_TEST(contains(run({"troupe", "discard", "night"}, settings).err, "has no job named"));
  gate.add();
  finish("gated", 0);
  BOOST_TEST(runs.count() == 3U);
}

BOOST_AUTO_TEST_CASE(another_executable_is_refused_unless_it_is_allowed) {
  signal_at_gate("gated", SIGKILL);
  gate.add();
  BOOST_TEST(contains(run({"hello"}, settings).err, "it was run by the program test_resumed"));
  auto rebuilt = command("gated");
  std::filesystem::copy(std::exchange(rebuilt[0], files / "test_resumed"), files.path());
  std::ofstream(rebuilt[0], std::ios::app) << "more";
  BOOST_TEST(contains(run(rebuilt, settings).err, "another build of test_resumed"));
  settings["TROUPE_RESUME_REBUILT"] = "1";
  BOOST_TEST(run(rebuilt, settings).status == 0);
  BOOST_TEST(runs.count() == 2U);
}

BOOST_AUTO_TEST_CASE(the_record_has_only_what_a_resume_needs) {
  // Its tasks have made 80 MiB, and been given 10 more.
  BOOST_TEST(try_once("wasteful").status == 128 + SIGKILL);
  BOOST_TEST(listed()["record_bytes"] < 6 << 20);
  BOOST_TEST(finish("wasteful", 0).ends_with("18191\n"));
}

BOOST_AUTO_TEST_CASE(only_the_thread_of_main_may_submit) {
  BOOST_TEST(contains(finish("threaded", 0), "on the thread that has made its runtime"));
}

BOOST_FIXTURE_TEST_CASE(a_damaged_record_is_refused_and_left_as_it_is, alone_with_name) {
  gate.add();
  tally{files / "throws"}.add();
  BOOST_TEST(contains(try_once("gated").err, "it has thrown"));
  const auto whole = read_file(record);
  auto flipped = whole;
  flipped.at(whole.rfind("test_resumed")) ^= 1;
  for (const auto& damaged : {whole.substr(0, whole.size() / 2), flipped, std::string("text")}) {
    std::ofstream(record) << damaged;
    const auto refused = try_once("gated");
    BOOST_TEST((contains(refused.err, "night") && contains(refused.err, "damaged")), refused.err);
    BOOST_TEST((read_file(record) == damaged));
    BOOST_TEST(listed()["state"] == "damaged");
  }
  BOOST_TEST(runs.count() == 2U);
  BOOST_TEST(run({"troupe", "discard", "night"}, settings).status == 0);
  BOOST_TEST(!std::filesystem::exists(files / "state/jobs"));
}

BOOST_FIXTURE_TEST_CASE(a_full_disk_stops_it_before_main_is_told_more, alone_with_name) {
  process driver(command("gated"), settings);
  await_arrivals(1);
  cap_files(driver.pid(), 4096);
  gate.add();
  const auto stopped = driver.wait();
  BOOST_TEST(stopped.status == 1);
  BOOST_TEST(contains(stopped.err, "job night stops, as its record cannot be stored"));
  BOOST_TEST(stopped.out.ends_with("second "));
  BOOST_TEST(finish("gated", 0).starts_with(stopped.out));
}

BOOST_FIXTURE_TEST_CASE(a_rerun_with_no_room_for_a_put_stops_and_keeps_its_record,
                        alone_with_name) {
  tally{files / "starts late"}.add();
  tally{files / "start"}.add();
  BOOST_TEST(try_once("hoard").status == 128 + SIGKILL);
  std::filesystem::remove(files / "start");
  auto cramped = settings;
  cramped["TROUPE_STORE"] = "1MiB";
  process driver(command("hoard"), cramped);
  await_arrivals(2);
  cap_files(driver.pid(), 4 << 20);
  tally{files / "start"}.add();
  BOOST_TEST(driver.wait().status == 1);
  BOOST_TEST(contains(read_file(files / "said"), "the job stops, and keeps its record"));
  finish("hoard", 0);
  BOOST_TEST(runs.count() == 1U);
}

BOOST_FIXTURE_TEST_CASE(a_silent_driver_loses_its_name_for_good, on_nodes_with_name) {
  process first(command("gated"), settings);
  await_arrivals(1);
  first.signal(SIGSTOP);
  process second(command("gated"), settings);
  await_arrivals(2);
  first.signal(SIGCONT);
  BOOST_TEST(eventually([&] { return contains(first.err(), "taken over by another driver"); }));
  gate.add();
  BOOST_TEST(first.wait().status == 1);
  BOOST_TEST(second.wait().status == 0);
  BOOST_TEST(runs.count() == 2U);
}

BOOST_FIXTURE_TEST_CASE(stop_and_logs_know_it_by_its_name, on_nodes_with_name) {
  process driver(command("gated"), settings);
  await_arrivals(1);
  BOOST_TEST(eventually([&] { return run({"troupe", "logs", "night"}, settings).status == 0; }));
  BOOST_TEST(run({"troupe", "stop", "night"}, settings).status == 0);
  BOOST_TEST(eventually([&] { return contains(driver.err(), "was stopped"); }));
  gate.add();
  BOOST_TEST(driver.wait().status == 1);
  finish("gated", 0);
  BOOST_TEST(runs.count() == 2U);
}

BOOST_FIXTURE_TEST_CASE(a_name_is_never_a_path, alone_with_name) {
  settings["TROUPE_RESUME"] = "../night";
  BOOST_TEST(contains(try_once("tasks").err, "TROUPE_RESUME"));
  BOOST_TEST(!std::filesystem::exists(files / "state"));
}

BOOST_AUTO_TEST_SUITE_END()

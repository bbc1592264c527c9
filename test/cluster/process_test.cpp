// A job is one program: its libraries, directory, environment, globals, prints and end.
#include <fmt/core.h>

#include "core/machine.hpp"
#include "support/test_cluster.hpp"

BOOST_AUTO_TEST_SUITE(process_test)

using namespace test;
namespace fs = std::filesystem;

namespace {

constexpr const char* library_name = "libtest_private_library.so";

finished ordinary(const char* program, const variables& extra = {}) {
  return run({"test_ordinary", program}, extra);
}

/// Runs `check(variables)` for an embedded node, and then for a cluster.
template <class Check> void alone_and_on_a_cluster(Check check) {
  BOOST_TEST_CONTEXT("alone") { check(variables{}); }
  const cluster nodes({"cpus = 1", "cpus = 1"});
  BOOST_TEST_CONTEXT("on a cluster") { check(nodes.environment()); }
}

variables with(variables all, const std::string& name, const std::string& value) {
  all[name] = value;
  return all;
}

/// A copy of the program, which finds its library beside it by an RPATH, and that library's next
/// build.
struct installation : folder {
  installation() {
    fs::copy(PROGRAMS "/test_with_library", program);
    fs::copy(fs::path(PROGRAMS) / library_name, library);
    fs::copy(PROGRAMS "/libtest_rebuilt_library.so", rebuilt);
  }

  std::string program = *this / "program";
  std::string library = *this / library_name;
  std::string rebuilt = *this / "rebuilt.so";
};

} // namespace

BOOST_AUTO_TEST_CASE(a_library_that_is_rebuilt_during_a_job_changes_nothing_in_it) {
  alone_and_on_a_cluster([](const variables& where) {
    const installation files;
    BOOST_TEST(run({files.program, files.rebuilt, files.library}, where).out == "20\n20\n");
    BOOST_TEST(run({files.program}, where).out == "30\n");
  });
}

BOOST_AUTO_TEST_CASE(a_library_that_is_named_as_the_hosts_does_not_travel) {
  const cluster nodes({"cpus = 1"});
  const installation files;
  const auto where = with(nodes.environment(), "TROUPE_HOST_LIBRARIES", "libx, libtest_private");
  BOOST_TEST(contains(run({files.program}, where).out, library_name));
}

BOOST_AUTO_TEST_CASE(a_detached_actor_keeps_its_libraries_until_it_is_upgraded) {
  cluster nodes({"cpus = 1"});
  const installation files;
  BOOST_TEST(run({files.program, "kept"}, nodes.environment()).out == "20\n");
  fs::rename(files.rebuilt, files.library);
  nodes.kill("a");
  nodes.start("a");
  BOOST_TEST(run({files.program, "kept"}, nodes.environment()).out == "20\n");
  BOOST_TEST(nodes.troupe({"upgrade", "keeper", files.program}).status == 0);
  BOOST_TEST(run({files.program, "kept"}, nodes.environment()).out == "30\n");
  fs::remove(files.library);
  BOOST_TEST(contains(nodes.troupe({"upgrade", "keeper", files.program}).err, library_name));
}

BOOST_AUTO_TEST_CASE(a_worker_that_cannot_load_fails_its_tasks) {
  alone_and_on_a_cluster([](const variables& where) {
    const auto failed = run({"test_with_library"}, with(where, "REFUSE_WORKERS", "1"));
    BOOST_TEST(contains(failed.out, "was killed by SIGABRT while starting"));
  });
}

BOOST_AUTO_TEST_CASE(workers_have_the_directory_and_variables_that_the_runtime_was_made_with) {
  const std::string places = "/usr /usr/bin /usr\n/usr/share /usr\n/usr exact ";
  // Under ThreadSanitizer, that path leads to its own build of CAF.
  const char* inherited = std::getenv("LD_LIBRARY_PATH");
  const auto libraries = inherited != nullptr ? "/own:" + std::string(inherited) : "/own";
  const variables own{{"KEPT", "driver"}, {"HOSTNAME", "laptop"}, {"LD_LIBRARY_PATH", libraries}};
  BOOST_TEST(ordinary("directories", own).out == places + "unset driver laptop " + libraries);

  const cluster_files files({"cpus = 1"});
  const process node(
      {"troupe", "node", "--name", "a", "--config", files.config()},
      {{"OF_NODE", "1"}, {"KEPT", "node"}, {"TROUPE_KEEP_ENV", "X, KEPT"}, {"HOSTNAME", "server"}});
  BOOST_REQUIRE(eventually([&] { return files.troupe({"ping"}).status == 0; }));
  const auto there = with(with(own, "TROUPE_CLUSTER", files.config()), "PASSWORD", "swordfish");
  BOOST_TEST(ordinary("directories", there).out == places + "unset node server " + libraries);
  BOOST_TEST(run({"/usr/bin/grep", "-r", "swordfish", files.state("")}).status == 1);
  BOOST_TEST(node.err().find("swordfish") == std::string::npos);
}

BOOST_AUTO_TEST_CASE(shared_globals_reach_every_worker_and_the_others_are_named_once) {
  alone_and_on_a_cluster([](const variables& where) {
    const auto done = ordinary("shared_globals", where);
    BOOST_TEST(
        contains(done.out, "5 1000000 3\n5 1000000 3\n5\nshare<flags::forgotten> comes after"));
    BOOST_TEST(
        contains(done.err, "main has changed the globals flags::forgotten, flags::stale, which"));
    BOOST_TEST(done.err.find("main has changed") == done.err.rfind("main has changed"));
  });
  BOOST_TEST(
      contains(ordinary("shared_globals", {{"TROUPE_IN_PROCESS", "1"}}).out, "5 1000000 3\n"));
}

BOOST_AUTO_TEST_CASE(a_solver_with_an_openmp_reduction_comes_back_as_it_was_seen) {
  for (const char* watch : {"1", "0"})
    BOOST_TEST(ordinary("reductions", {{"TROUPE_WATCH", watch}}).out == "111");
}

BOOST_AUTO_TEST_CASE(a_watched_method_may_block_and_handle_any_signal) {
  BOOST_TEST(ordinary("own_signals").out == "123");
}

BOOST_AUTO_TEST_CASE(saves_that_take_an_actors_time_are_named_once_with_their_cause) {
  const folder files;
  process busy({"test_ordinary", "slow_saves"}, {{"STOP", files / "stop"}});
  BOOST_REQUIRE(eventually([&] { return !busy.err().empty(); }));
  std::ofstream(files / "stop") << "now";
  const auto said = busy.wait().err;
  for (const char* part :
       {"solver::scribble makes a system call", "const", "once", "deterministic"})
    BOOST_TEST(contains(said, part));
  BOOST_TEST(said.find("saving") == said.rfind("saving"));
}

BOOST_AUTO_TEST_CASE(a_start_that_throws_fails_the_work_and_says_why) {
  BOOST_TEST(
      contains(ordinary("failing_start").out, "refuse_start threw std::runtime_error: no licence"));
}

BOOST_AUTO_TEST_CASE(a_workers_initialisers_leave_the_drivers_files_whole) {
  alone_and_on_a_cluster([](const variables& where) {
    const folder files;
    BOOST_TEST(ordinary("global_files", with(where, "RESULTS", files / "out")).status == 0);
    BOOST_TEST(read_file(files / "out.stream") == "header\nmain\ntask\nend\n");
    BOOST_TEST(read_file(files / "out.table") == "12 rows");
    BOOST_TEST(read_file(files / "out.raw") == "pain\n");
  });
}

BOOST_AUTO_TEST_CASE(a_workers_globals_remove_only_what_they_have_made) {
  alone_and_on_a_cluster([](const variables& where) {
    const folder files;
    fs::create_directory(files / "scratch");
    BOOST_TEST(ordinary("global_folders", with(where, "SCRATCH", files / "scratch")).out ==
               "begun input\nbegun input\nbegun input\npart");
    BOOST_TEST(eventually([&] { return fs::is_empty(files / "scratch"); }));
  });
}

BOOST_AUTO_TEST_CASE(a_worker_that_is_still_in_its_initialisers_ends_with_its_node) {
  const folder files;
  const process job({"test_ordinary", "endless_start"}, {{"STEM", files / "pid"}});
  BOOST_REQUIRE(eventually([&] { return read_file(files / "pid").ends_with('\n'); }));
  ::kill(job.pid(), SIGKILL);
  BOOST_TEST(eventually([&] { return !is_alive(std::stoi(read_file(files / "pid"))); }));
}

BOOST_AUTO_TEST_CASE(an_actor_keeps_its_directory_beside_others_and_through_a_crash) {
  const std::string places = "/usr /usr/bin /usr /usr/lib /usr/share ";
  BOOST_TEST(ordinary("lodgers").out == "/etc /etc " + places + places);
  BOOST_TEST(ordinary("lodgers", {{"CONFINED", "1"}}).out == "/etc /etc " + places + places);
}

BOOST_AUTO_TEST_CASE(calls_that_nobody_waits_for_run_before_the_job_ends_and_do_not_keep_it) {
  const auto check = [](const variables& where) {
    const folder files;
    BOOST_TEST(ordinary("calls_at_end", with(where, "STEM", files / "out")).status == 0);
    const auto lines = read_file(files / "out");
    BOOST_TEST(std::ranges::count(lines, '\n') == 21);
    BOOST_TEST(lines.ends_with("line\nunset\n"));
  };
  alone_and_on_a_cluster(check);
  check({{"SERVE", "1"}});
}

BOOST_AUTO_TEST_CASE(nothing_buffered_is_lost_at_a_normal_end) {
  alone_and_on_a_cluster([](const variables& where) {
    const folder files;
    BOOST_TEST(ordinary("buffered_at_end", with(where, "STEM", files / "out")).status == 0);
    BOOST_TEST(read_file(files / "out.actors") == "plain\nnamed\n");
    BOOST_TEST(read_file(files / "out.static") == "line\nline\n");
    BOOST_TEST(read_file(files / "out.thread") == "line\nline\n");
  });
}

BOOST_AUTO_TEST_CASE(among_many_actors_each_ends_before_those_that_it_was_given) {
  const folder files;
  BOOST_TEST(ordinary("many_writers", {{"STEM", files / "out"}}).status == 0);
  for (int number = 0; number < 20; ++number)
    BOOST_TEST(read_file(files / ("out" + std::to_string(number))) == "line\n");
}

BOOST_AUTO_TEST_CASE(destructors_that_never_return_do_not_keep_a_job) {
  const auto done = ordinary("endless_destructors");
  BOOST_TEST(done.status == 0);
  BOOST_TEST(contains(done.err, "destructors that have not finished in 10 s"));
  BOOST_TEST(contains(done.err, "as it ran its destructors"));
}

BOOST_AUTO_TEST_CASE(prints_behave_as_the_programs_own) {
  alone_and_on_a_cluster([](const variables& where) {
    BOOST_TEST(ordinary("unsynced_prints", where).out == "before\ntask\nafter\n");
    std::istringstream lines(ordinary("long_lines", where).out);
    int whole = 0;
    for (std::string line; std::getline(lines, line);)
      whole += line == std::string(100'000, line[0]) ? 1 : 0;
    BOOST_TEST(whole == 160);

    const auto status_under_head = [](const variables& given) {
      return run({"/bin/bash", "-c", R"("$0" endless_prints | head -n 1; echo "${PIPESTATUS[0]}")",
                  PROGRAMS "/test_ordinary"},
                 given)
          .out;
    };
    BOOST_TEST(status_under_head(where) == "0\n141\n");
    BOOST_TEST(status_under_head(with(where, "IGNORE", "1")) == "0\n0\n");
  });
}

BOOST_AUTO_TEST_CASE(a_forked_child_never_answers_for_its_worker) {
  const auto done = ordinary("forks");
  BOOST_TEST(done.out == "11 11 10 200");
  BOOST_TEST(contains(done.err, "a forked child cannot use its parent's job"));
  BOOST_TEST(std::ranges::count(ordinary("forks_in_map").out, '\n') == 20);
}

BOOST_AUTO_TEST_CASE(an_isolated_task_has_a_process_that_nothing_else_has) {
  BOOST_TEST(ordinary("isolation").out == "1112 1");
}

BOOST_AUTO_TEST_CASE(openmp_gets_a_tasks_cpus_and_binding_shrinks_nothing) {
  cpu_set_t allowed;
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  const auto expected = [&](int narrow, int wide) {
    const auto line = [&](int team, int cpus) {
      return fmt::format("{} {} {}\n", team, cpus, CPU_COUNT(&allowed));
    };
    return fmt::format("{0}\n{1}{2}{1}", troupe::usable_cores(), line(narrow, 1), line(wide, 3));
  };
  BOOST_TEST(ordinary("threads", {{"OMP_PROC_BIND", "true"}, {"OMP_NUM_THREADS", ""}}).out ==
             expected(1, 3));
  BOOST_TEST(ordinary("threads", {{"OMP_NUM_THREADS", "5"}}).out == expected(5, 5));
}

BOOST_AUTO_TEST_CASE(a_programs_own_libraries_and_openssl_errors_are_left_alone) {
  alone_and_on_a_cluster([](const variables& where) {
    BOOST_TEST(ordinary("own_libraries", with(where, "ADDRESS", unused_address())).out ==
               "42 mine 0");
  });
}

BOOST_AUTO_TEST_CASE(launch_gives_its_input_to_rank_0_alone_and_again_after_a_restart) {
  alone_and_on_a_cluster([](const variables& where) {
    const auto launch = [&](const std::string& words) {
      return run({"/bin/sh", "-c", "seq 500000 | \"$0\" launch --oversubscribe " + words,
                  PROGRAMS "/troupe"},
                 where);
    };
    const auto counted = launch("-n 2 -- wc -l").out;
    BOOST_TEST((contains(counted, "[0] 500000\n") && contains(counted, "[1] 0\n")));
    BOOST_TEST(launch("-n 1 -- head -n 1").out == "[0] 1\n");
    BOOST_TEST(launch("-n 1 --restarts 1 -- sh -c 'wc -l; test $TROUPE_GENERATION = 1'").out ==
               "[0] 500000\n[0] 500000\n");
  });
}

BOOST_AUTO_TEST_SUITE_END()

#include "unit/history/past.hpp"

BOOST_AUTO_TEST_SUITE(recorder_test)

using namespace troupe::history;
using test::id;
using test::past;

BOOST_AUTO_TEST_CASE(a_flood_of_runs_keeps_the_newest_within_the_budget_and_counts_them_all) {
  constexpr std::uint64_t budget = 64 << 10;
  past job(budget);
  job.recorder.note(mark_kind::crash, id(1), "a", "early");
  for (int i = 1; i <= 50'000; ++i)
    job.ran(i, i, 1);
  const auto kept = job.whole();
  std::size_t bytes = 0;
  for (const auto& each : kept.pages)
    bytes += each->records.size();
  BOOST_TEST(bytes <= budget);
  BOOST_TEST(bytes >= budget / 2);
  const auto runs = job.all<span>();
  BOOST_TEST(runs.back().id == id(50'000));
  BOOST_TEST(runs.size() + kept.dropped(track::spans) == 50'000U);
  BOOST_TEST(kept.about.job.tasks.finished == 50'000U);
  BOOST_TEST(job.all<mark>().at(0).text == "early");
}

BOOST_AUTO_TEST_CASE(a_flood_of_exceptions_pushes_out_no_crash) {
  past job(64 << 10);
  job.recorder.note(mark_kind::crash, id(1), "a", "early");
  for (int i = 1; i <= 10'000; ++i)
    job.ran(i, i, 1, {}, troupe::protocol::failed_value({.text = "no"}));
  BOOST_TEST(job.all<mark>().at(0).text == "early");
  BOOST_TEST(job.whole().about.job.tasks.failed == 10'000U);
}

BOOST_AUTO_TEST_CASE(a_count_does_not_fall_while_tasks_are_on_their_way_from_the_driver) {
  const past job;
  std::vector<std::uint64_t> held{0, 100};
  recorder counter({job.event_log, [&] { return held; }});
  counter.publish();
  held[1] = 40;
  counter.publish();
  BOOST_TEST(job.event_log->job().tasks.submitted == 100U);
}

BOOST_AUTO_TEST_CASE(a_reader_that_moves_on_gets_each_record_once) {
  past job;
  cursor from{};
  std::string seen;
  for (const char* text : {"a", "b", "c"}) {
    job.recorder.logged("a", troupe::level::info, text);
    job.recorder.publish();
    const auto news = job.event_log->since(from);
    news.each<line>([&](const line& each) { seen += each.text; });
    news.move_past(from);
  }
  BOOST_TEST(seen == "abc");
  BOOST_TEST(job.event_log->since(only({track::spans})).pages.empty());
}

BOOST_AUTO_TEST_CASE(an_idle_job_changes_nothing_and_one_without_a_budget_keeps_nothing) {
  past job;
  job.whole();
  const auto edition = job.event_log->edition();
  job.recorder.publish();
  BOOST_TEST(job.event_log->edition() == edition);
  past off(0);
  off.ran(1, 0, 1);
  off.recorder.note(mark_kind::crash, id(1), "a", "crash");
  BOOST_TEST(off.whole().pages.empty());
}

BOOST_AUTO_TEST_CASE(a_crowd_of_plain_actors_leaves_room_for_a_named_one_and_ended_ones_go) {
  actor_list listed;
  for (int i = 1; i <= 5000; ++i)
    listed.admit(test::spec(i), false);
  BOOST_TEST(listed.list().size() == actor_list::most_plain);
  BOOST_TEST(listed.admit(test::spec_with(6000, {.name = "vault"}), false) != nullptr);
  for (int i = 1; i <= 5000; ++i) {
    listed.admit(test::spec(i), false);
    listed.end(id(i));
  }
  BOOST_TEST(listed.list().size() == actor_list::most_ended + 1);
  BOOST_TEST(listed.find(id(6000)) != nullptr);
}

BOOST_AUTO_TEST_SUITE_END()

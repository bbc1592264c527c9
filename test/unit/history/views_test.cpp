// A history as a trace, and as the dashboard's stream of tasks.
#include "dashboard/task_stream.hpp"
#include "history/timeline.hpp"
#include "unit/history/past.hpp"

BOOST_AUTO_TEST_SUITE(views_test)

using test::past;
using troupe::json;

namespace {

json trace_of(past& job) {
  std::string text;
  write_timeline(job.whole(), [&](std::string_view piece) { text += piece; });
  return json::parse(text)["traceEvents"];
}

json stream_of(past& job, std::chrono::milliseconds last = {}) {
  job.recorder.publish();
  job.event_log->close(troupe::history::job_state::ended);
  return troupe::dashboard::task_stream(job.whole(), last);
}

} // namespace

BOOST_AUTO_TEST_CASE(a_trace_is_json_whatever_the_names_and_starts_at_zero_whatever_the_clocks) {
  past job;
  auto named = test::spec_with(1, {.name = "a\"b\\\n\xff"});
  named.function = past::function;
  job.recorder.ran(named, 2, 0, {-5000, 1500, 7}, test::carried(), false);
  job.recorder.event("a", {"k\"", 1000, std::string("\0\xfe", 2)});
  const auto all = trace_of(job);
  const auto& run = all[all.size() - 2];
  BOOST_TEST(run["name"] == "a\"b\\\n\uFFFD");
  BOOST_TEST(run["ts"] == 0.0);
  BOOST_TEST(run["dur"] == 1.5);
  BOOST_TEST(run["args"]["attempt"] == 2);
  BOOST_TEST(all.back()["name"] == "k\"");
  BOOST_TEST(all.back()["ts"] == 6.0);
  BOOST_TEST(all.back()["pid"] == run["pid"]);
}

BOOST_AUTO_TEST_CASE(a_stream_has_a_row_for_each_run_at_once_and_merges_what_is_too_short_to_see) {
  past job;
  constexpr int runs = 100'000;
  for (int i = 0; i < runs; ++i)
    job.ran(i + 1, i / 2 * 1000, 900, {},
            i == 777 ? troupe::protocol::failed_value({}) : test::carried());
  const auto rows = stream_of(job)["rows"];
  BOOST_TEST(rows.size() == 2U);
  int shown = 0;
  std::vector<std::string> failed;
  for (const auto& row : rows) {
    BOOST_TEST(row["blocks"].size() < 600U);
    for (const auto& block : row["blocks"]) {
      shown += block[3].get<int>();
      if (block[4] == true)
        failed.push_back(block[5]);
    }
  }
  BOOST_TEST(shown == runs);
  BOOST_TEST(failed == std::vector{to_string(test::id(778))});
}

BOOST_AUTO_TEST_CASE(a_stream_has_only_so_many_rows_and_can_show_its_end_alone) {
  past job;
  for (int i = 0; i < 1000; ++i)
    job.ran(i + 1, 0, 1'000'000);
  job.ran(2000, 5'000'000'000, 1000);
  BOOST_TEST(stream_of(job)["rows"].size() == 64U);
  BOOST_TEST(stream_of(job, 1s)["rows"].size() == 1U);
}

BOOST_AUTO_TEST_SUITE_END()

// Histories on disk.
#include "history/history_store.hpp"

#include <fmt/format.h>

#include "history/file.hpp"
#include "support/folder.hpp"
#include "unit/history/past.hpp"

BOOST_AUTO_TEST_SUITE(history_store_test)

using namespace troupe::history;
using test::contains;
using test::id;

namespace {

template <class Record> std::shared_ptr<const page> page_of(const Record& record) {
  return std::make_shared<const page>(page{Record::kept_in, 5, 1, troupe::codec::encode(record)});
}

/// Every field has a value of its own.
excerpt sample() {
  const troupe::function_id function{3};
  return {
      {{id(1), "demo", job_state::failed, 10, 20, 30, {4, 5, 6}, 7, 8, "why"},
       {"a"},
       {{function, troupe::protocol::task_kind::call, "add", {1, 2, 3}, 9}},
       {{id(2), id(3), "actor x", troupe::strategy::rest_for_one, member_state::restarting, "a", 1,
         2, 3, 4}}},
      {page_of(span{
           id(4), id(6), function, 1, 2, 3, 4, 5, result::interrupted, {id(7)}, "name", "note"}),
       page_of(mark{11, mark_kind::node, id(8), "a", "text", "stack"}),
       page_of(user_event{12, "a", "key", "value", 13}),
       page_of(line{14, origin::standard_error, troupe::level::warn, "a", "line"})}};
}

std::string problem_with(const std::string& bytes) {
  return test::message_of<troupe::error>([&] { from_bytes(bytes); });
}

/// A driver that sends one excerpt, and if `ends` the news of its end.
void run_job(history_store& head, int number, bool ends = true) {
  test::past job(1 << 20, number);
  job.ran(1, 0, 1);
  int sent = 0;
  head.follow([&] {
    if (++sent == 1)
      return job.whole();
    if (!ends)
      throw troupe::net::link_error("closed");
    job.event_log->close(job_state::ended);
    return job.event_log->since(only({}));
  });
}

} // namespace

BOOST_AUTO_TEST_CASE(format_1_has_these_bytes) {
  const auto bytes = to_bytes(sample());
  const std::vector<unsigned char> numbers(bytes.begin(), bytes.end());
  const std::string stored =
      "74726f7570652d686973746f72792d310a66000000d606c80882bcf129010100000000000000010000000000"
      "00000464656d6f030a141e040506070803776879010161010302036164640102030901010100000000000000"
      "02000000000000000101000000000000000300000000000000076163746f7220780102020161010203040449"
      "0000004f686afcbeccc8c1000501450101000000000000000400000000000000010100000000000000060000"
      "000000000003010203040502010101000000000000000700000000000000046e616d65046e6f746524000000"
      "041a1708be02299d010501200b0401010000000000000008000000000000000161047465787405737461636b"
      "120000004ccf56746cdc7e910205010e0c0161036b65790576616c75650d0e00000071fd9f5db52a96540305"
      "010a0e02030161046c696e65";
  BOOST_TEST(fmt::format("{:02x}", fmt::join(numbers, "")) == stored);
  BOOST_TEST(to_bytes(from_bytes(bytes)) == bytes);
}

BOOST_AUTO_TEST_CASE(a_file_that_is_cut_or_changed_anywhere_is_refused) {
  const auto bytes = to_bytes(sample());
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    BOOST_CHECK_THROW(from_bytes(bytes.substr(0, at)), troupe::error);
    auto changed = bytes;
    changed[at] ^= 0x10;
    BOOST_CHECK_THROW(from_bytes(changed), troupe::error);
  }
  BOOST_TEST(problem_with("{}") == "is not a job's history");
  BOOST_TEST(problem_with(bytes.substr(0, 40)) == "is cut short");
  BOOST_TEST(contains(problem_with("troupe-history-2\n"), "is in format 2"));
}

BOOST_AUTO_TEST_CASE(the_head_keeps_the_latest_jobs_across_a_restart_and_no_others) {
  const test::folder files;
  for (int number = 1; number <= 5; ++number) {
    history_store head(files.path(), {}, {.jobs = 3});
    run_job(head, number, number != 5);
  }
  std::ofstream(files / "junk.history") << "junk";
  history_store head(files.path(), {}, {});
  BOOST_TEST(head.jobs().size() == 3U);
  BOOST_TEST(head.read(id(3), {}).pages.size() == 1U);
  BOOST_TEST((head.read(id(4), {}).about.job.state == job_state::ended));
  BOOST_TEST((head.read(id(5), {}).about.job.state == job_state::lost));
  BOOST_CHECK_THROW(head.read(id(2), {}), troupe::error);
  BOOST_TEST(test::read_file(files / "junk.history") == "junk");
}

BOOST_AUTO_TEST_CASE(past_its_bytes_the_head_keeps_only_the_last_job) {
  const test::folder files;
  history_store head(files.path(), {}, {.bytes = 10});
  run_job(head, 1);
  run_job(head, 2);
  BOOST_REQUIRE(head.jobs().size() == 1U);
  BOOST_TEST(head.jobs()[0].id == id(2));
}

BOOST_AUTO_TEST_SUITE_END()

#include "data/output_buffer.hpp"

#include "data/ledger.hpp"
#include "support/checks.hpp"

BOOST_AUTO_TEST_SUITE(output_buffer_test)

using namespace troupe::data;

namespace {

/// Its producer numbers chunks of 100 bytes from 0, and keeps up unless it is `slow`.
struct buffer_rig {
  std::unique_ptr<output_buffer> held;
  bool slow = false;
  std::uint64_t made = 0;
  troupe::instant now{};

  /// A chunk's number, or else what came in its place.
  std::string get(const fetch& wish) {
    while (!slow && held->has_room())
      held->add({{chunk_kind::elements, made++, 1}, std::make_shared<const std::string>(100, 'x')});
    const auto got = held->serve(wish, now);
    if (!got)
      return "waits";
    switch (got->about.kind) {
    case chunk_kind::elements:
      return std::to_string(got->about.first);
    case chunk_kind::failed:
      return to_string(got->about.problem.code);
    case chunk_kind::skipped:
      return "skipped";
    case chunk_kind::leave:
      return "leave";
    default:
      return "end";
    }
  }

  std::string by(unsigned client, unsigned number, std::string trainer = "") {
    return get({.client = client_id{client}, .number = number, .trainer = std::move(trainer)});
  }
  std::string in_round(unsigned round, int consumer, unsigned skipped = 0) {
    return get({.number = round - skipped, .round = round, .consumer = consumer});
  }
};

chunk_header part(std::uint64_t serial, std::uint64_t first, std::uint64_t count,
                  bool last = false) {
  return {chunk_kind::elements, first, count, lease{{}, serial}, last};
}

} // namespace

BOOST_AUTO_TEST_CASE(clients_divide_a_queue_and_a_lost_chunk_is_sent_again) {
  buffer_rig queue{make_queue()};
  BOOST_TEST(queue.by(1, 0) == "0");
  BOOST_TEST(queue.by(2, 0) == "1");
  BOOST_TEST(queue.by(1, 0) == "0");
  BOOST_TEST(queue.by(1, 1) == "2");
  queue.slow = true;
  queue.held->close(notice(chunk_kind::end));
  BOOST_TEST(queue.by(1, 2) == "3");
  BOOST_TEST(queue.by(1, 3) == "end");
  BOOST_TEST(!queue.held->is_spent());
  BOOST_TEST(queue.by(2, 1) == "end");
  BOOST_TEST(queue.held->is_spent());
}

BOOST_AUTO_TEST_CASE(a_round_waits_for_all_and_gives_each_consumer_its_element) {
  buffer_rig rounds{make_rounds(2, false)};
  BOOST_TEST(rounds.in_round(0, 1) == "waits");
  BOOST_TEST(rounds.in_round(0, 0) == "0");
  BOOST_TEST(rounds.in_round(1, 0) == "waits");
  BOOST_TEST(rounds.in_round(0, 1) == "1");
  BOOST_TEST(rounds.in_round(1, 1) == "3");
  BOOST_TEST(rounds.in_round(1, 0) == "2");
  BOOST_TEST(rounds.in_round(0, 0) == "failed_precondition");
  BOOST_TEST(rounds.in_round(2, 2) == "failed_precondition");
}

BOOST_AUTO_TEST_CASE(a_late_round_is_skipped_for_all_alike) {
  buffer_rig rounds{make_rounds(2, false), true};
  rounds.in_round(0, 0);
  BOOST_TEST(rounds.in_round(0, 1) == "waits");
  rounds.now += 1s;
  BOOST_TEST(rounds.in_round(0, 1) == "skipped");
  rounds.slow = false;
  BOOST_TEST(rounds.in_round(0, 0) == "skipped");
  rounds.in_round(1, 0);
  BOOST_TEST(rounds.in_round(1, 1) == "1");
}

BOOST_AUTO_TEST_CASE(a_worker_without_a_split_skips_at_once) {
  buffer_rig rounds{make_rounds(1, false), true};
  rounds.held->set_starved(true);
  BOOST_TEST(rounds.in_round(0, 0) == "skipped");
}

BOOST_AUTO_TEST_CASE(a_restarted_worker_serves_the_earlier_round_to_the_laggards_alone) {
  for (const bool leaving : {false, true}) {
    buffer_rig rounds{make_rounds(2, leaving)};
    BOOST_TEST(rounds.in_round(8, 0) == "waits");
    BOOST_TEST(rounds.in_round(7, 1) == "1");
    BOOST_TEST(rounds.in_round(8, 0) == "waits");
    BOOST_TEST(rounds.in_round(8, 1) == (leaving ? "leave" : "3"));
    BOOST_TEST(rounds.in_round(8, 0) == (leaving ? "leave" : "2"));
  }
}

BOOST_AUTO_TEST_CASE(laggards_skip_a_round_that_the_others_skipped_or_that_nothing_can_fill) {
  for (const bool starved : {false, true}) {
    buffer_rig rounds{make_rounds(2, false), starved};
    rounds.held->set_starved(starved);
    BOOST_TEST(rounds.in_round(8, 0, starved ? 0 : 1) == "waits");
    BOOST_TEST(rounds.in_round(7, 1) == "skipped");
  }
}

BOOST_AUTO_TEST_CASE(trainers_each_get_what_was_made_once) {
  buffer_rig cache{make_cache(1000)};
  for (unsigned number = 0; number < 5; ++number)
    BOOST_TEST(cache.by(1, number, "one") == std::to_string(number));
  BOOST_TEST(cache.by(1, 4, "one") == "4");
  for (unsigned number = 0; number < 5; ++number)
    BOOST_TEST(cache.by(2, number, "two") == std::to_string(number));
  BOOST_TEST(cache.by(3, 0, "two") == "5");
  BOOST_TEST(cache.made == 6U);
  BOOST_TEST(cache.by(4, 0) == "invalid_argument");
}

BOOST_AUTO_TEST_CASE(new_and_lagging_trainers_go_on_from_the_oldest_and_hold_nobody_back) {
  buffer_rig cache{make_cache(300)};
  BOOST_TEST(cache.by(1, 0, "slow") == "0");
  for (unsigned number = 0; number < 10; ++number)
    BOOST_TEST(cache.by(2, number, "fast") == std::to_string(number));
  BOOST_TEST(cache.by(1, 1, "slow") == "8");
  BOOST_TEST(cache.by(3, 0, "new") == "8");
}

BOOST_AUTO_TEST_CASE(a_ledger_counts_each_element_of_a_split_once) {
  ledger splits;
  BOOST_TEST(splits.admit(part(1, 0, 5)).value() == 0U);
  BOOST_TEST(!splits.admit(part(2, 0, 3)));
  BOOST_TEST(splits.admit(part(2, 3, 4)).value() == 2U);
  BOOST_TEST(splits.admit(part(1, 5, 4, true)).value() == 2U);
  BOOST_TEST(!splits.admit(part(2, 7, 2, true)));
  splits.mark_read(part(1, 5, 4, true), 3);
  BOOST_TEST((splits.progress().at(0).position == 8U && !splits.progress().at(0).done));
  splits.mark_read(part(1, 5, 4, true), 4);
  splits.settle(splits.progress(), {.newest_lease = 3});
  BOOST_TEST(splits.progress().empty());
  BOOST_TEST(!splits.admit(part(3, 0, 9, true)));
}

BOOST_AUTO_TEST_CASE(a_split_that_comes_out_shorter_is_an_error) {
  ledger splits;
  splits.admit(part(1, 0, 5));
  BOOST_TEST(test::contains(test::message_of<failed>([&] { splits.admit(part(2, 0, 3, true)); }),
                            "gave 3 elements where it had given 5"));
}

BOOST_AUTO_TEST_SUITE_END()

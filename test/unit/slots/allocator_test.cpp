#include "slots/allocator.hpp"

#include "head/head_service.hpp"
#include "unit/transcript.hpp"

using namespace test;
using namespace troupe;
using namespace protocol;

namespace {

constexpr link_id first_job{101};
constexpr link_id second_job{102};

node_description node_of(const char* name, int cpus, std::optional<int> max_slots = {}) {
  return {name, std::string(name) + ":1", {.cpus = cpus}, true, 0, max_slots};
}

want_slots request_for(int number, slot_wish wish) {
  want_slots request{id(number), 0, std::move(wish)};
  for (const char* name : {"a", "b", "c", "d"})
    request.offers[name];
  return request;
}

/// A letter for each slot, or else the problem.
std::string letters(const slots_answer& answer) {
  std::string text = answer.problem;
  for (const auto& node : answer.nodes)
    text += node;
  return text;
}

/// Nodes a, b and c, with 1, 3 and 2 slots.
struct three_nodes {
  slots::allocator state;
  int requests = 0;

  three_nodes() { state.follow({node_of("a", 1), node_of("b", 3), node_of("c", 2)}); }

  std::string ask(want_slots request, link_id job = first_job) {
    state.on(job, std::move(request));
    const auto answers = state.serve();
    BOOST_REQUIRE(!answers.empty());
    BOOST_TEST((answers.back().first == job));
    return letters(answers.back().second);
  }
  std::string take(slot_wish wish, link_id job = first_job) {
    return ask(request_for(++requests, std::move(wish)), job);
  }
  std::string preview(slot_wish wish) {
    wish.preview = true;
    auto found = take(std::move(wish));
    state.on(first_job, have_slots{id(requests)});
    return found;
  }
};

struct quiet_head : head::effects {
  transcript sent;
  head::head_service state{*this};

  template <class Record> void from(link_id link, Record record) {
    state.on(link, std::move(record));
    state.flush();
  }
  void lose(link_id link) {
    state.link_lost(link);
    state.flush();
  }
  std::string last_answer(link_id job) {
    const auto all = sent.take<slots_answer>(job);
    return all.empty() ? "nothing" : letters(all.back());
  }

  void tell(link_id link, outbox<from_head>& news) override { sent(link, news); }
  void tell(link_id link, outbox<to_tracker>& news) override { sent(link, news); }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(allocator_test, three_nodes)

BOOST_AUTO_TEST_CASE(it_follows_membership_before_and_after_a_request) {
  quiet_head head;
  head.from(link_id{1}, join{node_of("a", 1)});
  head.from(first_job, subscribe{});
  head.from(first_job, request_for(1, {.slots = 3}));
  BOOST_TEST(head.last_answer(first_job) == "needs 3 slots, and finds 1");
  head.from(link_id{2}, join{node_of("b", 1)});
  head.lose(link_id{2});
  head.from(link_id{3}, join{node_of("c", 2)});
  BOOST_TEST(head.last_answer(first_job) == "acc");
}

BOOST_AUTO_TEST_CASE(a_job_that_ends_or_comes_back_by_a_new_link_frees_its_slots) {
  quiet_head head;
  head.from(link_id{1}, join{node_of("a", 2)});
  head.from(first_job, subscribe{});
  head.from(second_job, subscribe{});
  head.from(first_job, request_for(1, {.slots = 2}));
  head.from(second_job, request_for(2, {.slots = 2}));
  head.lose(first_job);
  BOOST_TEST(head.last_answer(second_job) == "aa");
  head.lose(second_job);
  head.from(link_id{103}, subscribe{});
  head.from(link_id{103}, have_slots{id(2), {.cpus = 1}, {{"a", 1}}});
  head.from(link_id{103}, request_for(3, {}));
  BOOST_TEST(head.last_answer(link_id{103}) == "a");
}

BOOST_AUTO_TEST_CASE(a_late_greeting_on_a_jobs_former_link_frees_none_of_its_slots) {
  quiet_head head;
  constexpr link_id present{103};
  head.from(link_id{1}, join{node_of("a", 2)});
  head.from(present, subscribe{});
  head.from(present, request_for(1, {.slots = 2}));
  head.from(first_job, subscribe{});
  head.lose(first_job);
  head.from(second_job, subscribe{});
  head.from(second_job, request_for(2, {.slots = 2}));
  BOOST_TEST(head.last_answer(second_job) == "needs 2 slots, and finds 0");
}

BOOST_AUTO_TEST_CASE(a_new_node_is_appended_and_a_known_one_changed_in_place) {
  state.update(node_of("d", 1));
  state.update(node_of("a", 2));
  BOOST_TEST(preview({}) == "aabbbccd");
}

BOOST_AUTO_TEST_CASE(nodes_of_the_config_keep_its_order_however_they_join) {
  state = slots::allocator({"c", "a", "b"});
  for (const char* name : {"d", "b", "c", "a"})
    state.update(node_of(name, 1));
  BOOST_TEST(preview({}) == "cabd");
}

BOOST_AUTO_TEST_CASE(removal_moves_a_cursor_that_rests_on_the_node) {
  BOOST_TEST(take({.slots = 1}) == "a");
  state.release(first_job);
  state.remove("nobody");
  BOOST_TEST(preview({}) == "bbbcca");
  state.remove("b");
  BOOST_TEST(preview({}) == "cca");
  state.remove("c");
  BOOST_TEST(preview({}) == "a");
}

BOOST_AUTO_TEST_CASE(requests_are_served_in_turn_and_answered_to_their_senders) {
  state.on(second_job, request_for(1, {.slots = 4}));
  state.on(first_job, request_for(2, {.slots = 2}));
  const auto answers = state.serve();
  BOOST_REQUIRE(answers.size() == 2U);
  BOOST_TEST((answers[0].first == second_job && answers[0].second.id == id(1)));
  BOOST_TEST(letters(answers[0].second) == "abbb");
  BOOST_TEST((answers[1].first == first_job && answers[1].second.id == id(2)));
  BOOST_TEST(letters(answers[1].second) == "cc");
}

BOOST_AUTO_TEST_CASE(the_cursor_rests_past_the_last_node_used_and_wraps) {
  for (const char* expected : {"ab", "cc", "ab"}) {
    BOOST_TEST(take({.slots = 2}) == expected);
    state.release(first_job);
  }
  BOOST_TEST(take({.slots = 4}) == "ccab");
}

BOOST_AUTO_TEST_CASE(a_count_of_nodes_is_exact) {
  BOOST_TEST(preview({.slots = 3, .nodes = 3}) == "abc");
  BOOST_TEST(preview({.slots = 2, .nodes = 1}) == "bb");
  BOOST_TEST(preview({.slots = 5, .nodes = 2}) == "bbbcc");
  BOOST_TEST(preview({.nodes = 2}) == "abbb");
  BOOST_TEST(preview({.slots = 4, .nodes = 1}) == "needs 4 slots on 1 node, and finds 3");
  BOOST_TEST(preview({.slots = 4, .nodes = 4}) == "needs 4 nodes with a slot, and finds 3");
  BOOST_TEST(take({.slots = 1}) == "a");
  BOOST_TEST(preview({.slots = 3, .nodes = 3, .oversubscribe = true}) == "bca");
}

BOOST_AUTO_TEST_CASE(no_count_asks_for_one_in_each_free_slot) {
  BOOST_TEST(take({.slots = 2}) == "ab");
  BOOST_TEST(take({}) == "ccbb");
  BOOST_TEST(take({.oversubscribe = true}) == "needs 1 slot, and finds 0");
}

BOOST_AUTO_TEST_CASE(by_slot_fills_each_node_in_turn) { BOOST_TEST(take({.slots = 5}) == "abbbc"); }

BOOST_AUTO_TEST_CASE(by_node_deals_round_and_skips_full_nodes) {
  BOOST_TEST(take({.slots = 6, .order = map_by::node}) == "abcbcb");
}

BOOST_AUTO_TEST_CASE(too_many_place_nothing) {
  BOOST_TEST(take({.slots = 7}) == "needs 7 slots, and finds 6");
  BOOST_TEST(take({.slots = 6}) == "abbbcc");
}

BOOST_AUTO_TEST_CASE(oversubscription_shares_the_excess_evenly) {
  BOOST_TEST(preview({.slots = 10, .oversubscribe = true}) == "aaabbbbccc");
  BOOST_TEST(preview({.slots = 7, .oversubscribe = true}) == "aabbbcc");
  BOOST_TEST(preview({.slots = 10, .order = map_by::node, .oversubscribe = true}) == "abcabcabca");
  BOOST_TEST(preview({.slots = 4, .oversubscribe = true}) == "abbb");
}

BOOST_AUTO_TEST_CASE(no_node_passes_max_slots) {
  state.follow({node_of("a", 1, 1), node_of("b", 3, 2), node_of("c", 2, 4)});
  BOOST_TEST(preview({}) == "abbcc");
  BOOST_TEST(preview({.slots = 7, .oversubscribe = true}) == "abbcccc");
  BOOST_TEST(preview({.slots = 7, .order = map_by::node, .oversubscribe = true}) == "abcbccc");
  BOOST_TEST(contains(preview({.slots = 8, .oversubscribe = true}), "finds 7 within max_slots"));
  BOOST_TEST(take({.slots = 5}) == "abbcc");
  BOOST_TEST(contains(preview({.slots = 3, .oversubscribe = true}), "finds 2 within max_slots"));
}

BOOST_AUTO_TEST_CASE(gpus_are_never_shared_and_those_of_actors_are_not_free) {
  auto with_gpus = node_of("b", 3);
  with_gpus.total.gpus = 2;
  state.update(with_gpus);
  slot_wish wish{.slots = 3, .oversubscribe = true, .each = {1, 1}};
  BOOST_TEST(contains(preview(wish), "needs 3 slots of 1 cpu, 1 gpu, and finds 2"));
  wish.slots = 0;
  auto request = request_for(50, wish);
  request.offers["b"].held.gpus = 1;
  BOOST_TEST(ask(request) == "b");
}

BOOST_AUTO_TEST_CASE(slots_avoid_busy_cpus_only_while_there_are_others) {
  auto request = request_for(1, {.slots = 3, .preview = true});
  request.offers["b"].busy.cpus = 3;
  BOOST_TEST(ask(request) == "acc");
  request.wish.slots = 4;
  BOOST_TEST(ask(request) == "abbb");
}

BOOST_AUTO_TEST_CASE(hosts_give_their_own_order_and_counts) {
  BOOST_TEST(take({.hosts = {{"c", 3}, {"a"}, {"d", 5}}}) == "ccca");
  BOOST_TEST(preview({.slots = 3, .oversubscribe = true, .hosts = {{"c", 3, 4}, {"b", 0}}}) ==
             "cbb");
}

BOOST_AUTO_TEST_CASE(a_request_that_waits_holds_nothing_and_is_granted_whole) {
  BOOST_TEST(take({.slots = 4}) == "abbb");
  BOOST_TEST(take({.slots = 4}, second_job) == "needs 4 slots, and finds 2");
  BOOST_TEST(take({.slots = 2}) == "cc");
  state.release(first_job);
  const auto answers = state.serve();
  BOOST_REQUIRE(answers.size() == 1U);
  BOOST_TEST(letters(answers[0].second) == "abbb");
  state.release(first_job);
  BOOST_TEST(take({}) == "cc");
}

BOOST_AUTO_TEST_CASE(a_job_that_has_gone_is_not_answered) {
  take({});
  take({.slots = 1}, second_job);
  state.release(second_job);
  state.release(first_job);
  BOOST_TEST(state.serve().empty());
  BOOST_TEST(preview({}) == "abbbcc");
}

BOOST_AUTO_TEST_SUITE_END()

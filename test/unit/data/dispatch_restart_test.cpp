#include "data/recipe.hpp"
#include "support/digits.hpp"
#include "unit/data/rig.hpp"

using namespace test;

BOOST_FIXTURE_TEST_SUITE(dispatch_restart_test, dispatch_rig)

BOOST_AUTO_TEST_CASE(nothing_is_answered_before_it_is_stored) {
  slow_disk = true;
  const auto& id = begin(definition("one"));
  BOOST_TEST((!id && disk.empty()));
  slow_disk = false;
  settle();
  BOOST_TEST((id && !disk.empty()));
}

BOOST_AUTO_TEST_CASE(a_restart_restores_everything_and_renews_the_timeouts) {
  const auto job = new_job({.name = "j"}, {.splits = {3}});
  const auto first = ask(ds::get_or_create_iteration{{job}});
  const auto task = task_of("a");
  split({task, 0, 0, first.client});
  ask(ds::client_heartbeat{{first.client, {{{}, 5}}}});
  pass(100s);
  beating.clear();
  restart();
  BOOST_TEST(ask(ds::get_workers{}).at(0).listener == "door");
  BOOST_TEST((ask(ds::get_or_create_job{{"1", "j"}}) == job));
  BOOST_TEST(split({task, 0, 0, first.client, 0, 0}) == "0.0+5");
  BOOST_TEST(split({task, 0, 0, first.client}) == "0.1");
  const auto second = ask(ds::get_or_create_iteration{{job}});
  BOOST_TEST((second.iteration == first.iteration && second.client > first.client));
  BOOST_TEST(ask(definition("another")) != "1");
  pass(100s);
  BOOST_TEST(outcome(ds::client_heartbeat{{first.client}}) == "ok");
}

BOOST_AUTO_TEST_CASE(a_call_whose_reply_was_lost_counts_once) {
  const auto job = new_job({}, {.splits = {3}});
  const auto client = join(job);
  const auto task = task_of("a");
  deaf = true;
  const auto& leased = begin(ds::get_split{{task}});
  begin(ds::get_or_create_iteration{{job}});
  const auto& released = begin(ds::release_client{{client}});
  restart();
  BOOST_TEST(ds::result_of<ds::get_split>(leased.value()).granted.value().split.index == 0U);
  BOOST_TEST(split({task}) == "0.1");
  BOOST_TEST(released.value().outcome.ok());
  BOOST_TEST(ask(ds::get_overview{}).iterations.at(0).clients == 1U);
}

BOOST_AUTO_TEST_CASE(a_full_disk_makes_calls_unavailable_and_expires_nobody) {
  const auto client = join(new_job({}));
  const auto task = task_of("a");
  beating.clear();
  reading.clear();
  full_disk = true;
  const auto& refused = begin(definition("another"));
  pass(200s);
  BOOST_TEST((refused.value().outcome.code == data::code::unavailable));
  BOOST_TEST(contains(refused->outcome.message, "the disk is full"));
  full_disk = false;
  pass(1s);
  BOOST_TEST((news(client).tasks.at(0).id == task));
}

BOOST_AUTO_TEST_CASE(a_slow_commit_expires_nobody) {
  const auto client =
      ask(ds::get_or_create_iteration{{.job = new_job({}), .timeout_ms = 5000}}).client;
  const auto task = task_of("a");
  beating.clear();
  slow_disk = true;
  begin(definition("another"));
  pass(20s);
  slow_disk = false;
  pass(1s);
  BOOST_TEST((news(client).tasks.at(0).id == task));
  pass(11s);
  BOOST_TEST(ask(ds::get_workers{}).empty());
}

BOOST_AUTO_TEST_CASE(the_state_does_not_grow_with_use_and_collection_is_stored) {
  const auto client = join(new_job({}, {.splits = {10}, .repetitions = 0, .endless = true}));
  data::split_request request{task_of("a"), 0, 0, client, 0, 0};
  for (int splits = 0; splits < 500; ++splits) {
    const auto reply = ask(ds::get_split{request});
    request.repetition = reply.repetition;
    if (reply.granted)
      ask(ds::client_heartbeat{{client, {{reply.granted->split, 1, true}}}});
  }
  BOOST_TEST(disk.size() == 8U);
  ask(definition("kept", {}, "kept"));
  beating.clear();
  reading.clear();
  pass(8min);
  BOOST_TEST(is_idle());
  restart();
  BOOST_TEST(ask(ds::get_overview{}).datasets.at(0).id == "kept");
  BOOST_TEST(disk.size() == 3U);
}

BOOST_AUTO_TEST_CASE(version_2_has_the_bytes_of_version_1_and_claims) {
  BOOST_TEST(data::format_version == 2);
  const auto client = join(new_job({.name = "j", .pool = ""}, {"about", 7, {3}, 2}));
  split({task_of("a"), 0, 0, client, 1, 0});
  ask(ds::client_heartbeat{{client, {{{}, 5}}}});
  std::string rows;
  for (const auto& [key, value] : disk)
    rows += digits(key) + '=' + digits(value) + ' ';
  BOOST_TEST(rows == "430000000000=05 "
                     "44000131000000=0561626f75740701030200d5a090d9fbf4b8c11900 "
                     "45000131000000=30 "
                     "4a0200000000=0131016a0100000000 "
                     "570003000161000000=0001610161000004646f6f720100 "
                     "690300000000=0200010001010000000000 "
                     "6b8080800200000000=030000 "
                     "748080c00200000000=0301610100000001 "
                     "750300000000=8080c00280808002010105 "
                     "768080800200000000=0000 ");
  const data::step each{data::step_kind::output,
                        "l",
                        {"t", 2, 3},
                        troupe::protocol::co::pack(4),
                        5,
                        6,
                        7,
                        {{"d", "p"}},
                        {{"f", 8}}};
  BOOST_TEST(digits(troupe::codec::encode(data::recipe{.steps = {each}})) ==
             "01010e016c0174020301010401050607010164017001016608");
}

BOOST_AUTO_TEST_SUITE_END()

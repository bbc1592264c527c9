#include "unit/data/rig.hpp"

using namespace test;

BOOST_FIXTURE_TEST_SUITE(dispatch_test, dispatch_rig)

using data::sharding;

namespace {

const data::dataset_metadata without_end{.splits = {2}, .repetitions = 0, .endless = true};

} // namespace

BOOST_AUTO_TEST_CASE(a_known_definition_keeps_its_id) {
  const auto first = ask(definition("one"));
  BOOST_TEST(ask(definition("one")) == first);
  BOOST_TEST(ask(definition("two")) != first);
}

BOOST_AUTO_TEST_CASE(a_requested_id_is_for_one_definition_and_generated_ones_avoid_it) {
  BOOST_TEST(ask(definition("one", {"a"}, "1")) == "1");
  BOOST_TEST(ask(definition("one", {"a"}, "1")) == "1");
  BOOST_TEST(contains(outcome(definition("one", {"b"}, "1")),
                      "invalid_argument: dataset '1' exists with other metadata"));
  BOOST_TEST(contains(outcome(definition("two", {"a"}, "1")),
                      "invalid_argument: dataset '1' exists with another definition"));
  BOOST_TEST(ask(definition("three")) == "2");
  BOOST_TEST(contains(outcome(definition("", {}, std::string(257, 'x'))), "over the limit of 256"));
}

BOOST_AUTO_TEST_CASE(definitions_metadata_and_config_come_back_as_given) {
  const data::dataset_metadata metadata{"about", 7, {1, 2}, 3};
  const auto id = ask(definition(std::string("a\0b", 3), metadata));
  BOOST_TEST(*ask(ds::get_definition{id}) == std::string("a\0b", 3));
  BOOST_TEST((ask(ds::get_metadata{id}) == metadata));
  BOOST_TEST((ask(ds::get_config{}).deployment == data::deployment::cluster));
  ask(ds::remove_dataset{id});
  BOOST_TEST(outcome(ds::get_definition{id}) == "not_found: there is no dataset '1'");
  BOOST_TEST(contains(outcome(ds::get_metadata{id}), "not_found"));
}

BOOST_AUTO_TEST_CASE(a_name_is_one_job_and_other_options_are_listed) {
  data::job_options options{ask(definition("one", without_end))};
  BOOST_TEST((ask(ds::get_or_create_job{options}) != ask(ds::get_or_create_job{options})));
  options.name = "j";
  BOOST_TEST((ask(ds::get_or_create_job{options}) == ask(ds::get_or_create_job{options})));
  BOOST_TEST(contains(
      outcome(ds::get_or_create_job{{"1", "j", sharding::off, data::target_workers::local, 0, 9}}),
      "invalid_argument: data job 'j' exists with sharding dynamic, not off, and targets any, not "
      "local, and cache 0, not 9"));
  BOOST_TEST(
      contains(outcome(ds::get_or_create_job{
                   {.dataset = ask(definition("two", without_end)), .name = "j", .consumers = 2}}),
               "dataset '1', not '5', and consumers 0, not 2"));
  ask(ds::remove_job{{}, "j"});
  BOOST_TEST(outcome(ds::get_or_create_job{{"1", "j", sharding::off}}) == "ok");
  BOOST_TEST(contains(outcome(ds::get_or_create_job{{"none"}}), "not_found"));
}

BOOST_AUTO_TEST_CASE(clients_share_the_iteration_of_a_repetition) {
  const auto job = new_job({});
  const auto first = ask(ds::get_or_create_iteration{{job, 0}});
  const auto second = ask(ds::get_or_create_iteration{{job, 0}});
  BOOST_TEST((first.iteration == second.iteration && first.client != second.client));
  BOOST_TEST((ask(ds::get_or_create_iteration{{job, 1}}).iteration != first.iteration));
  BOOST_TEST(contains(outcome(ds::get_or_create_iteration{{data::job_id{99}}}), "not_found"));
}

BOOST_AUTO_TEST_CASE(each_worker_has_a_task_until_the_iteration_finishes) {
  beat("a");
  const auto client = join(new_job({.sharding = sharding::off}));
  BOOST_TEST(news(client).tasks.size() == 1U);
  const auto late = task_of("b");
  BOOST_TEST(ask(ds::worker_heartbeat{{.pool = "another", .name = "c"}}).new_tasks.empty());
  const auto listed = news(client).tasks;
  BOOST_REQUIRE_EQUAL(listed.size(), 2U);
  BOOST_TEST((listed[1].id == late && listed[1].worker.name == "b" &&
              listed[1].worker.listener == "door"));
  for (int again = 0; again < 2; ++again)
    ask(ds::worker_update{{late, true}});
  BOOST_TEST(!news(client).finished);
  ask(ds::worker_update{{listed[0].id, true}});
  BOOST_TEST(news(client).finished);
  BOOST_TEST(beat("d").new_tasks.empty());
  BOOST_TEST(contains(outcome(ds::worker_update{{data::task_id{5}, true}}), "not_found"));
}

BOOST_AUTO_TEST_CASE(a_heartbeat_gives_what_a_worker_lacks_and_what_it_should_delete) {
  join(new_job({.sharding = sharding::off}));
  const auto task = task_of("a");
  const auto told = beat("a", {task, data::task_id{5}});
  BOOST_TEST(told.new_tasks.empty());
  BOOST_TEST((told.tasks_to_delete == std::vector{data::task_id{5}}));
  const auto restarted = ask(ds::worker_heartbeat{{.name = "a", .started = 2}});
  BOOST_TEST((restarted.new_tasks.at(0).id == task));
  BOOST_TEST(contains(outcome(ds::worker_heartbeat{{.name = "a", .started = 1}}), "aborted"));
}

BOOST_AUTO_TEST_CASE(a_silent_worker_leaves_the_list_and_its_copy_goes_to_one_that_stands_in) {
  const auto client = join(new_job({.sharding = sharding::off}));
  const auto begun = task_of("dead");
  ask(ds::worker_update{{task_of("live"), true}});
  beating.erase("dead");
  pass(9s);
  BOOST_TEST(ask(ds::get_workers{}).size() == 2U);
  pass(2s);
  BOOST_TEST(ask(ds::get_workers{}).at(0).name == "live");
  BOOST_TEST(!news(client).finished);
  BOOST_TEST(ask(ds::get_pool{}).needed == std::vector<std::string>{"dead"});
  BOOST_TEST(
      (ask(ds::worker_heartbeat{{.name = "dead", .node = "live"}}).new_tasks.at(0).id == begun));
  ask(ds::worker_update{{begun, true}});
  BOOST_TEST(news(client).finished);
}

BOOST_AUTO_TEST_CASE(a_silent_worker_loses_a_task_without_end) {
  const auto client = join(new_job({.sharding = sharding::off}, without_end));
  beat("dead");
  beating.clear();
  pass(11s);
  BOOST_TEST(news(client).tasks.empty());
}

BOOST_AUTO_TEST_CASE(a_reader_that_does_not_report_gets_no_further_split) {
  const auto client = join(new_job({}));
  const auto a = task_of("a");
  BOOST_TEST(split({a, 0, 0, client, 0, 0}) == "0.0");
  reading.clear();
  pass(6s);
  BOOST_TEST(split({a, 0, 0, client, 0, 0}) == "0.0");
  BOOST_TEST(split({a, 0, 0, client, 0, 1}) == "end");
  news(client);
  BOOST_TEST(split({a, 0, 0, client, 0, 1}) == "0.1");
}

BOOST_AUTO_TEST_CASE(a_pass_without_elements_ends_a_dataset_without_end) {
  const auto client = join(new_job({}, without_end));
  const auto a = task_of("a");
  const auto finishes_with = [&](std::uint64_t repetition, std::uint64_t elements) {
    const auto held = ask(ds::get_split{{a, repetition, 0, client}}).granted.value();
    return ask(ds::client_heartbeat{{client, {{held.split, elements, true}}}}).finished;
  };
  BOOST_TEST(!finishes_with(0, 1));
  BOOST_TEST(!finishes_with(0, 0));
  BOOST_TEST(!finishes_with(1, 0));
  BOOST_TEST(finishes_with(1, 0));
}

BOOST_AUTO_TEST_CASE(static_modes_count_by_the_configured_list) {
  const auto dataset = ask(definition("one"));
  BOOST_TEST(contains(outcome(ds::get_or_create_job{{dataset, "", sharding::hint}}),
                      "failed_precondition: sharding by hint needs a list of workers"));
  rules.workers = {"b", "a"};
  rules.only_listed = true;
  restart();
  const auto client = join(ask(ds::get_or_create_job{{dataset, "", sharding::data}}));
  const auto task = beat("a").new_tasks.at(0);
  BOOST_TEST((task.shard == 1 && task.shards == 2));
  BOOST_TEST(
      contains(outcome(ds::worker_heartbeat{{.name = "c"}}), "failed_precondition: 'c' is not"));
  // No other worker has that shard, so its task waits for one that stands in.
  beating.clear();
  pass(20s);
  BOOST_TEST(news(client).tasks.size() == 2U);
  BOOST_TEST(ask(ds::get_pool{}).needed == (std::vector<std::string>{"a", "b"}));
  BOOST_TEST((ask(ds::worker_heartbeat{{.name = "a", .node = "b"}}).new_tasks.at(0).id == task.id));
}

BOOST_AUTO_TEST_CASE(each_split_goes_to_one_worker_and_sources_advance_apart) {
  const auto job = new_job({}, {.splits = {3, 1}});
  join(job);
  const auto a = task_of("a");
  const auto b = task_of("b");
  BOOST_TEST(split({a}) == "0.0");
  BOOST_TEST(split({b}) == "0.1");
  BOOST_TEST(split({b, 0, 1}) == "0.0");
  BOOST_TEST(split({a, 0, 1}) == "end");
  BOOST_TEST(split({a}) == "0.2");
  BOOST_TEST(contains(outcome(ds::get_split{{a, 0, 2}}), "invalid_argument"));
  ask(ds::remove_job{job});
  join(new_job({.sharding = sharding::off}));
  BOOST_TEST(contains(outcome(ds::get_split{{task_of("a")}}), "failed_precondition"));
}

BOOST_AUTO_TEST_CASE(an_exhausted_source_rewinds_and_a_later_repetition_jumps) {
  join(new_job({}, without_end));
  const auto a = task_of("a");
  std::string got;
  for (const std::uint64_t repetition : {0U, 0U, 0U, 1U, 0U, 5U, 1U, 5U})
    got += split({a, repetition}) + ' ';
  BOOST_TEST(got == "0.0 0.1 end 1.0 end 5.0 end 5.1 ");
}

BOOST_AUTO_TEST_CASE(a_lost_workers_split_resumes_for_its_own_reader) {
  const auto job = new_job({});
  const auto client = join(job);
  const auto other = join(job);
  const auto dead = task_of("dead");
  const auto live = task_of("live");
  BOOST_TEST(split({dead, 0, 0, client}) == "0.0");
  BOOST_TEST(split({live, 0, 0, other}) == "0.1");
  ask(ds::client_heartbeat{{client, {{{}, 5}}}});
  BOOST_TEST(ask(ds::client_heartbeat{{other, {{{0, 0, 1}, 9, true}}}}).drained);
  beating.erase("dead");
  pass(11s);
  BOOST_TEST(news(client).leases.empty());
  BOOST_TEST(split({live, 0, 0, other}) == "end");
  BOOST_TEST(split({live, 1, 0, client}) == "0.0+5");
  BOOST_TEST((!news(client).drained && !news(other).finished));
  BOOST_TEST(ask(ds::client_heartbeat{{client, {{{}, 8, true}}}}).finished);
}

BOOST_AUTO_TEST_CASE(a_lane_that_starts_again_gets_its_own_leases_first) {
  const auto client = join(new_job({}, {.splits = {4}}));
  const auto a = task_of("a");
  std::string got;
  for (const auto& [lane, after] : {std::pair(0, 0U), {0, 1U}, {1, 0U}, {0, 0U}, {0, 1U}, {0, 2U}})
    got += split({a, 0, 0, client, lane, after}) + ' ';
  BOOST_TEST(got == "0.0 0.1 0.2 0.0 0.1 0.3 ");
  ask(ds::client_heartbeat{{client, {}, {a}}});
  BOOST_TEST(split({task_of("b"), 0, 0, client}) == "0.0");
}

BOOST_AUTO_TEST_CASE(a_departed_readers_splits_go_to_others_from_its_last_report) {
  const auto job = new_job({});
  const auto leaver = join(job);
  const auto dead = join(job);
  const auto last = join(job);
  const auto a = task_of("a");
  split({a, 0, 0, leaver});
  split({a, 0, 0, dead});
  ask(ds::client_heartbeat{{dead, {{{0, 0, 1}, 4}}}});
  BOOST_TEST(news(last).drained);
  ask(ds::release_client{{leaver, {{{}, 3}}}});
  BOOST_TEST(!news(last).drained);
  BOOST_TEST(split({a, 0, 0, last}) == "0.0+3");
  reading = {last};
  pass(121s);
  BOOST_TEST(split({a, 0, 0, last}) == "0.1+4");
  BOOST_TEST((beat("a").clients == std::vector{last}));
}

BOOST_AUTO_TEST_CASE(a_worker_that_reports_an_expired_lease_catches_up_and_nothing_counts_twice) {
  const auto client = join(new_job({}));
  const auto old = task_of("slow");
  const auto expired = ask(ds::get_split{{old}}).granted.value();
  beating.clear();
  pass(11s);
  const auto other = task_of("other");
  const auto again = ask(ds::get_split{{other}}).granted.value();
  BOOST_TEST((again.split == expired.split));
  BOOST_TEST(contains(outcome(ds::worker_update{{old, false, {expired.serial}}}), "not_found"));
  const auto told = beat("slow", {old});
  BOOST_TEST((told.tasks_to_delete == std::vector{old}));
  const auto fresh = told.new_tasks.at(0).id;
  ask(ds::worker_update{{fresh, false, {expired.serial, again.serial}}});
  BOOST_TEST(ask(ds::get_overview{}).iterations.at(0).splits_done == 0U);
  const auto last = ask(ds::get_split{{fresh}}).granted.value();
  for (int repeat = 0; repeat < 2; ++repeat) {
    ask(ds::worker_update{{other, false, {again.serial}}});
    ask(ds::worker_update{{fresh, false, {last.serial}}});
  }
  BOOST_TEST(ask(ds::get_overview{}).iterations.at(0).splits_done == 2U);
  BOOST_TEST(news(client).finished);
}

BOOST_AUTO_TEST_CASE(a_worker_that_keeps_dying_fails_only_readers_that_get_nothing) {
  const auto client = join(new_job({}));
  beat("a");
  const auto die = [&](int times) {
    for (; times > 0; --times)
      ask(ds::worker_died{"", "a", "SIGSEGV"});
  };
  die(4);
  ask(ds::client_heartbeat{{.client = client, .fed = true}});
  die(4);
  BOOST_TEST(outcome(ds::client_heartbeat{{client}}) == "ok");
  die(1);
  BOOST_TEST(
      contains(outcome(ds::client_heartbeat{{client}}), "aborted: data worker 'a' died 5 times"));
}

BOOST_AUTO_TEST_CASE(a_client_is_released_once_by_itself_or_by_its_silence) {
  const auto job = new_job({});
  const auto leaver = join(job);
  const auto mute = join(job);
  const auto hasty = ask(ds::get_or_create_iteration{{.job = job, .timeout_ms = 2000}}).client;
  reading.clear();
  BOOST_TEST(outcome(ds::release_client{{leaver}}) == "ok");
  BOOST_TEST(contains(outcome(ds::release_client{{leaver}}), "not_found"));
  BOOST_TEST(contains(outcome(ds::client_heartbeat{{leaver}}), "not_found"));
  pass(119s);
  BOOST_TEST(contains(outcome(ds::client_heartbeat{{hasty}}), "not_found"));
  BOOST_TEST(ask(ds::get_overview{}).iterations.at(0).clients == 1U);
  pass(2s);
  BOOST_TEST(contains(outcome(ds::client_heartbeat{{mute}}), "not_found"));
}

BOOST_AUTO_TEST_CASE(an_iteration_without_clients_is_collected_unless_that_is_turned_off) {
  const auto job = new_job({});
  const auto first = ask(ds::get_or_create_iteration{{job}});
  const auto task = task_of("a");
  const auto keeper = ask(ds::get_or_create_iteration{{job, 1}}).client;
  reading = {keeper};
  ask(ds::release_client{{first.client}});
  pass(299s);
  BOOST_TEST(beat("a", {task}).tasks_to_delete.empty());
  pass(2s);
  BOOST_TEST((beat("a", {task}).tasks_to_delete == std::vector{task}));
  BOOST_TEST((ask(ds::get_or_create_iteration{{job}}).iteration != first.iteration));
  rules.keep_unused_ms = -1;
  restart();
  beating.clear();
  reading.clear();
  pass(1h);
  BOOST_TEST(ask(ds::get_overview{}).iterations.size() == 2U);
}

BOOST_AUTO_TEST_CASE(a_cache_needs_a_named_endless_job_without_rounds) {
  const auto endless = ask(definition("one", without_end));
  const auto finite = ask(definition("two"));
  for (const auto& [options, text] :
       {std::pair(data::job_options{.dataset = endless, .cache = 1}, "a job with a name"),
        {{.dataset = finite, .name = "j", .cache = 1}, "a dataset without end"},
        {{.dataset = endless, .name = "j", .consumers = 2, .cache = 1}, "reads that are not"}})
    BOOST_TEST(contains(outcome(ds::get_or_create_job{options}),
                        std::string("invalid_argument: a cache for trainers needs ") + text));
}

BOOST_AUTO_TEST_CASE(coordinated_reads_need_no_end_and_one_reader_for_each_consumer) {
  BOOST_TEST(
      contains(outcome(ds::get_or_create_job{{.dataset = ask(definition("one")), .consumers = 2}}),
               "failed_precondition: coordinated reads need a dataset without end"));
  const auto job = new_job({.consumers = 2}, without_end);
  const auto first = join(job, 0);
  const auto second = join(job, 1);
  for (const int consumer : {-1, 1, 2})
    BOOST_TEST(
        contains(outcome(ds::get_or_create_iteration{{job, 0, consumer}}), "failed_precondition"));
  ask(ds::release_client{{second}});
  BOOST_TEST(news(first).lost_consumer.value() == 1);
}

BOOST_AUTO_TEST_CASE(a_worker_joins_rounds_once_all_consumers_hold_at_one) {
  const auto job = new_job({.consumers = 2}, without_end);
  const auto slow = join(job, 0);
  const auto quick = join(job, 1);
  beat("new");
  const auto tell = [&](data::client_id client, std::uint64_t next,
                        std::optional<std::uint64_t> held) {
    return ask(ds::client_heartbeat{{.client = client, .next_round = next, .held_at = held}});
  };
  const auto first = tell(slow, 3, {}).hold_at.value();
  BOOST_TEST(first >= 3U);
  BOOST_TEST(tell(slow, 3, first).tasks.empty());
  const auto moved = tell(quick, first + 1, {}).hold_at.value();
  BOOST_TEST(moved > first);
  BOOST_TEST(tell(quick, moved, moved).tasks.empty());
  BOOST_TEST(tell(slow, 3, first).hold_at.value() == moved);
  for (const auto client : {slow, quick}) {
    const auto told = tell(client, moved, moved);
    BOOST_TEST(!told.hold_at);
    BOOST_TEST(told.tasks.at(0).starting_round == moved);
  }
}

BOOST_AUTO_TEST_CASE(a_task_is_removed_only_if_all_ask_for_one_round_in_time) {
  beat("a");
  const auto job = new_job({.consumers = 2}, without_end);
  const auto client = join(job);
  const auto task = task_of("a");
  const auto removed = [](const std::optional<reply>& got) {
    return ds::result_of<ds::maybe_remove_task>(got.value());
  };
  const auto& early = begin(ds::maybe_remove_task{task, 0, 7});
  const auto& astray = begin(ds::maybe_remove_task{task, 1, 8});
  pass(9500ms);
  BOOST_TEST((!early && !astray));
  pass(1s);
  BOOST_TEST((!removed(early) && !removed(astray)));
  const auto& first = begin(ds::maybe_remove_task{task, 1, 7});
  BOOST_TEST(!first);
  BOOST_TEST((ask(ds::maybe_remove_task{task, 0, 7}) && removed(first)));
  BOOST_TEST(ask(ds::maybe_remove_task{task, 0, 7}));
  BOOST_TEST((task_of("a") != task));
  BOOST_TEST((news(client).tasks.empty() && news(client).hold_at));
  ask(ds::remove_job{job});
  join(new_job({}));
  BOOST_TEST(contains(outcome(ds::maybe_remove_task{task_of("a"), 0, 0}), "failed_precondition"));
}

BOOST_AUTO_TEST_SUITE_END()

#include "head/head_service.hpp"

#include "unit/transcript.hpp"

using namespace test;
using namespace troupe;
using namespace protocol;

namespace {

constexpr link_id caller{1};
constexpr link_id driver{2};
const actor_id kept = detached_id(id(1));

/// A head with one caller and one detached actor, whose commits end when the test says so.
struct head_rig : head::effects {
  std::map<std::string, std::string> disk;
  const std::vector<head::change>* writing = nullptr;
  std::vector<head::driver_order> drivers;
  transcript sent;
  instant now{};
  std::optional<head::head_service> state;
  std::optional<upgrade_outcome> outcome;
  std::string lack;

  head_rig() {
    restart();
    from(caller, request{id(1), kept, {task_kind::detach}, std::make_shared<task_settings>()});
    store();
    from(driver, driver_ready{kept, drivers.back().run}, progress{.checkpoint = carried()});
    store();
    sent = {};
  }

  void restart() {
    head::registry loaded;
    for (const auto& [key, value] : disk)
      loaded.load(key, value);
    writing = nullptr;
    sent = {};
    state.emplace(std::move(loaded), now, *this);
    from(caller, subscribe{{id(100), "caller", "hash"}});
  }

  template <class... Records> void from(link_id link, Records... records) {
    (state->receive(link, std::move(records)), ...);
    state->flush();
  }

  void store() {
    while (const auto* changes = std::exchange(writing, nullptr)) {
      for (const auto& [key, value] : *changes)
        value ? void(disk[key] = *value) : void(disk.erase(key));
      state->committed({});
      state->flush();
    }
  }

  void pass(std::chrono::seconds time) {
    state->set_time(now += time);
    state->tick();
    state->flush();
    store();
  }

  static request call(int number, const std::string& argument = {}, bool resent = false) {
    return {.id = id(number), .actor = kept, .call = {.arguments = {argument}}, .resent = resent};
  }

  /// Begins an upgrade to the program "new", and ends its trial with those words.
  void upgrade(std::string_view words, bool dry_run = false, bool replay = false) {
    outcome.reset();
    state->carry_out(upgrade_detached{kept, {{}, "new", "new"}, dry_run, replay},
                     [this](upgrade_outcome ended) { outcome = std::move(ended); });
    state->flush();
    store();
    BOOST_REQUIRE(drivers.back().trial.has_value());
    end_driver(drivers.back().run, words);
  }

  void end_driver(std::uint64_t run, std::string_view words = {}) {
    state->driver_exited(kept, run, {"was killed", std::string(words)});
    state->flush();
    store();
  }

  /// Has a call finish with no checkpoint behind it, and gives the run of the driver.
  std::uint64_t log_a_call() {
    from(caller, call(2));
    from(driver, progress{{{1, carried(), 7}}});
    store();
    sent = {};
    return drivers.back().run;
  }

  std::string error() { return failure_in(*sent.take<answered>(caller).at(0).result).text; }

  void tell(link_id link, outbox<from_head>& news) override { sent(link, news); }
  void tell(link_id link, outbox<to_tracker>& news) override { sent(link, news); }
  void commit(const std::vector<head::change>& changes) override { writing = &changes; }
  std::string refusal(std::uint64_t) override { return lack; }
  void start_driver(const head::driver_order& order) override { drivers.push_back(order); }
  void kill_driver(const head::driver_order&) override {}
  std::string keep_executable(const std::string&) override { return {}; }
  void keep_only(const std::set<std::string>&) override {}
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(head_service_test, head_rig)

BOOST_AUTO_TEST_CASE(a_call_that_found_no_room_stays_refused_and_so_never_follows_a_later_one) {
  lack = "the disk is full";
  from(caller, call(2));
  lack.clear();
  from(caller, call(3));
  store();
  restart();
  from(caller, call(2, {}, true));
  store();
  BOOST_TEST(error() == "was refused: the disk is full");
}

BOOST_AUTO_TEST_CASE(a_call_is_stored_before_it_runs_and_its_result_before_it_is_told) {
  from(caller, call(2));
  BOOST_TEST(sent.take<delivered>(driver).empty());
  store();
  BOOST_TEST(sent.take<delivered>(driver).size() == 1U);
  from(driver, progress{{{1, carried(), 7}}});
  BOOST_TEST(sent.take<answered>(caller).empty());
  store();
  BOOST_TEST(sent.numbers<answered>(caller) == list{2});
}

BOOST_AUTO_TEST_CASE(after_a_restart_finished_calls_are_replayed_and_a_resent_one_counts_once) {
  from(caller, call(2), call(3));
  from(driver, progress{{{1, carried(), 7}}});
  store();
  restart();
  from(caller, call(2, "", true), call(3, "", true));
  from(driver, driver_ready{kept, drivers.back().run});
  BOOST_TEST(sent.numbers<answered>(caller) == list{2});
  BOOST_TEST(sent.take<adopt>(driver).at(0).calls.size() == 1U);
  BOOST_TEST(sent.take<delivered>(driver).size() == 1U);
  from(caller, call(3, "changed"));
  BOOST_TEST(contains(error(), "cannot be undone"));
}

BOOST_AUTO_TEST_CASE(a_checkpoint_and_confirmations_leave_only_the_actor_its_state_and_its_step) {
  from(caller, call(2), call(3));
  from(driver, progress{{{1, carried(), 7}}}, progress{{{2, carried(), 8}}, carried()});
  from(caller, confirm{id(1)}, confirm{id(2)}, confirm{id(3)});
  store();
  BOOST_TEST(disk.size() == 3U);
}

BOOST_AUTO_TEST_CASE(checkpoints_do_not_pile_up_behind_a_slow_commit) {
  from(caller, call(2));
  for (int i = 0; i < 100; ++i)
    from(driver, progress{.checkpoint = carried()});
  state->committed({});
  state->flush();
  BOOST_TEST(writing->size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_job_that_was_away_for_over_an_hour_cannot_run_a_call_twice) {
  from(caller, call(2));
  from(driver, progress{{{1, carried(), 7}}, carried()});
  state->link_lost(caller);
  pass(2h);
  BOOST_TEST(disk.size() == 4U);
  restart();
  from(caller, call(2, "", true));
  BOOST_TEST(contains(error(), "may or may not have taken effect"));
}

BOOST_AUTO_TEST_CASE(a_driver_of_an_earlier_run_is_not_heard) {
  const auto earlier = drivers.back().run;
  restart();
  from(caller, call(2));
  from(driver, driver_ready{kept, earlier}, progress{{{1, carried(), 7}}});
  store();
  BOOST_TEST(sent.take<adopt>(driver).empty());
  BOOST_TEST(sent.take<answered>(caller).empty());
}

BOOST_AUTO_TEST_CASE(a_driver_that_cannot_start_fails_the_calls_and_keeps_the_state) {
  from(caller, call(2));
  for (std::size_t started = 0; std::exchange(started, drivers.size()) != drivers.size(); store()) {
    state->driver_exited(kept, drivers.back().run, {"exited with status 127"});
    state->flush();
  }
  BOOST_TEST(contains(error(), "status 127"));
  BOOST_TEST(disk.contains(to_bytes(head::entry_key{head::entry_kind::state, kept})));
}

BOOST_AUTO_TEST_CASE(a_call_that_ends_every_driver_fails_in_the_end) {
  from(caller, call(2));
  for (std::uint32_t link = 10; link < 30; ++link) {
    state->driver_exited(kept, drivers.back().run, {"was killed"});
    state->flush();
    store();
    from(link_id{link}, driver_ready{kept, drivers.back().run}, progress{});
    store();
  }
  BOOST_TEST(contains(error(), "its process on the head was killed"));
}

BOOST_AUTO_TEST_CASE(a_refusal_does_not_show_that_the_actor_is_back) {
  restart();
  from(caller, call(2));
  from(driver, driver_ready{kept, drivers.back().run},
       progress{{{1, failed_value({.kind = failure_kind::refused}), 0}}});
  BOOST_TEST(!state->status().detached.at(0).serving);
  from(driver, progress{});
  BOOST_TEST(state->status().detached.at(0).serving);
}

BOOST_AUTO_TEST_CASE(members_hear_of_each_other_while_the_disk_is_full) {
  from(caller, call(2));
  state->committed("the disk is full");
  from(link_id{3}, join{{"b"}});
  BOOST_TEST(sent.take<head_reached>(caller).at(0).trouble == "the disk is full");
  BOOST_TEST(sent.take<members>(caller).size() == 1U);
  pass(1s);
  BOOST_TEST(sent.take<head_reached>(caller).at(0).trouble.empty());
  BOOST_TEST(sent.take<delivered>(driver).size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_job_has_one_session_at_a_time) {
  BOOST_CHECK_THROW(from(link_id{3}, subscribe{{id(100)}}), codec::malformed);
  from(caller, call(2));
  state->link_lost(caller);
  from(link_id{4}, subscribe{{id(100)}});
  from(driver, progress{{{1, carried(), 7}}});
  store();
  BOOST_TEST(sent.numbers<answered>(link_id{4}) == list{2});
}

BOOST_AUTO_TEST_CASE(an_upgrade_has_the_old_program_save_and_counts_once_the_new_one_has) {
  const auto old = log_a_call();
  upgrade(trial_passed);
  BOOST_TEST(sent.take<pause_actor>(driver).size() == 1U);
  from(caller, call(3));
  from(driver, progress{.checkpoint = carried()}, progress{.then = sequel::paused});
  store();
  end_driver(old);
  BOOST_TEST(drivers.back().executable == "new");
  constexpr link_id next{3};
  from(next, driver_ready{kept, drivers.back().run});
  BOOST_TEST(sent.take<adopt>(next).at(0).calls.empty());
  BOOST_TEST((sent.take<delivered>(driver).empty() && sent.take<delivered>(next).empty()));
  BOOST_TEST(state->status().detached.at(0).program == "caller");
  from(next, progress{.checkpoint = carried()});
  BOOST_TEST(!outcome);
  store();
  BOOST_TEST(outcome.value().problem.empty());
  BOOST_TEST(sent.take<delivered>(next).size() == 1U);
  restart();
  BOOST_TEST(drivers.back().executable == "new");
}

BOOST_AUTO_TEST_CASE(neither_a_failed_trial_nor_a_dry_run_touches_the_actor) {
  log_a_call();
  const auto before = disk;
  upgrade("cannot load");
  BOOST_TEST(outcome.value().problem == "cannot load");
  upgrade(std::string(trial_passed) + "adds fee", true);
  BOOST_TEST((outcome.value().problem.empty() && outcome.value().changes == "adds fee"));
  BOOST_TEST((disk == before && sent.take<pause_actor>(driver).empty()));
  BOOST_TEST(state->status().detached.at(0).serving);
}

BOOST_AUTO_TEST_CASE(a_new_program_that_fails_to_start_hands_back_to_the_old_and_fails_no_call) {
  const auto old = drivers.back().run;
  upgrade(trial_passed);
  from(caller, call(2));
  store();
  end_driver(old);
  const auto tried = drivers.back().run;
  from(link_id{3}, driver_ready{kept, tried},
       progress{.then = sequel::failed, .cause = {failure_kind::actor_died, "cannot open"}});
  end_driver(tried);
  BOOST_TEST(contains(outcome.value().problem, "cannot open"));
  BOOST_TEST(drivers.back().executable == "hash");
  BOOST_TEST(sent.take<answered>(caller).empty());
}

BOOST_AUTO_TEST_CASE(calls_that_the_old_program_cannot_save_run_in_the_new_only_if_that_is_asked) {
  auto run = log_a_call();
  std::uint32_t link = static_cast<std::uint32_t>(driver);
  const auto fail_to_replay = [&] {
    from(link_id{link}, progress{.then = sequel::failed,
                                 .cause = {failure_kind::actor_died, "gave another result"}});
    store();
    end_driver(run);
  };
  fail_to_replay();
  for (const bool replay : {false, true}) {
    upgrade(trial_passed, false, replay);
    from(link_id{++link}, driver_ready{kept, run = drivers.back().run});
    fail_to_replay();
    if (!replay)
      BOOST_TEST(contains(outcome.value().problem, "With --replay, the 1 calls"));
  }
  from(link_id{++link}, driver_ready{kept, drivers.back().run});
  BOOST_TEST(sent.take<adopt>(link_id{link}).at(0).calls.at(0).digest == any_result);
}

BOOST_AUTO_TEST_CASE(a_call_that_never_ends_holds_an_upgrade_up_only_for_a_while) {
  const auto old = drivers.back().run;
  from(caller, call(2));
  store();
  upgrade(trial_passed);
  pass(limits::call_before_upgrade + 1s);
  end_driver(old);
  BOOST_TEST(drivers.back().executable == "new");
}

BOOST_AUTO_TEST_CASE(a_head_that_is_to_stop_has_its_actors_saved_and_goes_on_if_it_does_not) {
  const auto old = log_a_call();
  bool saved = false;
  state->carry_out(save_detached{}, [&](const std::string& problem) { saved = problem.empty(); });
  state->flush();
  BOOST_TEST((!saved && sent.take<pause_actor>(driver).size() == 1U));
  from(driver, progress{.checkpoint = carried()}, progress{.then = sequel::paused});
  store();
  end_driver(old);
  BOOST_TEST((saved && drivers.back().run == old));
  pass(1min);
  from(link_id{3}, driver_ready{kept, drivers.back().run});
  BOOST_TEST(sent.take<adopt>(link_id{3}).at(0).calls.empty());
}

BOOST_AUTO_TEST_SUITE_END()

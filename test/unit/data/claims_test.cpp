// What a reader has had counts only once it is released.
#include "unit/data/rig.hpp"

using namespace test;

namespace {

constexpr troupe::object_id own_job{1, 1};
constexpr ds::reader_identity of_task{own_job, {2, 2}, 1};

/// Its first reader has read split 0, and five elements of split 1, and has fallen silent.
struct half_read_epoch : dispatch_rig {
  data::job_id job = new_job({.name = "shared"}, {.splits = {2}});
  data::client_id silent = join_as(of_task).client;
  data::task_id work = task_of("a");

  half_read_epoch() {
    split({work, 0, 0, silent});
    split({work, 0, 0, silent});
    ask(ds::client_heartbeat{{silent, {{{0, 0, 0}, 9, true}, {{0, 0, 1}, 5}}}});
    reading.clear();
  }

  data::iteration_client join_as(const ds::reader_identity& who, bool is_rerun = false) {
    const auto joined = ask(ds::get_or_create_iteration{{job}, who, is_rerun});
    reading.insert(joined.client);
    return joined;
  }

  void stop(data::client_id reader) {
    ask(ds::client_heartbeat{{.client = reader, .has_stopped = true}});
  }

  std::string splits_of(data::client_id reader) {
    const auto first = split({work, 0, 0, reader});
    return first + ' ' + split({work, 0, 0, reader});
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(claims_test, half_read_epoch)

BOOST_AUTO_TEST_CASE(a_rerun_takes_over_its_splits_from_their_starts_however_late) {
  const auto neighbour = join_as({own_job}).client;
  pass(5min);
  restart();
  BOOST_TEST((news(neighbour).absent.at(0).task == of_task.task));
  BOOST_TEST(splits_of(neighbour) == "end end");
  pass(3s);
  BOOST_TEST(news(neighbour).only_overdue_left);
  const auto rerun = join_as(of_task, true);
  BOOST_TEST(rerun.has_taken_over);
  BOOST_TEST(splits_of(neighbour) == "end end");
  BOOST_TEST(splits_of(rerun.client) == "0.0 0.1");
}

BOOST_AUTO_TEST_CASE(another_program_waits_out_the_timeout_and_then_gets_all) {
  const auto later = join_as({{3, 3}}).client;
  BOOST_TEST(news(later).absent.size() == 1U);
  pass(121s);
  BOOST_TEST((news(later).absent.empty() && !news(later).drained));
  BOOST_TEST(splits_of(later) == "0.0 0.1");
  restart();
  BOOST_TEST(contains(outcome(ds::get_or_create_iteration{{job}, of_task, true}), "data_loss"));
  BOOST_TEST(contains(outcome(ds::release_client{{silent}}), "data_loss"));
}

BOOST_AUTO_TEST_CASE(an_epoch_that_had_finished_opens_again_for_a_reader_that_was_never_released) {
  BOOST_TEST(ask(ds::client_heartbeat{{silent, {{{0, 0, 1}, 9, true}}}}).finished);
  const auto later = join_as({own_job}).client;
  ask(ds::give_up_client{silent});
  BOOST_TEST(!news(later).finished);
  BOOST_TEST(splits_of(later) == "0.0 0.1");
}

BOOST_AUTO_TEST_CASE(what_a_released_reader_had_stays_read) {
  ask(ds::release_client{{silent}});
  restart();
  BOOST_TEST((join_as(of_task, true).client == data::client_id{}));
  BOOST_TEST(splits_of(join_as({own_job}).client) == "0.1+5 end");
}

BOOST_AUTO_TEST_CASE(one_that_has_stopped_gets_no_more_and_gives_all_back_if_it_dies) {
  stop(silent);
  restart();
  BOOST_TEST(contains(outcome(ds::get_split{{work, 0, 0, silent}}), "not_found"));
  const auto later = join_as({own_job}).client;
  BOOST_TEST((splits_of(later) == "end end" && !news(later).drained));
  pass(3s);
  BOOST_TEST(splits_of(later) == "end end");
  ask(ds::give_up_client{silent});
  BOOST_TEST(splits_of(later) == "0.0 0.1");
}

BOOST_AUTO_TEST_CASE(the_rest_does_not_wait_for_the_rerun_of_one_that_had_stopped) {
  stop(silent);
  const auto later = join_as({own_job}).client;
  pass(5s);
  BOOST_TEST(splits_of(later) == "0.1+5 end");
}

BOOST_AUTO_TEST_CASE(nor_does_that_rerun_take_it_back) {
  stop(silent);
  const auto later = join_as({own_job}).client;
  pass(1s);
  BOOST_TEST(splits_of(join_as(of_task, true).client) == "0.0 end");
  BOOST_TEST(splits_of(later) == "0.1+5 end");
}

BOOST_AUTO_TEST_CASE(an_epoch_fails_if_others_have_read_on_from_where_a_dead_reader_stopped) {
  const auto later = join_as({own_job}).client;
  pass(1s);
  stop(silent);
  BOOST_TEST(splits_of(later) == "0.1+5 end");
  const auto rerun = join_as(of_task, true);
  BOOST_TEST(splits_of(rerun.client) == "0.0 end");
  ask(ds::give_up_client{rerun.client});
  BOOST_TEST(contains(outcome(ds::client_heartbeat{{later}}), "has died unfinished"));
}

BOOST_AUTO_TEST_CASE(a_reader_that_outlives_its_task_has_its_whole_timeout) {
  ask(ds::client_heartbeat{{.client = silent, .outlives_task = true}});
  const auto neighbour = join_as({own_job}).client;
  pass(5s);
  BOOST_TEST((news(neighbour).absent.at(0).task == troupe::object_id{}));
}

BOOST_AUTO_TEST_CASE(work_that_is_thrown_away_after_its_release_is_read_again) {
  ask(ds::give_up_client{silent});
  const auto rank = [](std::uint64_t task, int generation) {
    return ds::reader_identity{own_job, {4, task}, 1, {5, 5}, generation, true};
  };
  const auto read_all = [&](const ds::reader_identity& who) {
    const auto reader = join_as(who).client;
    auto splits = splits_of(reader);
    ask(ds::release_client{{reader, {{{0, 0, 0}, 9, true}, {{0, 0, 1}, 9, true}}}});
    restart();
    return splits;
  };
  BOOST_TEST(read_all(rank(1, 0)) == "0.0 0.1");
  BOOST_TEST(read_all(rank(2, 0)) == "end end");
  BOOST_TEST(read_all(rank(3, 1)) == "0.0 0.1");
  BOOST_TEST(read_all(rank(3, 1)) == "0.0 0.1");
}

BOOST_AUTO_TEST_SUITE_END()

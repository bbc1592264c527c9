// Work ends with its reason.
#include <troupe/gang.hpp>

#include "work.hpp"

using namespace test;
using troupe::submit;

namespace {

void search(const tally& started, const tally& stopped) {
  started.add();
  while (!troupe::this_task::cancel_requested())
    std::this_thread::sleep_for(2ms);
  stopped.add();
}

troupe::ref<void> pass_on(const tally& started, const tally& stopped) {
  return submit<search>({.cpus = 0}, started, stopped);
}

/// One search is held, one is not, and one is left by a child that has finished.
void search_all(const tally& started, const tally& stopped, bool throws) {
  const auto held = pass_on(started, stopped);
  pass_on(started, stopped);
  submit<pass_on>(started, stopped).get();
  if (!throws)
    held.get();
  started.wait_for(3);
  work::fail("no use");
}

struct keeper {
  troupe::ref<long> kept;
  void keep(const std::vector<troupe::ref<long>>& given) { kept = given.at(0); }
  long read() const { return kept.get(); }
};

/// Its loading lasts until its task is cancelled. It counts that, and the end of the loaded copy.
struct slow_to_load {
  tally moments;
  std::shared_ptr<void> loaded{};

  template <class Archive> void save(Archive& ar) const { ar(moments); }
  template <class Archive> void load(Archive& ar) {
    ar(moments);
    moments.add();
    loaded = {nullptr, [counted = moments](void*) { counted.add(); }};
    while (!troupe::this_task::cancel_requested())
      std::this_thread::sleep_for(2ms);
  }
};

int wait_for_other(troupe::gang& ranks, const tally& started) {
  started.add();
  ranks.barrier();
  for (;; std::this_thread::sleep_for(2ms))
    ranks.check();
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(orphans_test, job)

BOOST_AUTO_TEST_CASE(the_descendants_of_a_task_end_however_it_fails) {
  for (const std::string how : {"cancel", "timeout", "throw"}) {
    const auto started = new_tally();
    const auto stopped = new_tally();
    const auto parent = submit<search_all>({.timeout = how == "timeout" ? 3s : 0s}, started,
                                           stopped, how == "throw");
    BOOST_REQUIRE(eventually(
        [&] { return started.count() == 3 || troupe::wait({parent}, 1, 0s).pending.empty(); }));
    if (how == "cancel")
      troupe::cancel(parent);
    BOOST_CHECK_THROW(parent.get(patience), troupe::remote_error);
    BOOST_TEST(eventually([&] { return stopped.count() == started.count(); }), how);
  }
}

BOOST_AUTO_TEST_CASE(a_child_that_something_live_holds_goes_on_and_so_do_calls) {
  constexpr auto delegate = [](const troupe::actor<keeper>& holder, const tally& started,
                               const tally& gate) {
    holder.call<&keeper::keep>(std::vector{submit<work::hold>(started, gate)});
    work::fail("no use");
  };
  const auto holder = troupe::spawn<keeper>();
  const auto gate = new_tally();
  BOOST_CHECK_THROW(submit<delegate>(holder, new_tally(), gate).get(patience), troupe::task_failed);
  const auto read = holder.call<&keeper::read>();
  BOOST_TEST(troupe::wait({read}, 1, 500ms).ready.empty());
  gate.add();
  BOOST_TEST(read.get(patience) == 7);
}

BOOST_AUTO_TEST_CASE(a_task_that_is_cancelled_before_it_holds_its_arguments_never_starts) {
  constexpr auto body = [](const slow_to_load&, const tally& runs) { runs.add(); };
  const auto moments = new_tally();
  const auto runs = new_tally();
  const auto task = submit<body>(slow_to_load{moments}, runs);
  BOOST_REQUIRE(eventually([&] { return moments.count() == 1; }));
  BOOST_TEST(troupe::cancel(task));
  BOOST_TEST(eventually([&] { return moments.count() == 2; }));
  BOOST_TEST(runs.count() == 0U);
}

BOOST_AUTO_TEST_CASE(a_gang_and_its_slots_end_with_a_caller_that_dies_for_good) {
  constexpr auto solve = [](const tally& started) {
    std::thread([started] {
      started.wait_for(2);
      ::kill(::getpid(), SIGKILL);
    }).detach();
    troupe::run_gang<wait_for_other>({.ranks = 2}, started);
  };
  BOOST_CHECK_THROW(submit<solve>({.retries = 0}, new_tally()).get(patience),
                    troupe::worker_crashed);
  const int all = 2 * static_cast<int>(troupe::nodes().size());
  BOOST_TEST(troupe::allocate({.slots = all, .timeout = patience}).size() == all);
}

BOOST_AUTO_TEST_CASE(a_gang_that_fails_after_each_save_is_given_up) {
  constexpr auto stumble = [](troupe::gang& ranks, bool changes, std::size_t size,
                              const tally& runs) {
    runs.add();
    ranks.save(std::vector<int>(size, changes ? ranks.generation() : 0));
    work::fail("again");
  };
  for (const auto& [changes, size] :
       {std::pair{false, 1UL}, {true, 1UL}, {false, 100'000UL}, {true, 100'000UL}}) {
    const auto runs = new_tally();
    BOOST_TEST(contains(message_of<troupe::rank_failed>([&] {
                          troupe::run_gang<stumble>(
                              {.ranks = 1, .max_restarts = 1, .retry_exceptions = true}, changes,
                              size, runs);
                        }),
                        "no restarts left"));
    BOOST_TEST(runs.count() == (changes ? 11U : 2U));
  }
}

BOOST_AUTO_TEST_CASE(ranks_that_disagree_on_a_broadcasts_root_get_an_error) {
  constexpr auto disagree = [](troupe::gang& ranks, int offset) {
    return ranks.broadcast(ranks.rank(), (ranks.rank() + offset) % ranks.size());
  };
  for (const int offset : {0, 1})
    BOOST_TEST(contains(message_of<troupe::rank_failed>([&] {
                          troupe::run_gang<disagree>({.ranks = 2, .wait = true}, offset);
                        }),
                        "is in a broadcast from rank"));
}

BOOST_AUTO_TEST_CASE(ranks_that_wait_for_each_other_are_told_so_and_slow_ones_are_not) {
  constexpr auto converse = [](troupe::gang& ranks, bool both_listen) {
    const int other = 1 - ranks.rank();
    for (const int speaker : {0, 1}) {
      if (ranks.rank() != speaker) {
        ranks.receive<int>(other);
        continue;
      }
      std::this_thread::sleep_for(1s);
      ranks.send(other, 1);
    }
    return both_listen ? ranks.receive<int>(other) : ranks.generation();
  };
  BOOST_TEST((troupe::run_gang<converse>({.ranks = 2}, false) == std::vector{0, 0}));
  BOOST_TEST(contains(message_of<troupe::rank_failed>(
                          [&] { troupe::run_gang<converse>({.ranks = 2, .wait = true}, true); }),
                      "is in a deadlock: it waits for rank"));
}

BOOST_AUTO_TEST_SUITE_END()

#include "scheduler/scheduler.hpp"

#include <csignal>
#include <set>

#include "core/shortage.hpp"
#include "unit/transcript.hpp"

using namespace troupe;
using namespace troupe::protocol;
using namespace test;
using scheduler::worker_exit;

namespace {

constexpr link_id tracker{1};
constexpr link_id other_tracker{2};
/// Workers get links in the order that they start.
constexpr link_id first{11};
constexpr link_id second{12};

struct node : scheduler::effects {
  store::catalog objects{limits::mib,
                         [](store::block, const std::function<void()>& done) { done(); }};
  std::vector<char> memory = std::vector<char>(limits::mib);
  scheduler::scheduler state;
  transcript sent;
  std::vector<std::vector<int>> started;
  std::set<link_id> killed;
  std::vector<std::string> pulls;
  instant now{};
  bool is_short = false;

  explicit node(resources total) : state({"n", "n:1", std::move(total), true}, objects, *this) {
    from_tracker(open_job{id(1)});
    from_tracker(open_job{id(2)}, other_tracker);
  }

  template <class Record> void from_tracker(Record record, link_id job = tracker) {
    state.from_tracker(job, std::move(record));
    state.flush(sent);
  }

  template <class... Records> void from(link_id worker, Records... records) {
    (state.from_client(worker, std::move(records)), ...);
    state.flush(sent);
  }

  void give(task_spec task, link_id job = tracker) {
    from_tracker(assign{std::move(task), {}, 0, false}, job);
  }

  void exit(link_id worker, const worker_exit& report) {
    state.worker_exited(worker, report);
    state.flush(sent);
  }

  void pass(std::chrono::milliseconds time) {
    state.set_time(now += time);
    state.tick();
    state.flush(sent);
  }

  list ran(link_id worker) { return sent.numbers<run_task>(worker); }

  process start_worker(const open_job&, const scheduler::worker_traits& traits) override {
    if (is_short)
      throw shortage("no descriptors");
    started.push_back(traits.gpus);
    return {static_cast<link_id>(10 + started.size()), 0};
  }
  void kill_worker(link_id worker) override { killed.insert(worker); }
  void dismiss_worker(link_id worker) override { killed.insert(worker); }
  void pause_output(link_id, bool) override {}
  std::uint64_t room_on_disk() override { return is_short ? 0 : UINT64_MAX; }
  char* commit(const store::block& range) override { return memory.data() + range.address; }
  void pull(link_id, object_id, const located& where) override { pulls.push_back(where.source); }
  void job_changed(const open_job&, bool) override {}
  void log(level, const std::string&) override {}
};

done ended(int number) { return {id(number), carried(), 0}; }

/// A worker that has found tasks to take a microsecond, and has nothing left.
worker_status quick_and_idle(std::uint64_t received) {
  return {.received = received, .task_ns = 1000};
}

/// Two workers run rows of two tasks, each of which needs both of the row before. Tasks 1 to 4 have
/// finished, and 5 and 6 have just been sent.
struct stencil_node : node {
  std::map<int, run_task> orders;
  std::map<int, link_id> takers;

  stencil_node() : node({.cpus = 2}) {
    for (int each = 1; each <= 12; ++each) {
      const int left = each - 3 + each % 2;
      give(spec(each, each <= 2 ? list{} : list{left, left + 1}));
    }
    note_orders();
    for (const int each : {1, 2})
      from(takers.at(each), ended(each), quick_and_idle(1));
    note_orders();
    for (const int each : {3, 4}) {
      post(each);
      from(takers.at(each), posted{id(each)}, quick_and_idle(2));
    }
    note_orders();
    sent.take<finished>(tracker);
  }

  void note_orders() {
    for (const auto worker : {first, second}) {
      for (auto& each : sent.take<run_task>(worker)) {
        const auto number = static_cast<int>(each.spec.id.low);
        takers[number] = worker;
        orders[number] = std::move(each);
      }
    }
  }
  store::result_slot& slot_of(int number) {
    return reinterpret_cast<store::result_slot&>(memory.at(orders.at(number).loan->slot.value()));
  }
  void post(int number) { slot_of(number).post(*carried(), {}); }
};

} // namespace

BOOST_AUTO_TEST_SUITE(scheduler_test)

BOOST_AUTO_TEST_CASE(the_rows_of_a_narrow_graph_go_early_and_side_by_side_but_for_the_last) {
  stencil_node n;
  for (const int each : {7, 9})
    BOOST_TEST((n.takers.at(each) != n.takers.at(each + 1)));
  BOOST_TEST((n.orders.at(7).loan->inputs.at(1) == n.orders.at(6).loan->slot));
  BOOST_TEST(!n.orders.contains(11));
}

BOOST_AUTO_TEST_CASE(a_post_is_taken_behind_those_that_it_rests_on_and_only_once) {
  stencil_node n;
  for (const int each : {5, 6, 7})
    n.post(each);
  n.from(n.takers.at(7), posted{id(7)});
  n.from(n.takers.at(6), posted{id(6)});
  BOOST_TEST(n.sent.numbers<finished>(tracker) == (list{5, 6, 7}));
}

BOOST_AUTO_TEST_CASE(what_a_dead_worker_has_posted_stands_and_the_rest_is_withheld) {
  stencil_node n;
  n.post(5);
  const auto dead = n.takers.at(5);
  n.exit(dead, {.started = true});
  BOOST_TEST(n.sent.numbers<finished>(tracker) == list{5});
  BOOST_TEST(
      (n.slot_of(n.takers.at(7) == dead ? 7 : 8).now() == store::result_slot::stage::withheld));
}

BOOST_AUTO_TEST_CASE(early_tasks_are_taken_back_from_a_worker_whose_tasks_prove_slow) {
  stencil_node n;
  n.pass(1ms);
  BOOST_TEST(n.sent.take<recall>(first).empty());
  n.from(first, worker_status{.running = 1, .queued = 2, .received = 5, .task_ns = 5'000'000});
  n.pass(1ms);
  BOOST_TEST(n.sent.take<recall>(first).at(0).everything);
}

BOOST_AUTO_TEST_CASE(a_cancelled_task_keeps_its_inputs_block_until_it_has_stopped) {
  node n({.cpus = 1});
  const auto serial = n.objects.publish(tracker, id(2), n.objects.allocate(100, false));
  n.from_tracker(assign{spec(1, {2}), {in_store(100)}, 0, false});
  BOOST_TEST(n.sent.take<run_task>(first).at(0).loan->inputs.at(0).has_value());
  n.from_tracker(abort_task{id(1), {}, {failure_kind::cancelled}});
  n.from(first, ended(1), worker_status{.running = 1, .received = 1, .overstaying = 1});
  n.from_tracker(drop{id(2), serial});
  BOOST_TEST(n.objects.used().memory_bytes > 0U);
  n.from(first, quick_and_idle(1));
  BOOST_TEST(n.objects.used().memory_bytes == 0U);
}

BOOST_AUTO_TEST_CASE(work_that_no_other_node_takes_fails_only_after_a_long_shortage) {
  node n({.cpus = 1});
  n.is_short = true;
  n.give(spec(1));
  BOOST_TEST(contains(n.sent.take<impaired>(tracker).at(0).cause, "no descriptors"));
  n.pass(29s);
  BOOST_TEST(n.sent.take<finished>(tracker).empty());
  n.pass(1s);
  BOOST_TEST(
      contains(failure_in(*n.sent.take<finished>(tracker).at(0).result).text, "no descriptors"));
  n.is_short = false;
  n.pass(1s);
  n.from(first, worker_status{.takes_work = true});
  BOOST_TEST(n.sent.take<impaired>(tracker).at(0).cause == "");
}

BOOST_AUTO_TEST_CASE(a_checkpoint_that_cannot_be_copied_is_not_taken_for_a_damaged_one) {
  node n({.cpus = 1});
  auto restore = spec_with(1, {.needs = {}});
  restore.kind = task_kind::construct;
  restore.inputs = {id(2)};
  for (int turn = 0; turn < 2; ++turn) {
    n.from_tracker(assign{
        restore, {in_store(100)}, 1, false, std::make_shared<rerun>(rerun{.restores = true})});
    n.state.pulled(tracker, id(2), nullptr, "the disk is full", true);
    n.pass(1ms);
  }
  BOOST_TEST(n.sent.take<surrendered>(tracker).size() == 1U);
  BOOST_TEST((n.sent.take<actor_ended>(tracker).at(0).how == ending::hindered));
}

BOOST_AUTO_TEST_CASE(a_job_that_has_a_cpu_gets_two_more_from_another_that_would_keep_them) {
  node n({.cpus = 3});
  n.give(spec(1));
  for (int i = 10; i < 20; ++i)
    n.give(spec(i), other_tracker);
  n.give(spec_with(2, {.needs = {.cpus = 2}}));
  n.pass(200ms);
  n.from(second, ended(10), worker_status{.received = 1});
  BOOST_TEST(n.ran(second) == list{10});
  n.from(link_id{13}, ended(11), worker_status{.received = 1});
  BOOST_TEST(n.ran(link_id{14}) == list{2});
}

BOOST_AUTO_TEST_CASE(a_worker_gets_one_task_until_tasks_prove_short) {
  node n({.cpus = 1});
  for (int i = 1; i <= 4; ++i)
    n.give(spec(i));
  BOOST_TEST(n.ran(first) == list{1});
  n.from(first, ended(1), quick_and_idle(1));
  BOOST_TEST(n.ran(first) == (list{2, 3, 4}));
  BOOST_TEST(n.started.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_chain_queues_behind_its_first_link) {
  node n({.cpus = 2});
  n.give(spec(1));
  n.from(first, ended(1), quick_and_idle(1));
  n.give(spec(2));
  n.give(spec(3, {2}));
  n.give(spec(4, {3}));
  BOOST_TEST(n.ran(first) == (list{1, 2, 3, 4}));
  BOOST_TEST(n.sent.take<recall>(first).empty());
}

BOOST_AUTO_TEST_CASE(a_worker_with_work_in_hand_waits_for_its_ack_only_while_no_cpu_is_idle) {
  for (const int cpus : {1, 2}) {
    node n({.cpus = cpus});
    n.give(spec(1));
    n.from(first,
           worker_status{.running = 1, .queued = 5, .spare = 5, .received = 1, .wants_ack = true});
    BOOST_TEST(n.sent.take<ack>(first).size() == (cpus == 1 ? 0U : 1U));
    BOOST_TEST(n.state.tick_period().count() == 10);
    n.pass(20ms);
    BOOST_TEST(n.sent.take<ack>(first).size() == (cpus == 1 ? 1U : 0U));
  }
}

BOOST_AUTO_TEST_CASE(a_deep_backlog_lengthens_a_workers_queue_and_its_silence) {
  for (const auto& [backlog, stride] : {std::pair(100, 1U), {200, 2U}, {1000, 5U}}) {
    node n({.cpus = 1});
    for (int i = 1; i <= backlog; ++i)
      n.give(spec(i));
    n.from(first, ended(1),
           worker_status{.running = 1, .received = 1, .task_ns = 1'000'000, .wants_ack = true});
    BOOST_TEST(n.ran(first).size() == 1 + 20 * stride);
    n.pass(stride * 14ms);
    BOOST_TEST(n.sent.take<ack>(first).empty());
    n.pass(stride * 1ms);
    BOOST_TEST(n.sent.take<ack>(first).size() == 1U);
    n.pass(stride * 25ms);
    BOOST_TEST(n.sent.take<recall>(first).empty());
    n.pass(1ms);
    BOOST_TEST(n.sent.take<recall>(first).size() == 1U);
  }
}

BOOST_AUTO_TEST_CASE(a_long_queue_keeps_no_other_job_waiting) {
  node n({.cpus = 1});
  for (int i = 1; i <= 1000; ++i)
    n.give(spec(i));
  n.from(first, ended(1), worker_status{.running = 1, .received = 1, .task_ns = 1'000'000});
  n.give(spec(2000), other_tracker);
  n.pass(21ms);
  BOOST_TEST(n.sent.take<recall>(first).at(0).everything);
}

BOOST_AUTO_TEST_CASE(queues_stay_short_while_anything_on_the_node_waits_for_a_result) {
  node n({.cpus = 1});
  for (int i = 1; i <= 1000; ++i)
    n.give(spec(i));
  n.from(first, worker_status{.running = 1, .blocked = 1, .received = 1, .task_ns = 1'000'000});
  BOOST_TEST(n.ran(first).size() == 21U);
}

BOOST_AUTO_TEST_CASE(tasks_that_do_not_fit_are_passed_over) {
  node n({.cpus = 2});
  n.give(spec(1));
  n.give(spec_with(2, {.needs = {.cpus = 2}}));
  n.give(spec(3));
  BOOST_TEST(n.ran(first) == list{1});
  BOOST_TEST(n.ran(second) == list{3});
}

BOOST_AUTO_TEST_CASE(a_blocked_task_frees_its_cpu_and_takes_it_back_even_if_that_overcommits) {
  node n({.cpus = 1});
  n.give(spec(1));
  n.give(spec(2));
  n.from(first, worker_status{.blocked = 1, .received = 1});
  BOOST_TEST(n.ran(first) == (list{1, 2}));
  n.from(first, worker_status{.running = 2, .received = 2});
  BOOST_TEST(n.state.inspector().status().free.cpus == 0);
  n.from(first, worker_status{.running = 1, .blocked = 1, .received = 2});
  BOOST_TEST(n.state.inspector().status().free.cpus == 0);
  n.from(first, worker_status{.blocked = 2, .received = 2});
  BOOST_TEST(n.state.inspector().status().free.cpus == 1);
}

BOOST_AUTO_TEST_CASE(local_tasks_are_recalled_for_an_idle_cpu) {
  node n({.cpus = 2});
  n.give(spec(1));
  n.from(first, submit{spec(2), route::local},
         worker_status{.running = 1, .queued = 1, .spare = 1, .received = 1});
  BOOST_TEST(n.sent.take<submitted>(tracker).at(0).placed);
  BOOST_TEST(!n.sent.take<recall>(first).at(0).everything);
  n.from(first, returned{{id(2)}, true}, worker_status{.running = 1, .received = 1});
  BOOST_TEST(n.ran(second) == list{2});
}

BOOST_AUTO_TEST_CASE(a_task_that_cannot_run_here_or_may_start_only_once_goes_to_the_tracker) {
  node n({.cpus = 1});
  n.give(spec(1));
  n.from(first, submit{spec_with(2, {.needs = {.gpus = 1}}), route::any},
         submit{spec_with(3, {.node = "m"}), route::any},
         submit{spec_with(4, {.retries = 0}), route::any}, submit{spec(5, {2}), route::any},
         submit{spec(6), route::any});
  std::vector<bool> placed;
  for (const auto& each : n.sent.take<submitted>(tracker))
    placed.push_back(each.placed);
  BOOST_TEST(placed == (std::vector{false, false, false, false, true}));
}

BOOST_AUTO_TEST_CASE(a_task_waits_until_its_input_has_been_copied_here) {
  node n({.cpus = 1});
  n.from_tracker(assign{spec(2, {1}), {in_store(100)}, 0, false});
  BOOST_TEST(n.sent.numbers<locate>(tracker) == list{1});
  n.from_tracker(located{id(1), "m:1", nullptr});
  BOOST_TEST(n.pulls == std::vector<std::string>{"m:1"});
  BOOST_TEST(n.started.empty());
  n.state.pulled(tracker, id(1), n.objects.allocate(100, false), "");
  n.state.flush(n.sent);
  BOOST_TEST(n.sent.numbers<copied>(tracker) == list{1});
  BOOST_TEST(n.ran(first) == list{2});
}

BOOST_AUTO_TEST_CASE(a_crash_blames_the_culprit_and_requeues_what_had_not_started) {
  for (const bool culprit_known : {true, false}) {
    node n({.cpus = 1});
    n.give(spec(1));
    n.from(first, submit{spec(2), route::local}, submit{spec(3), route::local});
    n.exit(first, {.signal = SIGSEGV,
                   .culprit = culprit_known ? id(2) : object_id{},
                   .tasks = {{id(1), true}, {id(2), false}}});
    std::map<object_id, blame> verdicts;
    for (const auto& each : n.sent.take<interrupted>(tracker))
      verdicts[each.id] = each.verdict;
    const std::map<object_id, blame> expected{
        {id(1), blame::bystander}, {id(2), culprit_known ? blame::culprit : blame::suspect}};
    BOOST_TEST((verdicts == expected));
    BOOST_TEST(n.ran(second) == list{3});
    BOOST_TEST(n.sent.take<release>(tracker).size() == 2U);
  }
}

BOOST_AUTO_TEST_CASE(a_parent_whose_result_died_with_its_worker_is_rerun_by_the_tracker) {
  node n({.cpus = 1});
  n.give(spec(1));
  n.from(first, submit{{.id = id(2), .parent = id(1), .kind = task_kind::construct}, route::any});
  n.exit(first, {.signal = SIGKILL});
  const auto reports = n.sent.take<interrupted>(tracker);
  BOOST_REQUIRE_EQUAL(reports.size(), 1);
  BOOST_TEST((reports[0].verdict == blame::bystander));
}

BOOST_AUTO_TEST_CASE(a_gpu_moves_to_a_new_process_only_after_the_old_one_has_gone) {
  node n({.cpus = 2, .gpus = 2});
  n.give(spec_with(1, {.needs = {.gpus = 1}}));
  n.give(spec_with(2, {.needs = {.gpus = 2}}));
  n.from(first, ended(1), quick_and_idle(1));
  BOOST_TEST(n.killed.contains(first));
  BOOST_TEST(n.started.size() == 1U);
  n.exit(first, {.signal = SIGKILL});
  BOOST_TEST(n.started.at(1) == (list{0, 1}));
  BOOST_TEST(n.sent.take<interrupted>(tracker).empty());
}

BOOST_AUTO_TEST_CASE(a_timeout_counts_from_the_tasks_start) {
  node n({.cpus = 1});
  n.give(spec_with(1, {.timeout_ns = 1'000'000'000}));
  n.pass(5s);
  n.from(first, worker_status{.running = 1, .received = 1});
  n.pass(999ms);
  BOOST_TEST(n.killed.empty());
  n.pass(1ms);
  BOOST_TEST(n.killed.contains(first));
  BOOST_TEST(
      (failure_in(*n.sent.take<finished>(tracker).at(0).result).kind == failure_kind::timed_out));
}

BOOST_AUTO_TEST_CASE(jobs_take_turns_at_one_cpu) {
  node n({.cpus = 1});
  for (int i = 1; i <= 3; ++i)
    n.give(spec(i));
  n.give(spec(9), other_tracker);
  n.from(first, ended(1), worker_status{.received = 1});
  BOOST_TEST(n.ran(first) == list{1});
  BOOST_TEST(n.ran(second) == list{9});
}

BOOST_AUTO_TEST_CASE(a_crowded_node_starts_only_what_blocked_tasks_wait_for) {
  node n({.cpus = 1});
  for (int i = 1; i <= 3; ++i)
    n.give(spec(i));
  n.from(first, worker_status{.blocked = 256, .received = 1});
  BOOST_TEST(n.ran(first) == list{1});
  n.from(first, urge{id(3)});
  BOOST_TEST(n.ran(first) == list{3});
  n.from(first, worker_status{.blocked = 257, .received = 2});
  n.pass(100ms); // Nothing has finished, so it lets more through.
  BOOST_TEST(n.ran(first) == list{2});
}

BOOST_AUTO_TEST_CASE(a_child_that_comes_by_way_of_the_tracker_is_still_known_to_be_awaited) {
  node n({.cpus = 1});
  n.give(spec(1));
  n.give(spec(2));
  n.from(first, submit{spec_with(3, {.retries = 0}), route::any}, urge{id(3)},
         worker_status{.blocked = 256, .received = 1});
  n.give(spec_with(3, {.retries = 0}));
  BOOST_TEST(n.ran(first) == list{1});
  BOOST_TEST(n.ran(second) == list{3});
}

BOOST_AUTO_TEST_CASE(the_inputs_of_an_awaited_task_are_awaited_too) {
  node n({.cpus = 1});
  for (const auto& each : {spec(1), spec(2), spec(3), spec(4, {3})})
    n.give(each);
  n.from(first, urge{id(4)}, worker_status{.blocked = 256, .received = 1});
  BOOST_TEST(n.ran(first) == (list{1, 3}));
}

BOOST_AUTO_TEST_CASE(busy_actors_do_not_keep_a_crowded_node_from_letting_tasks_through) {
  node n({.cpus = 1});
  n.give(spec(1));
  n.give(spec(2));
  auto actor = spec_with(3, {.needs = {}});
  actor.kind = task_kind::construct;
  n.give(actor);
  n.from(first, worker_status{.blocked = 256, .received = 1});
  n.pass(90ms);
  n.from(second, ended(3), ended(4));
  n.pass(10ms);
  BOOST_TEST(n.ran(first) == (list{1, 2}));
}

BOOST_AUTO_TEST_CASE(tasks_that_need_nothing_are_not_shed) {
  node n({.cpus = 1});
  for (int i = 1; i <= 100; ++i)
    n.give(spec_with(i, {.needs = {}}));
  n.from_tracker(shed{{.cpus = 1}});
  BOOST_TEST(n.sent.take<surrendered>(tracker).at(0).ids.empty());
}

BOOST_AUTO_TEST_CASE(at_the_limit_of_blocked_tasks_the_next_one_fails_unless_they_drain) {
  node n({.cpus = 1});
  n.give(spec(1));
  n.give(spec(2));
  n.from(first, worker_status{.blocked = 20'000, .received = 1});
  n.pass(4s);
  n.from(first, ended(1));
  n.sent.take<finished>(tracker);
  n.pass(4s);
  BOOST_TEST(n.sent.take<finished>(tracker).empty());
  n.pass(1s);
  BOOST_TEST(contains(failure_in(*n.sent.take<finished>(tracker).at(0).result).text,
                      "limit of 20000 blocked tasks"));
}

BOOST_AUTO_TEST_CASE(shedding_gives_up_half_but_nothing_that_asked_for_this_node) {
  node n({.cpus = 1});
  n.give(spec(1));
  n.give(spec_with(2, {.node = "n"}));
  for (int i = 3; i <= 6; ++i)
    n.give(spec(i));
  n.from_tracker(shed{{.cpus = 1}});
  BOOST_TEST(n.sent.take<surrendered>(tracker).at(0).ids == (std::vector{id(5), id(6)}));
}

BOOST_AUTO_TEST_CASE(a_job_that_ends_loses_its_workers_and_its_objects_and_no_other_does) {
  node n({.cpus = 2});
  n.give(spec(1));
  n.give(spec(2), other_tracker);
  n.objects.publish(tracker, id(5), n.objects.allocate(1, false));
  n.state.tracker_lost(tracker);
  n.from(first, ended(1));
  BOOST_TEST((n.killed == std::set{first}));
  BOOST_TEST(n.objects.used().objects == 0U);
  BOOST_TEST(n.sent.take<finished>(tracker).empty());
}

BOOST_AUTO_TEST_CASE(a_job_that_arrives_by_a_new_link_starts_with_nothing) {
  node n({.cpus = 1});
  n.give(spec(1));
  n.state.tracker_lost(tracker);
  n.from_tracker(open_job{id(1)}, link_id{3});
  BOOST_TEST(n.killed.contains(first));
  n.from(first, done{id(1), carried(), 0});
  BOOST_TEST(n.sent.take<finished>(link_id{3}).empty());
}

BOOST_AUTO_TEST_CASE(an_actor_that_crashes_in_its_constructor_may_use_its_own_reservation) {
  node n({.cpus = 1, .gpus = 1});
  auto actor = spec_with(1, {.needs = {.gpus = 1}});
  actor.kind = task_kind::construct;
  n.give(actor);
  n.exit(first, {.signal = SIGSEGV, .culprit = id(1)});
  n.from_tracker(assign{actor, {}, 1, true, std::make_shared<rerun>()});
  BOOST_TEST(n.ran(second) == list{1});
}

BOOST_AUTO_TEST_CASE(while_memory_is_short_each_job_runs_one_task_and_the_node_asks_for_none) {
  node n({.cpus = 4});
  n.state.set_memory_short(true);
  for (int i = 1; i <= 3; ++i)
    n.give(spec(i));
  n.give(spec(4), other_tracker);
  BOOST_TEST(n.ran(first) == list{1});
  BOOST_TEST(n.ran(second) == list{4});
  n.from(first, ended(1), quick_and_idle(1));
  BOOST_TEST(n.ran(first) == list{2});
  BOOST_TEST(n.sent.take<node_load>(tracker).back().free.cpus == 0);
  n.state.set_memory_short(false);
  n.pass(10ms);
  BOOST_TEST(n.ran(link_id{13}) == list{3});
}

BOOST_AUTO_TEST_CASE(an_idle_node_keeps_ticking_until_it_can_say_that_its_memory_is_back) {
  node n({.cpus = 1});
  BOOST_TEST(n.state.tick_period().count() == 0);
  n.state.set_memory_short(true);
  BOOST_TEST(n.state.tick_period().count() > 0);
}

BOOST_AUTO_TEST_CASE(a_share_must_fit_beside_the_others_in_the_cpus_or_the_listed_slots) {
  node n({.cpus = 2});
  const auto granted = [&](int number, int slots, std::optional<int> listed) {
    n.from_tracker(hold_share{id(number), 0, slots, {.cpus = 1}, false, listed}, other_tracker);
    n.pass(std::chrono::seconds(1));
    return n.sent.take<share_news>(other_tracker).at(0).problem.empty();
  };
  n.from_tracker(hold_share{id(1), 0, 2, {.cpus = 1}, false});
  BOOST_TEST(!granted(2, 1, std::nullopt));
  BOOST_TEST(!granted(3, 1, 2));
  BOOST_TEST(granted(4, 1, 3));
}

BOOST_AUTO_TEST_SUITE_END()

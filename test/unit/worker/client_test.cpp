#include "worker/client.hpp"

#include <future>

#include <troupe/detail/invoke.hpp>

#include "support/digits.hpp"
#include "unit/transcript.hpp"
#include "worker/invocation.hpp"

using namespace troupe;
using namespace troupe::worker;
using namespace troupe::protocol;
using namespace test;

namespace {

/// A driver's client with no node, whose window has room for one task.
struct lone_client {
  std::atomic<int> flushes = 0;
  std::shared_ptr<client> self = std::make_shared<client>(client_settings{
      "n", {}, nullptr, [this] { ++flushes; }, nullptr, limits::mib, limits::mib, 1});
  context running{belongings(), id_source(id(100))};
  transcript sent;

  ~lone_client() {
    current_context = nullptr;
    self->close();
  }

  handle submit_task() const {
    detail::request call;
    return self->submit({}, call);
  }

  void settle(object_id which, const value_ptr& contents) const {
    client_lock held(self->link);
    self->settle(held, which, contents);
  }

  template <class Record> std::vector<Record> told() {
    client_lock held(self->link);
    auto news = self->collect(held);
    sent({}, news);
    return sent.take<Record>({});
  }
};

void return_a_large_value_with_a_handle(detail::invocation& call) {
  detail::writer out;
  out.own.resize(limits::inline_bytes + 1);
  out.handles.push_back(static_cast<client*>(call.self)->adopt(id(1)));
  call.set_result(out);
}

const auto large_value =
    detail::register_function({.run = return_a_large_value_with_a_handle,
                               .label = detail::label<return_a_large_value_with_a_handle>()});

} // namespace

BOOST_FIXTURE_TEST_SUITE(client_test, lone_client)

BOOST_AUTO_TEST_CASE(the_uplink_gathers_a_busy_workers_records_until_they_are_acknowledged) {
  auto& link = self->link;
  link.tell(overdue{id(1)});
  {
    client_lock held(link);
    link.collect(held, worker_status{.running = 1});
  }
  link.tell(overdue{id(2)});
  BOOST_TEST(flushes == 1);
  client_lock held(link);
  link.acknowledged(held);
  BOOST_TEST(held.take_flush());
}

BOOST_AUTO_TEST_CASE(the_window_holds_tasks_back_until_others_finish_or_one_is_named) {
  std::vector<handle> all(4);
  std::ranges::generate(all, [&] { return submit_task(); });
  BOOST_TEST(told<protocol::submit>().size() == 1U);
  settle(all[0].id(), carried());
  BOOST_TEST(told<protocol::submit>().size() == 1U);
  self->make_known(*all[3].get());
  BOOST_TEST(told<protocol::submit>().size() == 2U);
}

BOOST_AUTO_TEST_CASE(a_replay_that_passes_its_recorded_steps_is_muted) {
  running.journaled = running.confined = true;
  running.recorded = 1;
  current_context = &running;
  client_lock held(self->link);
  const auto first = self->steps.next(held);
  BOOST_TEST((first.number == 1U && first.repeats && !first.muted));
  BOOST_TEST(self->steps.next(held).muted);
}

BOOST_AUTO_TEST_CASE(a_method_that_is_cut_short_lets_go_of_nothing_that_its_rerun_needs) {
  auto other_actor = self->adopt(id(1));
  running.is_actor = true;
  running.cancelled = true;
  current_context = &running;
  BOOST_CHECK_THROW(self->check_interrupt(), cancelled);
  other_actor = {};
  BOOST_TEST(told<release>().empty());
}

BOOST_AUTO_TEST_CASE(a_result_that_cannot_be_stored_holds_its_refs_until_that_is_reported) {
  auto run = std::async(std::launch::async, [this] {
    void* argument = self.get();
    return invoke(*self, {{.function = large_value}, {}, 0, false}, running, argument);
  });
  std::vector<question<protocol::allocate>> asked;
  while (asked.empty())
    asked = told<question<protocol::allocate>>();
  const block_grant refusal{.failed = failed_value({.kind = failure_kind::object_lost})};
  client_lock held(self->link);
  self->on(held, answer{{}, asked[0].token, codec::encode(refusal)});
  held.unlock();
  auto made = run.get();
  BOOST_TEST(is_failure(made.result.contents));
  BOOST_TEST(told<release>().empty());
  made = {};
  BOOST_TEST(told<release>().size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_rerun_does_not_carry_on_from_an_error_that_its_first_run_never_saw) {
  running.journaled = running.finished_before = true;
  for (const bool of_rerun : {false, true}) {
    const auto child = self->adopt(id(of_rerun ? 1 : 2));
    settle(child.id(), failed_value({.kind = failure_kind::object_lost, .of_rerun = of_rerun}));
    current_context = &running;
    BOOST_CHECK_THROW(self->open(*child.get(), std::nullopt), object_lost);
    BOOST_TEST(running.muted == of_rerun);
  }
}

BOOST_AUTO_TEST_CASE(recorded_questions_have_the_signatures_that_the_head_has_stored) {
  BOOST_TEST(digits((q::find_actor{"ab"}).signature()) == "000000026162000000");
  BOOST_TEST(digits((q::find_actor{"ab", true}).signature()) == "000b00026162000000");
  BOOST_TEST(digits(q::nodes::signature()) == "00010000000000");
  BOOST_TEST(digits((q::events{"k", 3}).signature()) == "000200016b030000");
  BOOST_TEST(digits(q::reconstruct{id(2)}.signature()) ==
             "0006010100000000000000020000000000000000000000");
  BOOST_TEST(digits(q::lost_slots{id(2)}.signature()) ==
             "000d010100000000000000020000000000000000000000");
  BOOST_TEST(digits(q::gang_board{id(2)}.signature()) ==
             "000f01010000000000000002000000000000000b0000000000000000000100000000");
}

BOOST_AUTO_TEST_SUITE_END()

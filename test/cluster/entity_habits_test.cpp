// What ordinary code does in an entity, together with loads, deletions and damage.
#include <sqlite3.h>

#include "cluster/ledger.hpp"

using namespace test;
using namespace bookkeeping;
using troupe::entity;

namespace {

struct newcomer {
  bool is_counted = (account_of("census").call<&account::credit>(1),
                     troupe::once([] { return credit("register", 1) > 0; }));
  troupe::ref<long> table{};
  long calls = 0;

  void after_restore() { table = troupe::put(7L); }
  long count() {
    return troupe::this_task::replaying() ? ++calls : ++calls + (table ? table.get() : 0);
  }
  long peek() const { return calls; }
};

struct ticker {
  long beats = 0;
  troupe::ref<void> timer{};

  void start(bool repeats) {
    const auto self = troupe::self<ticker>();
    timer = repeats ? self.call_every<&ticker::beat>(10ms) : self.call_after<&ticker::beat>(10ms);
  }
  void beat() { ++beats; }
  long read() const { return beats; }
  /// Its timer comes due behind this call.
  long end_late(bool repeats, bool exits) {
    start(repeats);
    troupe::after(300ms).get();
    exits ? troupe::exit_actor() : void(beats = troupe::cancel(timer) ? 100 : -100);
    return beats;
  }
};

struct unwelcome {
  bool leaves = (troupe::exit_actor(), true);
  void poke() const {}
};

struct spender {
  std::string ballast;

  long pay(const tally& paid, const tally& gate) {
    const long balance = credit("payee", 1);
    troupe::submit<work::square>(2).get();
    work::hold(paid, gate);
    return balance;
  }
  void grow() { ballast.resize(200'000); }
};

struct notebook {
  std::vector<long> lines;

  void write(long line) { lines.push_back(line); }
  std::vector<long> read() const { return lines; }
};

struct author {
  /// Its second line rests on an ordinary actor, and so is left to a rerun. The third is not.
  void compose(const tally& started, const tally& gate) const {
    const auto pages = entity<notebook>("pages");
    pages.tell<&notebook::write>(1);
    pages.tell<&notebook::write>(
        troupe::spawn<work::counter>().call<&work::counter::hold>(started, gate));
    pages.call<&notebook::write>(3).get();
  }
};

/// Its key is a file, and it fails unless that exists.
struct hesitant {
  long credited = credit("host", 1);
  bool is_welcome =
      std::filesystem::exists(troupe::this_actor::key()) || troupe::this_actor::key().empty()
          ? true
          : throw std::runtime_error("not yet");

  long read() const { return credited; }
};

} // namespace

BOOST_AUTO_TEST_SUITE(entity_habits_test)

BOOST_FIXTURE_TEST_CASE(a_load_repeats_nothing_and_after_restore_may_keep_a_ref, lone_program) {
  BOOST_TEST(entity<newcomer>("n").call<&newcomer::count>().get(patience) == 1);
  for (const long calls : {1, 2}) {
    restart();
    BOOST_TEST(entity<newcomer>("n").call<&newcomer::peek>().get(patience) == calls);
    BOOST_TEST(entity<newcomer>("n").call<&newcomer::count>().get(patience) == calls + 8);
  }
  BOOST_TEST(balance_of("census") == 101);
  BOOST_TEST(balance_of("register") == 101);
}

BOOST_FIXTURE_TEST_CASE(a_timer_that_is_queued_ends_with_its_cancellation_or_its_entity,
                        lone_program) {
  for (const bool repeats : {false, true}) {
    for (const bool exits : {false, true}) {
      const auto one = entity<ticker>(std::to_string(2 * int{repeats} + int{exits}));
      one.call<&ticker::end_late>(repeats, exits).get(patience);
      BOOST_TEST(one.call<&ticker::read>().get(patience) == (exits ? 0 : 100));
    }
  }
}

BOOST_FIXTURE_TEST_CASE(a_constructor_that_exits_fails_its_call, lone_program) {
  BOOST_TEST(contains(error_in<troupe::actor_died>(entity<unwelcome>("u").call<&unwelcome::poke>()),
                      "exit_actor"));
}

BOOST_AUTO_TEST_CASE(a_large_entitys_call_to_another_counts_once_though_its_host_dies) {
  cluster nodes({"cpus = 1"});
  const folder files;
  const tally paid{files / "paid"}, gate{files / "gate"};
  const troupe::runtime job(nodes.options());
  entity<spender>("p").call<&spender::grow>();
  const auto result = entity<spender>("p").call<&spender::pay>(paid, gate);
  paid.wait_for();
  // This is stored behind its confirmation.
  credit("payee", 10);
  nodes.kill("a");
  nodes.start("a");
  gate.add();
  BOOST_TEST(result.get(patience) == 101);
  BOOST_TEST(balance_of("payee") == 111);
}

BOOST_AUTO_TEST_CASE(
    what_a_method_has_sent_ahead_of_a_wait_arrives_and_keeps_its_order_in_a_rerun) {
  cluster nodes({"cpus = 1"});
  const folder files;
  const tally started{files / "started"}, gate{files / "gate"};
  const troupe::runtime job(nodes.options());
  const auto lines = [] { return entity<notebook>("pages").call<&notebook::read>().get(patience); };
  const auto composed = entity<author>("a").call<&author::compose>(started, gate);
  started.wait_for();
  BOOST_TEST(eventually([&] { return lines() == std::vector{1L}; }));
  nodes.kill("a");
  nodes.start("a");
  started.wait_for(2);
  gate.add();
  composed.get(patience);
  BOOST_TEST((lines() == std::vector{1L, 7L, 3L}));
}

BOOST_FIXTURE_TEST_CASE(a_constructor_that_throws_after_a_wait_starts_afresh_at_the_next_call,
                        lone_program) {
  const tally welcome{files / "welcome"};
  const auto one = entity<hesitant>(welcome.path);
  BOOST_TEST(contains(error_in<troupe::actor_died>(one.call<&hesitant::read>()), "not yet"));
  const long before = balance_of("host");
  welcome.add();
  BOOST_TEST(one.call<&hesitant::read>().get(patience) == before + 1);
}

BOOST_AUTO_TEST_CASE(a_damaged_one_fails_alone_and_can_be_deleted) {
  cluster nodes({"cpus = 1"});
  const troupe::runtime job(nodes.options());
  credit("damaged", 1);
  nodes.kill("a");
  nodes.start("a");
  sqlite3* opened = nullptr;
  ::sqlite3_open(nodes.state("head/state.db").c_str(), &opened);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> file(opened, ::sqlite3_close);
  ::sqlite3_busy_timeout(opened, 10'000);
  BOOST_REQUIRE_EQUAL(
      ::sqlite3_exec(opened, "UPDATE state SET checksum = 0 WHERE key >= x'53' AND key < x'54'",
                     nullptr, nullptr, nullptr),
      SQLITE_OK);
  BOOST_TEST(contains(message_of<troupe::actor_died>([] { balance_of("damaged"); }),
                      "a checksum is wrong"));
  BOOST_TEST(credit("sound", 1) == 101);
  BOOST_TEST(nodes.troupe({"entities", "delete", "account", "damaged"}).status == 0);
  BOOST_TEST(balance_of("damaged") == 100);
}

BOOST_AUTO_TEST_SUITE_END()

// What a durable actor has sent, and not waited for.
#include "cluster/ledger.hpp"

using namespace test;
using namespace bookkeeping;

namespace {

struct teller {
  long balance = 100;

  void credit(long amount) { balance += amount; }
  long get() const { return balance; }
  void transfer(const troupe::actor<teller>& to, const tally& started, const tally& gate) {
    balance -= 30;
    to.call<&teller::credit>(troupe::submit<check_fraud>(started, gate, 30));
  }
  void pay(const tally& charges, const tally& gate) const {
    troupe::submit<work::hold>({.retries = 0}, charges, gate).get();
  }
  long update(const std::string& device) const {
    return troupe::spawn<work::counter>({.name = device}).call<&work::counter::add>(1).get();
  }
  long consult() const { return troupe::spawn<work::counter>().call<&work::counter::add>(1).get(); }
  void employ() {
    ++balance;
    helper = troupe::spawn<work::counter>();
  }

  troupe::actor<work::counter> helper{};
};

struct branch {
  const folder files;
  const tally started{files / "started"}, gate{files / "gate"};
  cluster nodes{{"cpus = 1", "cpus = 1"}};
  const troupe::runtime job{nodes.options()};
  const troupe::actor<teller> one = troupe::spawn<teller>({.name = "one", .detached = true});

  void restart() {
    BOOST_TEST(nodes.troupe({"down"}).status == 0);
    for (const char* name : {"a", "b"}) {
      nodes.kill(name);
      nodes.start(name);
    }
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(outbox_test, branch)

BOOST_AUTO_TEST_CASE(an_acknowledged_transfer_arrives_after_a_restart) {
  const auto other = troupe::spawn<teller>({.name = "other", .detached = true});
  one.call<&teller::transfer>(other, started, gate).get(patience);
  started.wait_for();
  restart();
  gate.add();
  BOOST_TEST(eventually([&] { return other.call<&teller::get>().get(patience) == 130; }));
  BOOST_TEST(one.call<&teller::get>().get(patience) == 70);
}

BOOST_AUTO_TEST_CASE(a_task_with_no_retries_does_not_start_again_after_a_restart) {
  const auto paid = one.call<&teller::pay>(started, gate);
  started.wait_for();
  restart();
  gate.add();
  BOOST_TEST(contains(error_in<troupe::error>(paid), "is not run again"));
  BOOST_TEST(started.count() == 1U);
}

BOOST_AUTO_TEST_CASE(a_child_that_cannot_last_is_refused_and_one_within_a_call_is_not) {
  BOOST_TEST(
      contains(error_in<troupe::task_failed>(one.call<&teller::update>("d1")), "cannot last"));
  BOOST_TEST(contains(error_in<troupe::remote_error>(one.call<&teller::employ>()), "cannot last"));
  BOOST_TEST(one.call<&teller::get>().get(patience) == 100);
  BOOST_TEST(one.call<&teller::consult>().get(patience) == 1);
}

BOOST_AUTO_TEST_SUITE_END()

/// An entity that several suites use.
#pragma once

#include "cluster/work.hpp"

namespace bookkeeping {

inline long check_fraud(const test::tally& started, const test::tally& gate, long amount) {
  work::hold(started, gate);
  return amount;
}

struct account {
  long balance = 100;
  std::string key = troupe::this_actor::key();
  troupe::ref<void> interest{};
  std::vector<troupe::promise<long>> waiters{};
  troupe::channel<long> changes{};

  long credit(long amount) {
    changes.send(balance += amount);
    for (const auto& each : std::exchange(waiters, {}))
      each.set_value(balance);
    return balance;
  }
  long get() const { return balance; }
  std::string name() const { return key; }
  std::string node() const { return troupe::this_task::node(); }
  int pid() const { return ::getpid(); }

  void transfer(const troupe::actor<account>& to, long amount, const test::tally& started,
                const test::tally& gate) {
    balance -= amount;
    to.tell<&account::credit>(troupe::submit<check_fraud>(started, gate, amount));
  }
  /// It is seen with no call to the account, which would load that.
  void remind(const test::tally& rung, troupe::duration delay) const {
    troupe::self<account>().call_after<&account::ring>(delay, rung);
  }
  void ring(const test::tally& rung) {
    rung.add();
    ++balance;
  }
  void refuse(const test::tally& gate) const {
    gate.wait_for();
    throw std::runtime_error("no such luck");
  }
  void accrue(bool on) {
    on ? void(interest = troupe::self<account>().call_every<&account::credit>(20ms, 1))
       : void(troupe::cancel(std::exchange(interest, {})));
  }
  troupe::promise<long> next_balance() { return waiters.emplace_back(); }
  troupe::subscription<long> follow() const { return changes.subscribe(); }
};

inline troupe::actor<account> account_of(const std::string& key) {
  return troupe::entity<account>(key);
}
inline long balance_of(const std::string& key) {
  return account_of(key).call<&account::get>().get(test::patience);
}
inline long credit(const std::string& key, long amount) {
  return account_of(key).call<&account::credit>(amount).get(test::patience);
}

struct lone_program {
  const test::folder files;
  const std::string state = files / "state";
  std::optional<troupe::runtime> job;

  lone_program() { restart(); }
  void restart() {
    job.reset();
    auto options = test::alone(2);
    options.state_dir = state;
    job.emplace(options);
  }
};

} // namespace bookkeeping

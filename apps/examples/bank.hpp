/// The bank's accounts, tellers and customers.
#pragma once

#include <random>
#include <string>
#include <vector>

#include <troupe/troupe.hpp>

namespace bank {

constexpr std::size_t account_count = 12;
constexpr std::size_t teller_count = 3;
constexpr std::size_t customers_at_once = 12;
constexpr long opening_balance = 1'000'000;
constexpr long transfers_per_customer = 100;

struct transfer {
  long number;
  std::size_t from;
  std::size_t to;
  long amount;
};

struct account {
  long balance = 0;
  /// The numbers of the transfers that took money out, and of those that put it in.
  std::vector<long> debits{};
  std::vector<long> credits{};

  bool withdraw(long number, long amount) {
    if (amount > balance)
      return false;
    balance -= amount;
    debits.push_back(number);
    return true;
  }

  void deposit(long number, long amount) {
    balance += amount;
    credits.push_back(number);
  }

  account statement() const { return *this; }
};

struct teller {
  std::vector<troupe::actor<account>> accounts;

  /// A crash between the two calls loses no money, and one after either repeats nothing.
  bool carry_out(const transfer& order) const {
    if (!accounts.at(order.from).call<&account::withdraw>(order.number, order.amount).get())
      return false;
    accounts.at(order.to).call<&account::deposit>(order.number, order.amount).get();
    return true;
  }
};

struct receipts {
  std::string node;
  std::vector<long> acknowledged;
};

/// Seeded, as a rerun must do the same.
inline std::vector<transfer> errands(long first, long count) {
  std::mt19937_64 random(static_cast<std::uint64_t>(first));
  std::vector<transfer> all(static_cast<std::size_t>(count));
  for (auto& each : all)
    each = {first++, random() % account_count, random() % account_count,
            static_cast<long>(1 + random() % 100)};
  return all;
}

inline receipts customer(const troupe::actor<teller>& desk, long first, long count) {
  receipts got{troupe::this_task::node(), {}};
  for (const auto& order : errands(first, count))
    if (desk.call<&teller::carry_out>(order).get())
      got.acknowledged.push_back(order.number);
  return got;
}

struct branch {
  // The tellers come after the vault, so they restart with it and stop before it.
  troupe::supervisor top =
      troupe::supervise({.strategy = troupe::strategy::rest_for_one, .name = "bank"});
  std::vector<troupe::actor<account>> accounts{account_count};
  std::vector<troupe::actor<teller>> tellers{teller_count};

  branch() {
    const auto vault = top.supervise({.name = "vault"});
    for (auto& each : accounts)
      each = vault.spawn<account>(opening_balance);
    for (auto& each : tellers)
      each = top.spawn<teller>(accounts);
  }

  /// Sends in the customer whose transfers start at number `first`.
  troupe::ref<receipts> admit(long first, long count) const {
    return troupe::submit<customer>(
        tellers[static_cast<std::size_t>(first / transfers_per_customer) % teller_count], first,
        count);
  }
};

} // namespace bank

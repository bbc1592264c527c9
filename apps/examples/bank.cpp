// Accounts under a supervision tree, and tasks that move money between them through tellers. There
// is no recovery code here: kill any workers and nodes, and the audit still finds each transfer
// once.
#include <algorithm>
#include <deque>
#include <random>

#include <troupe/troupe.hpp>

#include "example.hpp"

namespace {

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

receipts customer(const troupe::actor<teller>& desk, long first, long count) {
  std::mt19937_64 random(static_cast<std::uint64_t>(first)); // Seeded, as a rerun must do the same.
  receipts got{troupe::this_task::node(), {}};
  for (long number = first; number < first + count; ++number) {
    const transfer order{number, random() % account_count, random() % account_count,
                         static_cast<long>(1 + random() % 100)};
    if (desk.call<&teller::carry_out>(order).get())
      got.acknowledged.push_back(number);
  }
  return got;
}

void append(std::vector<long>& all, const std::vector<long>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

void audit(const std::vector<troupe::actor<account>>& accounts, std::vector<long> acknowledged) {
  account all;
  for (const auto& each : accounts) {
    const auto one = each.call<&account::statement>().get();
    all.balance += one.balance;
    append(all.debits, one.debits);
    append(all.credits, one.credits);
  }
  for (auto* numbers : {&acknowledged, &all.debits, &all.credits})
    std::sort(numbers->begin(), numbers->end());
  std::cout << "total " << all.balance << "\nacknowledged " << acknowledged.size() << "\ndebits "
            << all.debits.size() << "\ncredits " << all.credits.size() << '\n';
  if (all.balance != opening_balance * std::ssize(accounts) || all.debits != acknowledged ||
      all.credits != acknowledged)
    throw std::runtime_error("the books do not balance");
  std::cout << "The total is unchanged, and every transfer appears exactly once.\n";
}

void run(const example::arguments& given) {
  if (given.size() > 1 || (!given.empty() && given[0].starts_with('-')))
    throw std::invalid_argument("usage: bank [TRANSFERS]");
  const long transfers = given.empty() ? 10'000 : example::number(given[0], 1L, 100'000'000L);
  const troupe::runtime runtime;

  // The tellers come after the vault, so they restart with it and stop before it.
  const auto bank = troupe::supervise({.strategy = troupe::strategy::rest_for_one, .name = "bank"});
  const auto vault = bank.supervise({.name = "vault"});
  std::vector<troupe::actor<account>> accounts(account_count);
  for (auto& each : accounts)
    each = vault.spawn<account>(opening_balance);
  std::vector<troupe::actor<teller>> tellers(teller_count);
  for (auto& each : tellers)
    each = bank.spawn<teller>(accounts);

  std::deque<troupe::ref<receipts>> lobby;
  example::work_by_node work;
  std::vector<long> acknowledged;
  for (long next = 0, served = 0, quarter = 1; served < transfers;) {
    for (; next < transfers && lobby.size() < customers_at_once; next += transfers_per_customer)
      lobby.push_back(troupe::submit<customer>(
          tellers[static_cast<std::size_t>(next / transfers_per_customer) % teller_count], next,
          std::min(transfers_per_customer, transfers - next)));
    const auto got = lobby.front().get();
    lobby.pop_front();
    ++work[got.node];
    append(acknowledged, got.acknowledged);
    for (served += transfers_per_customer; quarter <= 4 && served * 4 >= quarter * transfers;
         ++quarter)
      std::cerr << quarter * 25 << "% of the customers are served\n";
  }
  audit(accounts, std::move(acknowledged));
  bank.stop().get();
  example::print(work);
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }

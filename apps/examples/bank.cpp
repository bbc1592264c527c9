// Accounts under a supervision tree, and tasks that move money between them through tellers. There
// is no recovery code here: kill any workers and nodes, and the audit still finds each transfer
// once.
#include <algorithm>
#include <deque>

#include "bank.hpp"
#include "example.hpp"

namespace {

using namespace bank;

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

  const branch office;

  std::deque<troupe::ref<receipts>> lobby;
  example::work_by_node work;
  std::vector<long> acknowledged;
  for (long next = 0, served = 0, quarter = 1; served < transfers;) {
    for (; next < transfers && lobby.size() < customers_at_once; next += transfers_per_customer)
      lobby.push_back(office.admit(next, std::min(transfers_per_customer, transfers - next)));
    const auto got = lobby.front().get();
    lobby.pop_front();
    ++work[got.node];
    append(acknowledged, got.acknowledged);
    for (served += transfers_per_customer; quarter <= 4 && served * 4 >= quarter * transfers;
         ++quarter)
      std::cerr << quarter * 25 << "% of the customers are served\n";
  }
  audit(office.accounts, std::move(acknowledged));
  office.top.stop().get();
  example::print(work);
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }

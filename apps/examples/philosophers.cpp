// Dining philosophers, who all take their left fork first, and put it back if the right is slow.
#include <chrono>
#include <deque>
#include <iostream>
#include <random>
#include <vector>

#include <troupe/troupe.hpp>

using namespace std::chrono_literals;

struct fork_on_table {
  bool taken = false;
  std::deque<troupe::promise<bool>> queue;

  /// Answers once the fork is the caller's, or with false when its patience has run out.
  troupe::promise<bool> take(troupe::duration patience) {
    troupe::promise<bool> answer;
    if (std::exchange(taken, true)) {
      queue.push_back(answer);
      troupe::self<fork_on_table>().call_after<&fork_on_table::give_up>(patience, answer);
    } else {
      answer.set_value(true);
    }
    return answer;
  }

  void give_up(const troupe::promise<bool>& answer) {
    if (std::erase(queue, answer) > 0)
      answer.set_value(false);
  }

  void put_back() {
    taken = !queue.empty();
    if (taken) {
      queue.front().set_value(true);
      queue.pop_front();
    }
  }
};

using fork_handle = troupe::actor<fork_on_table>;

troupe::async<int> dine(fork_handle left, fork_handle right, int seat, int meals) {
  std::minstd_rand mood(static_cast<unsigned>(seat) + 1);
  int eaten = 0;
  while (eaten < meals) {
    co_await troupe::after(1ms * (mood() % 10));
    if (!co_await left.call<&fork_on_table::take>(20ms))
      continue;
    if (co_await right.call<&fork_on_table::take>(20ms)) {
      co_await troupe::after(5ms);
      ++eaten;
      right.tell<&fork_on_table::put_back>();
    }
    left.tell<&fork_on_table::put_back>();
  }
  co_return eaten;
}

int main() {
  const troupe::runtime runtime;
  constexpr int seats = 5;
  std::vector<fork_handle> forks(seats);
  for (auto& each : forks)
    each = troupe::spawn<fork_on_table>();
  std::vector<troupe::ref<int>> diners(seats);
  for (int seat = 0; seat < seats; ++seat)
    diners[seat] = troupe::submit<dine>(forks[seat], forks[(seat + 1) % seats], seat, 20);
  for (int seat = 0; seat < seats; ++seat)
    std::cout << "philosopher " << seat << " ate " << diners[seat].get() << " meals\n";
}

// What happens when a task takes its process down.
#include <csignal>

#include <troupe/troupe.hpp>

#include "example.hpp"

namespace {

long square_or_crash(long x) {
  if (x == 50 && troupe::this_task::attempt() == 0)
    std::raise(SIGSEGV);
  return x * x;
}

[[gnu::noinline]] void always_crashes() { std::abort(); }

void run(const example::arguments&) {
  const troupe::runtime runtime;
  std::cout << "Summing 100 squares. One task crashes its worker, once." << std::endl;
  std::vector<troupe::ref<long>> squares;
  for (long i = 1; i <= 100; ++i)
    squares.push_back(troupe::submit<square_or_crash>(i));
  long sum = 0;
  for (const long square : troupe::get(squares))
    sum += square;
  std::cout << "The sum is " << sum << ".\n\nA task with no retries left says why:\n";
  try {
    troupe::submit<always_crashes>({.retries = 0}).get();
  } catch (const troupe::worker_crashed& crash) {
    std::cout << crash.what() << '\n';
  }
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }

// What happens when a task or an actor takes its process down.
#include <csignal>

#include <troupe/troupe.hpp>

#include "example.hpp"

namespace {

long square_or_crash(long x) {
  if (x == 50 && troupe::this_task::attempt() == 0)
    std::raise(SIGSEGV);
  return x * x;
}

struct counter {
  long total = 0;
  long add(long n) { return total += n; }
  [[gnu::noinline]] void spoil() {
    total = -1;
    std::abort();
  }
};

void run(const example::arguments&) {
  const troupe::runtime runtime;
  std::cout << "Summing 100 squares in an actor. One task crashes its worker, once." << std::endl;
  const auto sum = troupe::spawn<counter>();
  for (long i = 1; i <= 100; ++i)
    sum.call<&counter::add>(troupe::submit<square_or_crash>(i));
  const long total = sum.call<&counter::add>(0).get();
  std::cout << "The sum is " << total
            << ".\n\nA call that always crashes fails, and says why:" << std::endl;
  try {
    sum.call<&counter::spoil>().get();
  } catch (const troupe::worker_crashed& crash) {
    std::cout << crash.what() << '\n';
  }
  std::cout << "The sum is still " << sum.call<&counter::add>(0).get() << ".\n";
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }

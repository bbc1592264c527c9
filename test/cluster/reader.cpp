// `test_reader JOB COUNT` prints that many elements of a shared job, and then waits for a signal.
// `test_reader publish` publishes a dataset whose code no other program has.
#include <iostream>

#include <unistd.h>

#include <troupe/troupe.hpp>

#include "cluster/shared_data.hpp"

namespace {

std::string in_words(std::int64_t number) { return "number " + std::to_string(number); }

} // namespace

int main(int argc, char** argv) {
  const troupe::runtime runtime;
  if (argc == 2) {
    troupe::data::publish(troupe::data::range(3).map<in_words>(), "words");
    return 0;
  }
  int left = std::stoi(argv[2]);
  for (const auto number : troupe::data::read(
           shared_data::numbers(), {.job = argv[1], .timeout = std::chrono::seconds(5)})) {
    std::cout << number << std::endl;
    if (--left == 0)
      ::pause();
  }
}

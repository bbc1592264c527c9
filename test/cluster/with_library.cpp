// A program with a shared library of its own.
//
//   test_with_library             prints the library's rate, as a task has it
//   test_with_library NEW OLD     moves the file NEW over OLD after that, and prints it again
//   test_with_library kept        asks a detached actor
#include <filesystem>
#include <iostream>

#include <troupe/testing.hpp>
#include <troupe/troupe.hpp>

int rate_of_library();

struct keeper {
  int rate() const { return rate_of_library(); }
};

int main(int count, char** words) try {
  const troupe::runtime runtime;
  if (count == 2) {
    auto kept = troupe::try_find<keeper>("keeper");
    if (!kept)
      kept = troupe::spawn<keeper>({.name = "keeper", .detached = true});
    std::cout << kept->call<&keeper::rate>().get() << '\n';
    return 0;
  }
  std::cout << troupe::submit<rate_of_library>().get() << '\n';
  if (count == 3) {
    std::filesystem::rename(words[1], words[2]);
    troupe::testing::kill_workers();
    std::cout << troupe::submit<rate_of_library>().get() << '\n';
  }
} catch (const std::exception& problem) {
  std::cout << problem.what() << '\n';
  return 1;
}

// Runs into a shortage that lasts while the file of its first argument exists.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>

#include <troupe/troupe.hpp>

namespace {

using namespace std::chrono_literals;

int one() { return 1; }
int greet() {
  std::cout << "hello" << std::endl;
  return 1;
}
int nest() { return troupe::submit<one>({.name = "child"}).get(); }

struct loner {
  int ask() const { return 1; }
};

} // namespace

int main(int argc, char** argv) try {
  const troupe::runtime job({.cluster = "", .cpus = 1});
  troupe::submit<one>().get();
  if (argc == 1)
    return 0;
  std::ofstream(argv[1]).flush();
  troupe::log(troupe::level::warn, "short");
  const std::vector all{troupe::submit<greet>(), troupe::submit<nest>(),
                        troupe::supervise().spawn<loner>({.isolated = true}).call<&loner::ask>()};
  if (troupe::wait(all, all.size(), 1s).pending.empty())
    return 2;
  std::filesystem::remove(argv[1]);
  std::cout << (troupe::get(all) == std::vector{1, 1, 1} ? "right" : "wrong") << '\n';
} catch (const troupe::error& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}

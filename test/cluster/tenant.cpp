// Another program than the tests, which shares detached actors with them.
#include <iostream>
#include <thread>

#include "book.hpp"

/// The tests' own has a narrower count.
struct drifted {
  struct reading {
    long count = 0;
  };
  reading now;
  reading read() const { return now; }
};

int main(int argc, char** argv) try {
  using shared::book;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const troupe::runtime runtime;
  const troupe::actor_options options{.name = words.at(1), .detached = true};
  troupe::expose<book, &book::read, &book::last>();
  if (words[0] == "spawn") {
    // It ends without waiting for the call.
    troupe::spawn<book>(options).call<&book::enter>(1);
  } else if (words[0] == "spawn-drifted") {
    troupe::spawn<drifted>(options).call<&drifted::read>().get();
  } else if (words[0] == "whisper") {
    constexpr auto repeat = [](const std::string& text, std::size_t times) {
      std::string all;
      for (; times > 0; --times)
        all += text;
      return all;
    };
    const auto large = troupe::submit<repeat>(troupe::task_options{.node = "b"}, words[1], 100'000);
    const auto back =
        troupe::submit<repeat>(troupe::task_options{.cpus = 0, .node = words.at(2)}, large, 1);
    troupe::spawn<book>(options, back).stop().get();
    std::cout << back.get().substr(0, words[1].size()) << '\n';
  } else if (words[0] == "last") {
    std::cout << troupe::find<book>(options.name).call<&book::last>().get() << '\n';
  } else {
    troupe::spawn<shared::book>(troupe::actor_options{.name = options.name})
        .call<&book::read>()
        .get();
    std::cout << "waiting" << std::endl;
    troupe::submit<[] { std::this_thread::sleep_for(std::chrono::hours(1)); }>().get();
  }
  return 0;
} catch (const troupe::error& problem) {
  std::cout << problem.what() << '\n';
  return 1;
}

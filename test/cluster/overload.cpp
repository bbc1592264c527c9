// Drivers that go to a limit or past it, for tests to run under a cap on memory. The first argument
// names one. They print what they find.
#include <csignal>
#include <iostream>
#include <map>

#include <troupe/troupe.hpp>

#include "support/folder.hpp"

namespace {

using namespace std::chrono_literals;
using test::tally;
using troupe::ref;
using troupe::submit;

constexpr std::size_t mib = 1 << 20;

/// The second argument.
std::string given;

template <class Body> void attempt(Body body) try {
  body();
  std::cout << "accepted" << std::endl;
} catch (const troupe::error& problem) {
  std::cout << problem.what() << std::endl;
}

int one() { return 1; }

struct sink {
  long taken = 0;

  void take(const std::string&) {
    std::this_thread::sleep_for(50us);
    ++taken;
  }
  long count() const { return taken; }
  std::size_t measure(const std::vector<ref<int>>& first,
                      const std::vector<ref<int>>& second) const {
    return first.size() + second.size();
  }
};

void names() {
  for (const auto size : {std::size_t{256}, std::size_t{257}, 16 * mib}) {
    const std::string name(size, 'n');
    attempt([&] { submit<one>({.name = name}).get(); });
    attempt([&] { troupe::spawn<sink>({.name = name}).stop().get(); });
    attempt([&] { troupe::supervise({.name = name}).stop().get(); });
    attempt([&] { troupe::log_event(name, ""); });
  }
}

void values() {
  for (const auto size : {16 * mib, 16 * mib + 1})
    attempt([&] {
      submit<[](std::size_t bytes) { troupe::log_event("key", std::string(bytes, 'v')); }>(size)
          .get();
    });
  std::cout << troupe::events("key").at(0).value.size() << std::endl;
}

void messages() {
  std::cout << submit<[](const std::string& text) { return text; }>(std::string(65 * mib, 'm'))
                   .get()
                   .size()
            << std::endl;
  std::vector refs(2'000'000, troupe::put(1));
  const auto all = troupe::put(refs);
  std::cout << troupe::spawn<sink>().call<&sink::measure>(all, all).get() << std::endl;
  refs.push_back(refs.back());
  attempt([&] { troupe::put(refs); });
}

int descend(int levels) { return levels == 1 ? 1 : 1 + submit<descend>(levels - 1).get(); }

void nesting() {
  for (const int levels : {10'000, 10'001})
    attempt([&] { submit<descend>(levels).get(); });
}

struct gate {
  int hold(const tally& opened) const {
    opened.wait_for();
    return 1;
  }
};

void blocked() {
  const tally opened{given};
  const auto awaited = troupe::spawn<gate>().call<&gate::hold>(opened);
  std::vector<ref<int>> all(20'500);
  for (auto& each : all)
    each = submit<[](const ref<int>& slow) { return slow.get(); }>(awaited);
  attempt([&] { troupe::wait(all, 1).ready.at(0).get(); });
  opened.add();
  int passed = 0;
  for (const auto& each : all) {
    try {
      passed += each.get();
    } catch (const troupe::unschedulable&) {
    }
  }
  std::cout << (passed >= 20'000 ? "20000 or more" : std::to_string(passed)) << " finished"
            << std::endl;
}

/// A gigabyte and a half in all.
constexpr long parcels = 25'000;
const std::string parcel(60'000, 'p');

struct forwarder {
  troupe::actor<sink> next;

  void take(int copies) const {
    for (; copies > 0; --copies)
      next.call<&sink::take>(parcel);
  }
  long count() const { return next.call<&sink::count>().get(); }
};

void slow_actor() {
  const auto slow = troupe::spawn<sink>();
  for (long i = 0; i < parcels; ++i)
    slow.call<&sink::take>(parcel);
  std::cout << slow.call<&sink::count>().get() << std::endl;
}

void slow_actor_behind_another() {
  const auto front = troupe::spawn<forwarder>(troupe::spawn<sink>());
  for (long i = 0; i < parcels; i += 100)
    front.call<&forwarder::take>(100);
  std::cout << front.call<&forwarder::count>().get() << std::endl;
}

int chatter(const tally& progress) {
  for (long i = 0; i < parcels / 2; ++i) {
    troupe::put(parcel);
    progress.add();
  }
  return troupe::this_task::attempt();
}

void chatty_task() { std::cout << "attempt " << submit<chatter>(tally{given}).get() << std::endl; }

void devour() {
  for (std::vector<std::string> all;;)
    all.emplace_back(8 * mib, 'd');
}

void hog() {
  attempt([] { submit<devour>({.retries = 1}).get(); });
  attempt([] { submit<[] { std::raise(SIGKILL); }>({.retries = 0}).get(); });
  attempt([] { submit<one>().get(); });
}

/// Whether two tasks that each wait a while for the other both see it.
bool run_side_by_side(const std::string& name, int milliseconds) {
  constexpr auto meet = [](const tally& arrived, int patience) {
    for (arrived.add(); arrived.count() < 2 && patience > 0; --patience)
      std::this_thread::sleep_for(1ms);
    return arrived.count() == 2;
  };
  const tally arrived{given + name};
  const auto met =
      troupe::get({submit<meet>(arrived, milliseconds), submit<meet>(arrived, milliseconds)});
  return met[0] && met[1];
}

/// For a cap of a gigabyte.
void pressure() {
  std::string ballast(935 * mib, 'b');
  std::cout << "while short: " << run_side_by_side("-short", 1000) << std::endl;
  std::string().swap(ballast);
  std::cout << "afterwards: " << run_side_by_side("-free", 30'000) << std::endl;
}

} // namespace

int main(int, char** argv) {
  const std::map<std::string, void (*)()> drivers{
      {"names", names},
      {"values", values},
      {"messages", messages},
      {"nesting", nesting},
      {"blocked", blocked},
      {"slow_actor", slow_actor},
      {"slow_actor_behind_another", slow_actor_behind_another},
      {"chatty_task", chatty_task},
      {"hog", hog},
      {"pressure", pressure}};
  given = argv[2];
  const troupe::runtime runtime({.cpus = 2});
  drivers.at(argv[1])();
}

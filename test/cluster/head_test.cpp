// The head's stored state, under kills, damage and a disk that refuses it.
#include <atomic>
#include <deque>
#include <future>
#include <random>

#include "cluster/book.hpp"
#include "cluster/work.hpp"
#include "support/trouble.hpp"

using namespace test;
using shared::book;
using troupe::runtime;

namespace {

troupe::actor<book> open_book(std::string name, std::size_t ballast = 0,
                              const troupe::actor<book>& mirror = {}) {
  return troupe::spawn<book>(troupe::actor_options{.name = std::move(name), .detached = true},
                             std::string(ballast, 'x'), mirror);
}

} // namespace

BOOST_AUTO_TEST_SUITE(head_test)

BOOST_AUTO_TEST_CASE(a_hundred_kills_at_random_moments_lose_and_repeat_nothing) {
  cluster nodes({"cpus = 0", "cpus = 1"});
  const runtime job(nodes.options());
  const auto mirror = open_book("mirror");
  const auto log = open_book("log", 100'000, mirror);
  const auto own = troupe::spawn<work::counter>(troupe::actor_options{.node = "b"});
  std::atomic<bool> enough = false;
  std::atomic<long> acknowledged = 0;
  auto writer = std::async(std::launch::async, [&] {
    std::deque<troupe::ref<std::size_t>> sent;
    for (long number = 1; !enough || !sent.empty();) {
      for (; !enough && sent.size() < 16; ++number)
        sent.push_back(number % 20 == 0 ? log.call<&book::forward>(number)
                                        : log.call<&book::enter>(number));
      if (sent.front().get(patience) != static_cast<std::size_t>(++acknowledged))
        throw std::logic_error("an entry is out of its place");
      sent.pop_front();
    }
  });
  std::mt19937 dice(1);
  for (long kills = 1; kills <= 100 && writer.wait_for(0s) != std::future_status::ready; ++kills) {
    // Half of the kills fall where calls are flowing, and the rest in the recovery.
    if (const long before = acknowledged; dice() % 2 == 0)
      eventually([&] {
        return acknowledged > before || writer.wait_for(0s) == std::future_status::ready;
      });
    std::this_thread::sleep_for(std::chrono::microseconds(dice() % 60'000));
    nodes.kill("a");
    BOOST_TEST(own.call<&work::counter::add>(troupe::submit<work::square>(1)).get(patience) ==
               kills);
    nodes.start("a");
  }
  enough = true;
  writer.get();
  BOOST_TEST_MESSAGE(acknowledged << " entries");
  BOOST_TEST(log.call<&book::read>().get(patience) ==
             work::numbers(static_cast<std::size_t>(acknowledged)));
  auto mirrored = work::numbers(static_cast<std::size_t>(acknowledged / 20));
  for (auto& each : mirrored)
    each *= 20;
  BOOST_TEST(!mirrored.empty());
  BOOST_TEST(mirror.call<&book::read>().get(patience) == mirrored);
}

BOOST_AUTO_TEST_CASE(a_job_recovers_and_finds_its_actors_while_the_head_is_down) {
  cluster nodes;
  const runtime job(nodes.options());
  const auto log = open_book("log");
  const auto own = troupe::spawn<work::counter>(troupe::actor_options{.node = "b"});
  own.call<&work::counter::add>(1).get(patience);
  work::lose(nodes, {"a", "b"});
  BOOST_TEST(own.call<&work::counter::add>(1).get(patience) == 2);
  BOOST_TEST(!troupe::try_find<book>("other"));
  const auto entered = troupe::find<book>("log").call<&book::enter>(1);
  nodes.start("a");
  BOOST_TEST(entered.get(patience) == 1U);
}

BOOST_AUTO_TEST_CASE(a_damaged_file_stops_the_head_with_one_line_and_stays_as_it_is) {
  cluster nodes({"cpus = 1"});
  std::optional<runtime> job(nodes.options());
  open_book("log", 5000).call<&book::enter>(1).get(patience);
  job.reset();
  // This leaves no log beside the file.
  nodes.node("a").signal(SIGTERM);
  nodes.node("a").wait();
  nodes.kill("a");
  const auto file = nodes.state("head/state.db");
  const auto whole = read_file(file);
  auto flipped = whole;
  flipped.at(whole.find("shared::book")) ^= 1;
  for (const auto& damaged :
       {flipped, whole.substr(0, whole.size() / 2), std::string(), std::string(9000, 'x')}) {
    std::ofstream(file) << damaged;
    const auto refused = nodes.troupe({"up"});
    BOOST_TEST(contains(refused.err, file + " is damaged"));
    BOOST_TEST(std::count(refused.err.begin(), refused.err.end(), '\n') == 1);
    BOOST_TEST((read_file(file) == damaged));
  }
  std::ofstream(file) << whole;
  nodes.start("a");
  job.emplace(nodes.options());
  BOOST_TEST(troupe::find<book>("log").call<&book::enter>(2).get(patience) == 2U);
}

BOOST_AUTO_TEST_CASE(a_log_that_has_lost_its_end_stops_the_head) {
  cluster nodes({"cpus = 1"});
  const runtime job(nodes.options());
  open_book("log").call<&book::enter>(1).get(patience);
  nodes.kill("a");
  const auto log = nodes.state("head/state.db-wal");
  std::filesystem::resize_file(log, std::filesystem::file_size(log) - 1);
  BOOST_TEST(contains(nodes.troupe({"up"}).err, "is damaged (it lacks its last 1 commit"));
}

BOOST_AUTO_TEST_CASE(a_head_that_cannot_write_says_so_acknowledges_nothing_and_carries_on_later) {
  const trouble of_head;
  cluster nodes({"cpus = 0", "cpus = 1"});
  nodes.kill("a");
  nodes.start("a", of_head.environment());
  std::this_thread::sleep_for(trouble::grace);
  const runtime job(nodes.options());
  const auto log = open_book("log");
  log.call<&book::enter>(1).get(patience);
  open_book("spare").call<&book::enter>(1).get(patience);
  // This returns once the head has no more to write.
  troupe::find<book>("log");
  of_head.begin("syncs");
  const auto caught = log.call<&book::enter>(2);
  BOOST_REQUIRE(eventually([&] { return nodes.status("a").contains("note"); }));
  BOOST_TEST(contains(nodes.troupe({"status"}).out, "the head cannot write its state in"));
  BOOST_TEST(troupe::try_find<book>("log").has_value());
  BOOST_TEST(
      contains(nodes.status("a")["note"].get<std::string>(), "state.db: Input/output error"));
  const auto behind = log.call<&book::enter>(3);
  BOOST_TEST(contains(nodes.troupe({"stop", "spare"}).err, "cannot write its state"));
  BOOST_TEST(troupe::submit<work::square>(3).get(patience) == 9);
  BOOST_TEST(troupe::wait({caught}, 1, 0s).ready.empty());
  of_head.end("syncs");
  BOOST_TEST(caught.get(patience) == 2U);
  BOOST_TEST(behind.get(patience) == 3U);
  BOOST_TEST(log.call<&book::read>().get(patience) == (std::vector<long>{1, 2, 3}));
}

BOOST_AUTO_TEST_SUITE_END()

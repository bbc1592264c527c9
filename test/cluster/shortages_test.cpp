// Nodes and programs that run short of descriptors, threads, address space or disk, or stall.
#include <fmt/core.h>
#include <sys/resource.h>

#include <troupe/coordination.hpp>

#include "book.hpp"
#include "support/trouble.hpp"
#include "work.hpp"

using namespace test;
using troupe::spawn;
using troupe::submit;

namespace {

std::string note_of(const cluster& nodes, const std::string& name) {
  return nodes.status(name).value("note", "");
}

struct with_sick_node : cluster {
  trouble of_b;

  with_sick_node() : cluster({"cpus = 2", "cpus = 2"}) {
    kill("b");
    start("b", of_b.environment());
    std::this_thread::sleep_for(trouble::grace);
  }
};

struct large_maker {
  long rounds = 0;
  std::vector<long> produce() {
    return work::numbers(100'000 + static_cast<std::size_t>(++rounds));
  }
  std::string node() const { return work::node(); }
};

struct hoard {
  std::string bytes;
  std::size_t grow(std::size_t more) { return bytes.append(more, 'x').size(); }
};

} // namespace

BOOST_AUTO_TEST_SUITE(shortages_test)

BOOST_FIXTURE_TEST_CASE(a_node_out_of_descriptors_hands_its_work_back_until_it_recovers,
                        with_sick_node) {
  const troupe::runtime job(options());
  of_b.begin("descriptors");
  std::vector<troupe::ref<std::string>> places(100);
  for (int i = 0; auto& each : places)
    each = submit<work::node>({.node = ++i % 2 == 0 ? "b" : "", .retries = 0});
  places.push_back(spawn<work::counter>({.node = "b"}).call<&work::counter::node>());
  for (const auto& each : places)
    BOOST_TEST(each.get(patience) == "a");
  BOOST_TEST(contains(note_of(*this, "b"), "Too many open files (ulimit -n is"));
  of_b.end("descriptors");
  BOOST_TEST(eventually([&] { return submit<work::node>({.node = "b"}).get(patience) == "b"; }));
  BOOST_TEST(note_of(*this, "b") == "");
}

BOOST_AUTO_TEST_CASE(a_node_out_of_descriptors_still_hands_over_its_objects) {
  cluster nodes({"cpus = 1", "cpus = 1"});
  const troupe::runtime job(nodes.options());
  const auto made = work::settled(submit<work::numbers>({.node = "b", .retries = 0}, 100'000));
  const int holder = nodes.node("b").pid();
  rlim_t first_free = 0;
  while (std::filesystem::is_symlink(fmt::format("/proc/{}/fd/{}", holder, first_free)))
    ++first_free;
  const rlimit limit{first_free, first_free};
  BOOST_REQUIRE_EQUAL(::prlimit(holder, RLIMIT_NOFILE, &limit, nullptr), 0);
  BOOST_TEST(made.get().size() == 100'000U);
}

BOOST_FIXTURE_TEST_CASE(a_node_whose_log_cannot_be_written_is_not_lost, with_sick_node) {
  const folder files;
  const tally started{files / "started"};
  const tally gate{files / "gate"};
  const troupe::runtime job(options());
  const auto held = submit<work::hold>({.node = "b", .retries = 0}, started, gate);
  BOOST_REQUIRE(eventually([&] { return started.count() == 1; }));
  of_b.begin("disk");
  submit<[] { troupe::log(troupe::level::warn, "stalled"); }>({.node = "b"}).get(patience);
  BOOST_TEST(troupe::wait({held}, 1, 5s).ready.empty());
  gate.add();
  BOOST_TEST(held.get(patience) == 7);
  of_b.end("disk");
  BOOST_TEST(eventually([&] { return node("b").err().find("stalled") != std::string::npos; }));
}

BOOST_AUTO_TEST_CASE(a_shortage_that_has_passed_leaves_no_failure_and_no_hang) {
  for (const char* kind : {"threads", "descriptors"}) {
    const trouble own;
    const auto ended = run({"test_starved", own.flag_of(kind)}, own.environment());
    BOOST_TEST(ended.out == "hello\nright\n", kind << ": " << ended.out << ended.err);
    BOOST_TEST(contains(ended.err, "short"));
  }
}

BOOST_AUTO_TEST_CASE(a_program_that_can_start_no_thread_names_the_limit) {
  const trouble own;
  own.begin("threads");
  const auto ended = run({"test_starved"}, own.environment());
  BOOST_TEST(ended.status == 1);
  BOOST_TEST(contains(ended.err, "ulimit -u is"));
}

BOOST_AUTO_TEST_CASE(so_does_one_that_runs_out_of_threads_after_it_has_checked) {
  auto environment = trouble().environment();
  for (int most = 1, aborted = 0; aborted < 2; ++most) {
    environment["MOST_THREADS"] = std::to_string(most);
    const auto ended = run({"test_starved"}, environment);
    BOOST_REQUIRE_MESSAGE(contains(ended.err, "cannot start a thread: "), most << ended.err);
    BOOST_TEST(contains(ended.err, "ulimit -u is"));
    aborted += ended.status == 128 + SIGABRT ? 1 : 0;
  }
}

// A sanitizer maps terabytes.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
BOOST_AUTO_TEST_CASE(the_store_fits_within_the_limit_of_address_space) {
  const std::vector<std::string> words{"/bin/sh", "-c",
                                       "ulimit -v 1500000 && exec " PROGRAMS "/test_starved"};
  const auto fitted = run(words);
  BOOST_TEST(fitted.status == 0, fitted.err);
  BOOST_TEST(contains(run(words, {{"TROUPE_STORE", "2GiB"}}).err, "ulimit -v is 1500000"));
}
#endif

BOOST_AUTO_TEST_CASE(work_that_a_node_has_no_room_for_runs_on_another) {
  cluster nodes({"cpus = 2", "cpus = 2\nstore = \"256KiB\""});
  const troupe::runtime job(nodes.options());
  const auto input = troupe::put(work::numbers(100'000));
  const auto wait_for_b = [&] {
    BOOST_REQUIRE(
        eventually([&] { return submit<work::node>({.node = "b"}).get(patience) == "b"; }));
  };
  const auto producer = spawn<large_maker>({.node = "b"});
  BOOST_REQUIRE(producer.call<&large_maker::node>().get(patience) == "b");
  wait_for_b();
  const auto cap_b = [&](rlim_t bytes) {
    cap_files(nodes.node("b").pid(), bytes);
    for (const int worker : children_of(nodes.node("b").pid()))
      cap_files(worker, bytes);
  };
  const auto check = [&](auto start, auto is_right) {
    cap_b(100'000);
    BOOST_TEST(is_right(start().get(patience)));
    BOOST_TEST(contains(note_of(nodes, "b"), "avoided by job"));
    cap_b(RLIM_INFINITY);
    wait_for_b();
  };
  const auto has_size = [](std::size_t size) {
    return [size](const auto& all) { return all.size() == size; };
  };
  check([&] { return submit<work::sum>({.node = "b", .retries = 0}, input); },
        [](long total) { return total == work::sum_to(100'000); });
  check([&] { return submit<work::numbers>({.node = "b"}, 100'000); }, has_size(100'000));
  check([&] { return producer.call<&large_maker::produce>(); }, has_size(100'001));
}

BOOST_AUTO_TEST_CASE(an_object_that_fits_no_node_is_an_error) {
  cluster nodes({"cpus = 1\nstore = \"256KiB\"", "cpus = 1\nstore = \"256KiB\""});
  const troupe::runtime job(nodes.options());
  for (const char* name : {"a", "b"})
    cap_files(nodes.node(name).pid(), 64 << 20);
  BOOST_TEST(
      contains(error_in<troupe::object_lost>(submit<work::numbers>(10'000'000)), "cannot spill"));
}

BOOST_AUTO_TEST_CASE(a_write_that_the_head_has_no_room_for_holds_up_no_other) {
  cluster nodes({"cpus = 1"});
  const troupe::runtime job(nodes.options());
  const auto kept = spawn<shared::book>({.name = "kept", .detached = true});
  BOOST_TEST(kept.call<&shared::book::enter>(1).get(patience) == 1U);
  cap_files(nodes.node("a").pid(), 8 << 20);
  const auto keys = troupe::coordination::client({.cluster = nodes.config()}).keys();
  const std::string large(12 << 20, 'x');
  BOOST_TEST(contains(message_of<troupe::error>([&] {
                        for (int i = 0; i < 12; ++i)
                          keys.insert("large/" + std::to_string(i), large.substr(0, 1 << 20));
                      }),
                      "coordination.db: the disk is full"));
  BOOST_TEST(contains(message_of<troupe::error>(
                          [&] { spawn<shared::book>({.name = "large", .detached = true}, large); }),
                      "state.db: the disk is full"));
  keys.insert("small", "1");
  BOOST_TEST(keys.get("large/0").size() == 1U << 20);
  BOOST_TEST(kept.call<&shared::book::enter>(2).get(patience) == 2U);

  cap_files(nodes.node("a").pid(), std::filesystem::file_size(nodes.state("head/state.db")));
  BOOST_TEST(nodes.troupe({"stop", "kept"}).status == 0);
  cap_files(nodes.node("a").pid(), 8 << 20);
  BOOST_TEST(nodes.troupe({"kv", "delete", "large"}).status == 0);
  keys.insert("large/0", large.substr(0, 1 << 20));
}

BOOST_AUTO_TEST_CASE(an_actor_whose_state_has_filled_the_disk_can_be_stopped_and_the_rest_go_on) {
  cluster nodes({"cpus = 1"});
  const troupe::runtime job(nodes.options());
  const auto other = spawn<hoard>({.name = "other", .detached = true});
  const auto large = spawn<hoard>({.name = "large", .detached = true, .checkpoint_every = 1});
  for (const auto& each : {other, large})
    each.call<&hoard::grow>(0).get(patience);
  cap_files(nodes.node("a").pid(), 8 << 20);
  BOOST_TEST(contains(message_of<troupe::error>([&] {
                        for (int i = 0; i < 12; ++i)
                          large.call<&hoard::grow>(1 << 20).get(patience);
                      }),
                      "the disk is full"));
  BOOST_TEST(other.call<&hoard::grow>(1).get(patience) == 1U);
  BOOST_TEST(nodes.troupe({"stop", "large"}).status == 0);
  BOOST_TEST(other.call<&hoard::grow>(1 << 20).get(patience) == (1U << 20) + 1);
}

BOOST_AUTO_TEST_SUITE_END()

#include "work.hpp"

using namespace test;
using namespace work;
using troupe::ref;
using troupe::runtime;
using troupe::submit;

namespace {

constexpr long megabyte_of_longs = 131'072;

struct variable_set {
  const char* name;
  variable_set(const char* variable, const char* text) : name(variable) { ::setenv(name, text, 1); }
  ~variable_set() { ::unsetenv(name); }
};

std::vector<std::uint32_t> several_gigabytes() {
  // Its size in bytes does not fit in 32 bits.
  std::vector<std::uint32_t> all((std::size_t{1} << 30U) + 1000);
  for (std::size_t i = 0; i < all.size(); i += 1000)
    all[i] = static_cast<std::uint32_t>(i);
  return all;
}

struct hoarder {
  int refusals = 0;

  /// Gives the same result whether or not there is room.
  void try_put() {
    try {
      troupe::put(numbers(megabyte_of_longs));
    } catch (const troupe::object_lost&) {
      ++refusals;
    }
  }

  int refusals_after_a_crash(const tally& crashes) const {
    if (crashes.count() == 0) {
      crashes.add();
      std::abort();
    }
    return refusals;
  }
};

} // namespace

BOOST_AUTO_TEST_SUITE(store_test)

BOOST_AUTO_TEST_CASE(objects_that_do_not_fit_spill_to_disk_and_leave_no_file) {
  const folder spill;
  const variable_set directory("TROUPE_SPILL_DIR", spill.path().c_str());
  const runtime job({.cluster = "", .cpus = 2, .store = 8 << 20});
  std::vector<ref<std::vector<long>>> all;
  for (long i = 1; i <= 20; ++i)
    all.push_back(i % 2 == 0 ? submit<numbers>(i * megabyte_of_longs)
                             : troupe::put(numbers(i * megabyte_of_longs)));
  for (long i = 1; i <= 20; ++i) {
    BOOST_TEST(submit<sum>(all[i - 1]).get() == sum_to(i * megabyte_of_longs));
    BOOST_TEST(all[i - 1].view().back() == i * megabyte_of_longs);
  }
  BOOST_TEST(std::filesystem::is_empty(spill.path()));
}

BOOST_AUTO_TEST_CASE(shared_memory_that_gives_out_after_start_up_means_a_spill_and_no_signal) {
  const runtime job(alone(1));
  submit<pid>().get();
  // From now on, touching the store's memory would raise SIGBUS, as when /dev/shm is full.
  int stores = 0;
  for (const auto& each : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (read_symlink(each).string().starts_with("/memfd:troupe-store")) {
      resize_file(each, 0);
      ++stores;
    }
  }
  BOOST_REQUIRE_EQUAL(stores, 1);
  BOOST_TEST(submit<sum>(troupe::put(numbers(megabyte_of_longs))).get() ==
             sum_to(megabyte_of_longs));
  BOOST_TEST(sum(submit<numbers>(megabyte_of_longs).view()) == sum_to(megabyte_of_longs));
}

BOOST_AUTO_TEST_CASE(with_no_room_anywhere_the_error_says_so_and_the_job_carries_on) {
  const variable_set directory("TROUPE_SPILL_DIR", "/no/such/folder");
  const runtime job({.cluster = "", .cpus = 1, .store = 4 << 20});
  BOOST_TEST(
      contains(message_of<troupe::object_lost>([] { troupe::put(numbers(5 * megabyte_of_longs)); }),
               "does not fit in the store of 4 MiB, and cannot spill to /no/such/folder"));
  BOOST_TEST(contains(error_in<troupe::object_lost>(submit<numbers>(5 * megabyte_of_longs)),
                      "cannot spill"));
  BOOST_TEST(submit<numbers>(megabyte_of_longs).view().size() == megabyte_of_longs);
}

BOOST_AUTO_TEST_CASE(results_of_middling_size_need_no_store) {
  const variable_set directory("TROUPE_SPILL_DIR", "/no/such/folder");
  const runtime job({.cluster = "", .cpus = 2, .store = 1 << 20});
  std::vector<ref<std::vector<long>>> rows(200);
  for (auto& each : rows)
    each = submit<numbers>(5000);
  for (const auto& each : rows)
    BOOST_REQUIRE(each.get() == numbers(5000));
}

BOOST_AUTO_TEST_CASE(a_result_of_several_gigabytes_arrives_whole_from_another_node) {
  // Both copies spill, which keeps the test within the memory of a small machine.
  const cluster nodes({"cpus = 1\nstore = \"64MiB\""});
  const runtime job({.cluster = nodes.config(), .store = 64 << 20});
  const auto all = submit<several_gigabytes>().view();
  BOOST_REQUIRE_EQUAL(all.size(), (std::size_t{1} << 30U) + 1000);
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < all.size(); i += 500)
    wrong += all[i] != (i % 1000 == 0 ? i : 0) ? 1 : 0;
  BOOST_TEST(wrong == 0);
}

BOOST_AUTO_TEST_CASE(copies_on_every_node_go_with_the_last_ref) {
  const cluster nodes({"cpus = 1", "cpus = 1\nstore = 0"});
  const runtime job(nodes.options());
  auto outer = troupe::put(std::vector{submit<numbers>({.node = "a"}, megabyte_of_longs)});
  BOOST_TEST(submit<sum>({.node = "b"}, outer.get().front()).get() == sum_to(megabyte_of_longs));
  BOOST_TEST(nodes.status("a")["store"]["bytes"] > 0);
  BOOST_TEST(nodes.status("b")["store"]["spilled_bytes"] > 0);
  outer = {};
  BOOST_TEST(eventually([&] {
    return nodes.status("a")["store"]["bytes"] == 0 &&
           nodes.status("b")["store"]["spilled_bytes"] == 0;
  }));
}

BOOST_AUTO_TEST_CASE(one_runtime_may_follow_another_whose_refs_stay_safe) {
  const folder files;
  ref<long> ready;
  ref<long> unfinished;
  troupe::view<long> pinned;
  {
    const runtime first(alone(2));
    ready = submit<square>(3);
    ready.get();
    pinned = submit<numbers>(megabyte_of_longs).view();
    unfinished = submit<hold>(tally{files / "started"}, tally{files / "gate"});
  }
  BOOST_TEST(children_of(::getpid()).empty());
  BOOST_TEST(contains(message_of<troupe::error>([] { submit<pid>(); }), "no troupe::runtime"));
  const runtime second(alone(2));
  BOOST_TEST(ready.get() == 9);
  BOOST_TEST(sum(pinned) == sum_to(megabyte_of_longs));
  BOOST_CHECK_THROW(unfinished.get(), troupe::cancelled);
  BOOST_TEST(
      contains(message_of<troupe::error>([&] { submit<square>(ready); }), "earlier runtime"));
  BOOST_TEST(submit<square>(4).get() == 16);
}

BOOST_AUTO_TEST_CASE(a_replay_is_refused_the_room_that_its_call_was_and_says_if_it_lacks_any) {
  const folder files;
  const variable_set directory("TROUPE_SPILL_DIR", (files / "missing").c_str());
  const runtime job({.cluster = "", .cpus = 2, .store = 3 << 19});
  const auto fill_store = [] {
    ref<std::vector<long>> filler;
    BOOST_REQUIRE(eventually([&] {
      try {
        filler = troupe::put(numbers(megabyte_of_longs));
      } catch (const troupe::object_lost&) {
      }
      return static_cast<bool>(filler);
    }));
    return filler;
  };
  auto filler = fill_store();
  const auto refused = troupe::spawn<hoarder>({.isolated = true, .checkpoint_every = 100});
  refused.call<&hoarder::try_put>().get();
  filler = {};
  BOOST_TEST(refused.call<&hoarder::refusals_after_a_crash>(tally{files / "1"}).get() == 1);

  const auto served = troupe::spawn<hoarder>({.isolated = true, .checkpoint_every = 100});
  served.call<&hoarder::try_put>().get();
  filler = fill_store();
  BOOST_TEST(contains(error_in<troupe::actor_died>(
                          served.call<&hoarder::refusals_after_a_crash>(tally{files / "2"})),
                      "does not fit in the store"));
}

BOOST_AUTO_TEST_SUITE_END()

#include <atomic>
#include <bitset>
#include <cmath>
#include <complex>
#include <deque>
#include <filesystem>
#include <forward_list>
#include <functional>
#include <list>
#include <mutex>
#include <queue>
#include <set>
#include <unordered_map>

#include <cereal/types/base_class.hpp>

#include <troupe/troupe.hpp>

#include "support/checks.hpp"
#include "support/round_trip.hpp"

using test::round_trip;
using troupe::detail::sendable;

namespace {

template <class T> bool survives(const T& value) { return round_trip(value) == value; }

enum class colour : std::uint8_t { red, green };

struct tree {
  std::string label;
  std::optional<colour> shade;
  std::vector<tree> children;
  bool operator==(const tree&) const = default;
};

struct linked {
  int value = 0;
  std::unique_ptr<linked> next;
};

class account {
public:
  account() = default;
  explicit account(tree history) : history_(std::move(history)) { digits_[1] = 7; }
  bool operator==(const account&) const = default;

private:
  friend cereal::access;
  template <class Archive> void serialize(Archive& archive) {
    archive(CEREAL_NVP(history_), digits_);
  }
  tree history_;
  int digits_[2] = {};
};

struct savings : account {
  using account::account;
  double rate = 0;
  template <class Archive> void serialize(Archive& archive) {
    archive& cereal::base_class<account>(this) & rate;
  }
};

/// Saves a temporary, which must not be borrowed.
class run_of_ones {
public:
  std::size_t length = 0;
  template <class Archive> void save(Archive& archive, std::uint32_t) const {
    archive(std::vector<char>(length, 1));
  }
  template <class Archive> void load(Archive& archive, std::uint32_t) {
    std::vector<char> ones;
    archive(ones);
    length = static_cast<std::size_t>(std::count(ones.begin(), ones.end(), 1));
  }
};

struct with_mutex {
  std::mutex lock;
};
struct with_atomic {
  std::atomic<int> count;
};
struct with_array {
  int buckets[4096];
};
struct with_short_array {
  char code[2];
  int number;
};
struct with_reference {
  int& target;
};
struct with_const {
  const int fixed = 1;
};
struct with_function {
  std::function<void()> action;
};
struct with_base : tree {
  int more;
};
struct with_view {
  std::string_view text;
};

// An actor may be any of these, so asking must give an answer and not a compile error.
static_assert(!sendable<with_mutex> && !sendable<with_atomic> && !sendable<with_array> &&
              !sendable<with_short_array> && !sendable<with_reference> && !sendable<with_const> &&
              !sendable<with_function> && !sendable<with_base> && !sendable<with_view> &&
              !sendable<std::vector<int*>>);

} // namespace

BOOST_AUTO_TEST_SUITE(serialize_test)

BOOST_AUTO_TEST_CASE(standard_types_need_no_code) {
  BOOST_TEST(survives(std::vector{true, false, true}));
  BOOST_TEST(survives(std::map<std::string, std::list<int>>{{"a", {1, 2}}, {"", {}}}));
  BOOST_TEST(survives(std::unordered_map<int, std::multiset<char>>{{1, {'x', 'x'}}}));
  BOOST_TEST(
      survives(std::tuple{std::deque{1.5}, std::forward_list{1, 2, 3}, std::array{'a', 'b'}}));
  BOOST_TEST(
      survives(std::vector<std::variant<std::monostate, int, std::wstring>>{{}, 1, L"wide"}));
  BOOST_TEST(survives(
      std::tuple{std::complex{1.0, 2.0}, std::bitset<70>(5), 3ms, std::filesystem::path("/a/b")}));
  BOOST_TEST(survives(std::queue(std::deque{1, 2})));
}

BOOST_AUTO_TEST_CASE(floating_point_keeps_every_bit) {
  BOOST_TEST(survives(std::vector{HUGE_VAL, -HUGE_VAL, 1e-310}));
  BOOST_TEST(std::isnan(round_trip(std::nan(""))));
}

BOOST_AUTO_TEST_CASE(aggregates_may_be_recursive) {
  BOOST_TEST(survives(tree{"root", colour::green, {{"leaf", {}, {}}}}));
  BOOST_TEST(round_trip(linked{1, std::make_unique<linked>(linked{2, nullptr})}).next->value == 2);
}

BOOST_AUTO_TEST_CASE(large_runs_keep_their_places_and_alignment_among_small_fields) {
  BOOST_TEST(survives(
      std::tuple{'a', std::string(5001, 's'), 'b', std::vector<long double>(1000, 2.5), 'c'}));
}

BOOST_AUTO_TEST_CASE(cereal_types_mix_with_the_others) {
  savings original(tree{"opened", {}, {}});
  original.rate = 0.5;
  const auto copy = round_trip(std::vector{original}).at(0);
  BOOST_TEST((copy == original));
  BOOST_TEST(copy.rate == 0.5);
  BOOST_TEST(round_trip(std::pair{run_of_ones{10'000}, run_of_ones{3}}).first.length == 10'000U);
}

BOOST_AUTO_TEST_CASE(reading_past_the_end_is_an_error) {
  troupe::detail::reader in("\xff\xff\xff\xff\xff\xff\xff\xff");
  BOOST_CHECK_THROW(troupe::detail::read<std::vector<long>>(in), troupe::error);
}

BOOST_AUTO_TEST_CASE(bytes_of_another_type_give_an_error_and_never_a_huge_allocation) {
  const auto refusal = []<class T>(const T&) {
    const std::string bytes(32, '\x7f');
    troupe::detail::reader in(bytes);
    return test::message_of<troupe::error>([&] { troupe::detail::read<T>(in); });
  };
  for (const auto& message :
       {refusal(true), refusal(std::variant<int, char>()), refusal(std::vector<std::monostate>()),
        refusal(std::unordered_map<int, int>())})
    BOOST_TEST(test::contains(message, "save and load must match"));
}

BOOST_AUTO_TEST_CASE(containers_that_need_padding_are_followed_by_the_right_bytes) {
  std::unordered_map<int, int> sparse{{1, 2}};
  sparse.reserve(100'000);
  BOOST_TEST(survives(std::tuple{std::vector<std::monostate>(100), sparse, 42}));
}

BOOST_AUTO_TEST_SUITE_END()

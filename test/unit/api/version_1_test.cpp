#include <charconv>

#include "support/checks.hpp"
#include "support/round_trip.hpp"
#include "unit/api/version_1_state.hpp"
#include "worker/checkpoint.hpp"

BOOST_AUTO_TEST_SUITE(version_1_test)

namespace {

enum class side : std::int16_t { buy = 1, sell };
template <class Archive> bool save_minimal(const Archive&, const side& own) {
  return own == side::buy;
}
template <class Archive> void load_minimal(const Archive&, side& own, const bool& buys) {
  own = buys ? side::buy : side::sell;
}

struct inbox : std::queue<int> {
  template <class Archive> void serialize(Archive& archive, std::uint32_t) { archive(c); }
};

} // namespace

BOOST_AUTO_TEST_CASE(functions_that_version_1_passed_over_are_passed_over_in_its_bytes) {
  const auto numbers = test::bytes_of(std::pair('x', std::vector<std::int16_t>{1, 2}));
  BOOST_TEST((test::from_bytes<std::pair<char, std::vector<side>>>(numbers, true).second ==
              std::vector{side::buy, side::sell}));
  BOOST_TEST(test::from_bytes<inbox>(test::bytes_of(std::deque{3}), true).front() == 3);
  BOOST_TEST(troupe::detail::layout_of<inbox>() == troupe::detail::layout_of<std::queue<int>>());
}

BOOST_AUTO_TEST_CASE(a_checkpoint_of_version_1_loads) {
  constexpr std::string_view state_as_stored =
      "02000000000000000101000000000000000002000000000000000200000003000000020000000000000000000500"
      "0000040000000d0000000000000001000000000000000600000007000000000000000000008802403079c8550000"
      "75020000000000000009000000000000000a0000000000000002000000000000000b000c00020000000000000000"
      "00000000000000000000000d000000010f00000001000000000000000000000000002c4001000000000000001100"
      "000000000040010000800000000010000000010000004001000000";
  std::string bytes("troupeck\1\0\0\0\0\0\0\0", 16);
  for (const char* pair = state_as_stored.begin(); pair != state_as_stored.end(); pair += 2)
    std::from_chars(pair, pair + 2, reinterpret_cast<unsigned char&>((bytes += ' ').back()), 16);
  bytes += test::bytes_of(troupe::worker::digest_of(bytes));

  using version_1::state;
  const std::unique_ptr<state> loaded(static_cast<state*>(
      troupe::worker::read_checkpoint(troupe::detail::constructor<state>::id, bytes)));
  BOOST_TEST((*loaded->pointers.at(0) == 1 && !loaded->pointers.at(1)));
  BOOST_TEST((*loaded->sorted.begin() == 2 && loaded->queue.top() == 5));
  BOOST_TEST((loaded->hashed.at(6) == 7 && loaded->sum == 8.5));
  BOOST_TEST((loaded->counted.at(1) == 10 && loaded->saved.at(1) == 12));
  BOOST_TEST(loaded->herd.at(1).legs == 13);
  const auto& park = loaded->park;
  BOOST_TEST((park.at(0) == 14 && *park.keeper == 15 && park.cages.at(17)->legs == 16));
  BOOST_TEST(park.favourite.value().lock() == park.cages.at(17));
  BOOST_TEST(troupe::detail::layout_of<state>() == 14017397181869517056U);
}

BOOST_AUTO_TEST_SUITE_END()

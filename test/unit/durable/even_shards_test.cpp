#include "durable/placement.hpp"

#include <random>

#include "support/checks.hpp"

using namespace troupe;
using durable::seat;

namespace {

/// Gives how many shards have changed hands.
std::size_t carry_out_moves(std::vector<seat>& seats, const std::vector<link_id>& takers) {
  std::size_t moved = 0;
  for (int round = 0; round < 2; ++round) {
    const auto [to_revoke, to_grant] = durable::even_out(seats, takers);
    for (const auto& [owner, shards] : to_grant)
      for (const auto each : shards) {
        BOOST_TEST((seats[each].now == seat::state::vacant));
        seats[each] = {seat::state::serving, owner};
      }
    for (const auto& [owner, shards] : to_revoke)
      for (const auto each : shards) {
        seats[each] = {};
        ++moved;
      }
  }
  return moved;
}

} // namespace

BOOST_AUTO_TEST_SUITE(even_shards_test)

BOOST_AUTO_TEST_CASE(shards_stay_even_and_only_a_newcomers_or_a_leavers_share_moves) {
  std::mt19937 dice(1);
  std::vector<seat> seats(256);
  std::vector<link_id> takers;
  for (std::uint32_t step = 1; step <= 200; ++step) {
    const auto fewest = std::max<std::size_t>(takers.size(), 1);
    if (takers.size() < 2 || dice() % 3 > 0)
      takers.push_back(link_id{step});
    else
      takers.erase(takers.begin() + static_cast<int>(dice() % takers.size()));
    BOOST_TEST(carry_out_moves(seats, takers) <= seats.size() / fewest + 1);
    for (const auto each : takers) {
      const auto share = static_cast<std::size_t>(std::ranges::count(seats, each, &seat::owner));
      BOOST_TEST(share - seats.size() / takers.size() <= 1U);
    }
    BOOST_TEST(std::ranges::count(seats, seat::state::vacant, &seat::now) == 0);
  }
}

BOOST_AUTO_TEST_SUITE_END()

#include "head/membership.hpp"

#include "support/checks.hpp"

using namespace troupe;

BOOST_AUTO_TEST_SUITE(membership_test)

BOOST_AUTO_TEST_CASE(a_node_that_rejoins_survives_the_loss_of_its_old_link) {
  head::membership state;
  constexpr link_id driver{9};
  std::vector<std::size_t> counts;
  const auto flush = [&] {
    state.flush([&](link_id link, const protocol::members& news) {
      if (link == driver)
        counts.push_back(news.nodes.size());
    });
  };
  state.on(driver, protocol::subscribe{});
  flush();
  for (const link_id link : {link_id{1}, link_id{2}}) {
    state.on(link, protocol::join{{.name = "b"}});
    flush();
  }
  for (const link_id link : {link_id{1}, link_id{2}}) {
    state.link_lost(link);
    flush();
  }
  BOOST_TEST(counts == (std::vector<std::size_t>{0, 1, 1, 0}));
}

BOOST_AUTO_TEST_SUITE_END()

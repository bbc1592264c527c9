#include "head/membership.hpp"

#include "support/checks.hpp"

using namespace troupe;

BOOST_AUTO_TEST_SUITE(membership_test)

BOOST_AUTO_TEST_CASE(a_driver_hears_of_each_join_and_each_loss) {
  head::membership state;
  constexpr link_id driver{9};
  std::vector<std::size_t> counts;
  const auto flush = [&] {
    state.flush([&](link_id link, const protocol::members& news) {
      if (link == driver)
        counts.push_back(news.nodes.size());
    });
  };
  state.subscribe(driver);
  flush();
  for (const link_id link : {link_id{1}, link_id{2}}) {
    state.join(link, {.name = "b"});
    flush();
    state.link_lost(link);
    flush();
  }
  BOOST_TEST(counts == (std::vector<std::size_t>{0, 1, 0, 1, 0}));
}

BOOST_AUTO_TEST_CASE(a_node_is_told_once_however_many_others_come_and_go) {
  head::membership state;
  std::vector<link_id> told;
  const auto flush = [&] { state.flush([&](link_id link, const auto&) { told.push_back(link); }); };
  state.join(link_id{1}, {.name = "a"});
  state.join(link_id{2}, {.name = "b"});
  state.join(link_id{3}, {.name = "c"});
  state.link_lost(link_id{2});
  flush();
  state.join(link_id{4}, {.name = "d"});
  flush();
  BOOST_TEST((told == std::vector{link_id{1}, link_id{3}, link_id{4}}));
}

BOOST_AUTO_TEST_CASE(a_live_nodes_name_is_refused_at_another_address) {
  head::membership state;
  BOOST_TEST(!state.join(link_id{1}, {"b", "one:1"}));
  BOOST_TEST(test::contains(state.join(link_id{2}, {"b", "two:1"}).value(), "at one:1 already"));
  state.link_lost(link_id{1});
  BOOST_TEST(!state.join(link_id{2}, {"b", "two:1"}));
}

BOOST_AUTO_TEST_SUITE_END()

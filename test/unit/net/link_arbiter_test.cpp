#include "net/link_arbiter.hpp"

#include "unit/transcript.hpp"

using namespace troupe;
using namespace troupe::net;
using namespace troupe::protocol;
using namespace test;

BOOST_AUTO_TEST_SUITE(link_arbiter_test)

BOOST_AUTO_TEST_CASE(a_peers_later_dial_wins_whichever_comes_in_first) {
  link_arbiter links;
  BOOST_TEST(!links.admit(link_id{1}, {id(1), 10}));
  BOOST_TEST(!links.admit(link_id{2}, {id(2), 5}));
  BOOST_TEST((links.admit(link_id{3}, {id(1), 30}) == link_id{1}));
  BOOST_TEST((links.admit(link_id{4}, {id(1), 20}) == link_id{4}));
  for (const auto loser : {link_id{1}, link_id{4}})
    links.forget(loser);
  BOOST_TEST((links.link_of({id(1), 30}) == link_id{3}));
  BOOST_TEST(!links.link_of({id(1), 20}));
}

BOOST_AUTO_TEST_CASE(a_peer_whose_clock_has_gone_back_gets_in_once_its_old_link_is_lost) {
  link_arbiter links;
  links.admit(link_id{1}, {id(1), 30});
  links.forget(link_id{1});
  BOOST_TEST(!links.admit(link_id{2}, {id(1), 10}));
}

BOOST_AUTO_TEST_SUITE_END()

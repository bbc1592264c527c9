#include "net/failure_detector.hpp"

#include "support/checks.hpp"

using namespace troupe;
using namespace std::chrono_literals;

namespace {

/// A mark for each beat at which it sends, when heartbeats arrive after the beats marked.
std::string sent_by(net::failure_detector life, std::string_view arrivals) {
  std::string sent;
  for (const char arrives : arrivals) {
    sent += life.sends_at(sent.size()) ? '|' : '.';
    if (arrives == '|' && life.answers())
      sent.back() = 'a';
  }
  return sent;
}

} // namespace

BOOST_AUTO_TEST_SUITE(failure_detector_test)

BOOST_AUTO_TEST_CASE(a_leading_end_sends_each_second_unless_the_silence_is_short) {
  BOOST_TEST(sent_by(net::failure_detector(3s), "||||||") == "||||||");
  BOOST_TEST(sent_by(net::failure_detector(3s, net::rhythm::leading), "||||||") == "|.|.|.");
  BOOST_TEST(sent_by(net::failure_detector(2s, net::rhythm::leading), "||||||") == "||||||");
}

BOOST_AUTO_TEST_CASE(an_answering_end_sends_by_itself_only_while_the_other_is_late) {
  BOOST_TEST(sent_by(net::failure_detector(3s, net::rhythm::answering), "|.|.|.....|.|") ==
             "a.a.a..|||a.a");
  BOOST_TEST(sent_by(net::failure_detector(2s, net::rhythm::answering), "|||...||") == "aaa.||aa");
}

BOOST_AUTO_TEST_CASE(an_answering_end_allows_for_the_beat_that_the_other_leaves_out) {
  const auto silence_allowed = [](net::rhythm part) {
    net::failure_detector life(3s, part);
    auto silence = net::failure_detector::period;
    while (life.beat(false))
      silence += net::failure_detector::period;
    return silence.count();
  };
  BOOST_TEST(silence_allowed(net::rhythm::steady) == 3000);
  BOOST_TEST(silence_allowed(net::rhythm::leading) == 3000);
  BOOST_TEST(silence_allowed(net::rhythm::answering) == 3500);
}

BOOST_AUTO_TEST_SUITE_END()

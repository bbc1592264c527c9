#include "worker/checkpoint.hpp"

#include <troupe/troupe.hpp>

#include "support/checks.hpp"
#include "worker/pieces.hpp"

using namespace troupe;
using namespace test;

namespace {

struct savings {
  long total = 0;
  std::string owner{};
};

constexpr instant start{1h};

} // namespace

BOOST_AUTO_TEST_SUITE(checkpoint_test)

BOOST_AUTO_TEST_CASE(a_checkpoint_loads_whole_or_not_at_all) {
  const auto type = detail::constructor<savings>::id;
  const savings state{5, "me"};
  detail::writer out;
  worker::write_checkpoint(type, &state, out);
  auto bytes = worker::take_bytes(out);
  BOOST_TEST(bytes.substr(0, 12) == std::string("troupeck\2\0\0\0", 12));
  const std::unique_ptr<savings> loaded(
      static_cast<savings*>(worker::read_checkpoint(type, bytes)));
  BOOST_TEST((loaded->total == 5 && loaded->owner == "me"));
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    auto flipped = bytes;
    flipped[i] ^= 2;
    BOOST_CHECK_THROW(worker::read_checkpoint(type, flipped), error);
    BOOST_CHECK_THROW(worker::read_checkpoint(type, bytes.substr(0, i)), error);
  }
  bytes[8] = 3;
  BOOST_TEST(
      contains(message_of<error>([&] { worker::read_checkpoint(type, bytes); }), "version 3"));
}

BOOST_AUTO_TEST_CASE(
    a_large_state_is_saved_once_its_log_has_outgrown_it_or_would_be_slow_to_replay) {
  worker::checkpoint_policy policy;
  policy.measured(1'000'000);
  policy.called(1'900'000, 900ms);
  BOOST_TEST(!policy.due(true, start));
  policy.called(100'000, 0ms);
  BOOST_TEST(policy.due(true, start));
  policy.tried(true, start, start + 1s);
  policy.called(0, 1s);
  BOOST_TEST(!policy.due(true, start + 9s)); // Saving takes a tenth of the time at most.
  BOOST_TEST(policy.due(false, start + 10s));
}

BOOST_AUTO_TEST_CASE(an_interval_counts_calls_and_not_the_constructor) {
  worker::checkpoint_policy policy(2);
  policy.constructed(1'000'000, 1h);
  policy.called(0, 1h);
  BOOST_TEST(!policy.due(true, start));
  policy.called(0, 0s);
  BOOST_TEST(policy.due(false, start));
}

BOOST_AUTO_TEST_SUITE_END()

#include "unit/transcript.hpp"

using namespace troupe;
using namespace troupe::protocol;
using namespace test;

namespace {

std::string sample_batch() {
  auto full = spec_with(
      1, {.name = std::string(300, 'n'), .needs = {-2, 3, {{"ssd", 4}}}, .timeout_ns = UINT64_MAX});
  full.arguments = std::string("a\0b", 3);
  outbox<from_tracker> out;
  out.add(assign{full, {carried({5}), nullptr}, 2, true});
  std::string bytes;
  out.drain([&](const auto& piece) { bytes += piece.records; });
  return bytes;
}

} // namespace

BOOST_AUTO_TEST_SUITE(batch_test)

BOOST_AUTO_TEST_CASE(a_record_comes_back_field_for_field) {
  std::vector<assign> read;
  from_tracker::read(sample_batch(), [&]<class Record>(const Record& record) {
    if constexpr (std::is_same_v<Record, assign>)
      read.push_back(record);
  });
  BOOST_REQUIRE_EQUAL(read.size(), 1);
  const auto& settings = *read[0].spec.settings;
  BOOST_TEST((settings.needs == resources{-2, 3, {{"ssd", 4}}}));
  BOOST_TEST(settings.timeout_ns == UINT64_MAX);
  BOOST_TEST(settings.name.size() == 300U);
  BOOST_TEST(read[0].spec.arguments == std::string("a\0b", 3));
  BOOST_TEST(read[0].inputs.at(0)->contains.at(0) == id(5));
  BOOST_TEST(!read[0].inputs.at(1));
  BOOST_TEST(read[0].alone);
}

BOOST_AUTO_TEST_CASE(a_plain_task_takes_a_few_dozen_bytes) {
  outbox<from_client> out;
  out.add(submit{{.id = id(1), .parent = id(2), .arguments = "12345678"}, route::any});
  BOOST_TEST(out.size() < 60U);
}

BOOST_AUTO_TEST_CASE(many_records_leave_in_order_in_modest_pieces) {
  outbox<from_client> out;
  outbox<from_client> copy;
  for (int i = 0; i < 100'000; ++i)
    for (auto* each : {&out, &copy})
      each->add(hold{id(i)});
  copy.drain([](const auto& piece) { BOOST_TEST(piece.records.size() < limits::mib); });
  transcript sent;
  sent(link_id::self, out);
  const auto numbers = sent.numbers<hold>(link_id::self);
  BOOST_TEST(numbers.size() == 100'000U);
  BOOST_TEST(std::is_sorted(numbers.begin(), numbers.end()));
  BOOST_TEST(out.empty());
}

BOOST_AUTO_TEST_CASE(a_truncated_batch_is_malformed) {
  const auto whole = sample_batch();
  for (std::size_t size = 1; size < whole.size(); ++size)
    BOOST_CHECK_THROW(from_tracker::read(whole.substr(0, size), [](const auto&) {}),
                      codec::malformed);
}

BOOST_AUTO_TEST_SUITE_END()

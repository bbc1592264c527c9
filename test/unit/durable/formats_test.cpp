// The bytes of each stored format. Once one is released, its case here never changes.
#include "durable/formats.hpp"

#include <set>

#include <fmt/format.h>

#include <troupe/troupe.hpp>

#include "core/codec.hpp"
#include "durable/migration.hpp"
#include "support/checks.hpp"
#include "support/digits.hpp"
#include "support/fake_disk.hpp"

using namespace troupe;
using namespace protocol;

struct stored_sample {
  std::map<std::string, std::vector<double>> series;
  std::optional<std::variant<int, actor<stored_sample>>> peer;
  long add(const std::string&, std::array<float, 3>) { return 0; }
};

namespace {

using test::digits;

std::string bytes_of(std::string_view hex) {
  std::string bytes;
  for (; !hex.empty(); hex.remove_prefix(2))
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(0, 2)), nullptr, 16));
  return bytes;
}

} // namespace

BOOST_AUTO_TEST_SUITE(formats_test)

BOOST_AUTO_TEST_CASE(the_entries_of_version_1_migrate_once) {
  using namespace durable;
  test::fake_table stored;
  const std::string actor = "00000000000000010000000000000002";
  stored.disk = {
      {bytes_of("61" + actor + "0000000000000000"),
       bytes_of("046e616d650102010373736403046e6f646504010501000201010601000000"
                "047479706502026964ac020573686f776e0402036f6e65000770726f6772616d0468617368")},
      {bytes_of("63" + actor + "0000000000000003"),
       bytes_of("010100000000000000020000000000000002026964ac020573686f776e0402036f6e650007")},
      {bytes_of("6f" + actor + "0000000000000001"), bytes_of("0001020161")},
      {bytes_of("72" + actor + "0000000000000000"),
       bytes_of(
           "01010000000000000002000000000000000103000000000000000400000000000000050601021f0804746"
           "578740600046e616d65046e6f646504747970650905737461636b01000000")}};
  migrate(stored);
  const auto migrated = stored.disk;
  BOOST_REQUIRE(migrated.size() == 2U);
  const auto group = codec::decode<stored_group>(migrated.at(key_of(row_kind::group, group_id{1})));
  BOOST_TEST((group.origin.settings.name == "name" && group.origin.type == "type" &&
              group.program.executable == "hash" && !group.origin.is_entity));
  const auto call = codec::decode<stored_call>(
      migrated.at(key_of(row_kind::part, group_id{1}, 0, "") + key_of(owner_part::call, 3)));
  BOOST_TEST(call.digest == 7U);
  BOOST_TEST(codec::decode<portable_call>(call.call).arguments.at(0) == "one");
  migrate(stored);
  BOOST_TEST((stored.disk == migrated));
}

BOOST_AUTO_TEST_CASE(version_2_has_these_rows) {
  using namespace durable;
  BOOST_TEST(state_table.format_version == 2);
  const portable_call call{task_kind::call, {"id", 300, "shown", function_id{4}}, {"one", ""}};
  const task_settings settings{"name", {1, 2, {{"ssd", 3}}},
                               "node", 4,
                               true,   5,
                               true,   {{}, restart::temporary, recover::fresh, true, 6, true}};
  const failure cause{failure_kind::refused, "text"};
  const ticket asked{{1, 2}, {3, 4}, "backing", 5};
  const stored_task task{1,
                         {1, 2},
                         std::make_shared<task_settings>(settings),
                         {{3, 4}},
                         {{5, 6}},
                         "arguments",
                         true,
                         std::make_shared<task_terms>(),
                         7,
                         8,
                         true};
  const auto has = [](const auto& record, std::string_view hex) {
    BOOST_TEST(digits(codec::encode(record)) == hex);
  };
  BOOST_TEST(digits(key_of(row_kind::part, group_id{1}, 2, "key") + key_of(owner_part::call, 3)) ==
             "5000000000000000010200036b6579630000000000000003");
  BOOST_TEST(digits(address{group_of_type("type"), "type", "key"}.bytes()) ==
             "4703abfdcb310e8674797065006b6579");
  BOOST_TEST(to_string(address{group_of_type("type"), "type", "key"}.id()) ==
             "0163145d3d3a67d16465746163686565");
  BOOST_TEST(std::to_string(shard_of("key", shards_of_a_type)) == "227");
  has(stored_group{{"type", call, settings, true}, {"program", "hash"}, cause, true},
      "047479706502026964ac020573686f776e0402036f6e6500046e616d650102010373736403046e6f646504010501"
      "000201010601000000010770726f6772616d0468617368010804746578740000000000000000000001");
  has(stored_state{"checkpoint", {{1, 2}}},
      "0a636865636b706f696e74010101000000000000000200000000000000");
  has(stored_call{asked, task_kind::call, "call", true, true, 6},
      "01010000000000000002000000000000000103000000000000000400000000000000076261636b696e6705020463"
      "616c6c010106");
  has(stored_channel{1, 2, true, 3}, "01020103");
  has(stored_schedule{1, 2, cause}, "01020108047465787400000000000000000000");
  has(stored_reply{asked, {5, 6}}, "010100000000000000020000000000000001030000000000000004000000000"
                                   "00000076261636b696e67050105000000000000000600000000000000");
  has(stored_receipt{asked, carried_value("result")},
      "01010000000000000002000000000000000103000000000000000400000000000000076261636b696e6705010006"
      "726573756c74000000");
  has(started_call{{1, 2}, {3, 4}, 5, 6},
      "010100000000000000020000000000000001030000000000000004000000000000000506");
  has(observed{{}, 1, 2, "a"}, "0001020161");
  has(stored_step{{1, 2}, {3, 4}, 5, 6, task_kind::call, call.code, "mark", nullptr, true, task},
      "01010000000000000002000000000000000103000000000000000400000000000000050602026964ac020573686f"
      "776e04046d61726b00010101010100000000000000020000000000000001046e616d650102010373736403046e6f"
      "64650401050100020101060100000001010300000000000000040000000000000001010500000000000000060000"
      "000000000009617267756d656e7473010100000000000007080100");
}

BOOST_AUTO_TEST_CASE(types_of_one_size_but_another_meaning_differ_in_layout) {
  using detail::layout_of;
  const std::set all{layout_of<long>(),
                     layout_of<unsigned long>(),
                     layout_of<double>(),
                     layout_of<std::chrono::seconds>(),
                     layout_of<std::chrono::milliseconds>(),
                     layout_of<duration>(),
                     layout_of<std::array<int, 2>>(),
                     layout_of<std::pair<int, int>>()};
  BOOST_TEST(all.size() == 8U);
}

BOOST_AUTO_TEST_CASE(version_1_names_code_and_types_so) {
  const auto method = portable_name_of(
      detail::remote<stored_sample, &stored_sample::add, long, detail::by_value<std::string>,
                     detail::by_value<std::array<float, 3>>>::id);
  const auto constructor = portable_name_of(detail::constructor<stored_sample>::id);
  BOOST_TEST(method.identity ==
             "N6troupe6detail6methodI13stored_sampleXadL_ZNS2_3addERKNSt7__cxx1112basic_"
             "stringIcSt11char_traitsIcESaIcEEESt5arrayIfLm3EEEEEE");
  BOOST_TEST(method.layout == 9833621265973449152U);
  BOOST_TEST(constructor.identity == "FP13stored_samplevE");
  BOOST_TEST(constructor.layout == 7407112086367787152U);
}

BOOST_AUTO_TEST_SUITE_END()

// The bytes of each stored format. Once one is released, its case here never changes.
#include "head/formats.hpp"

#include <csignal>
#include <set>

#include <fmt/format.h>
#include <sys/resource.h>

#include <troupe/troupe.hpp>

#include "core/codec.hpp"
#include "head/sqlite_storage.hpp"
#include "support/checks.hpp"
#include "support/digits.hpp"
#include "support/folder.hpp"

using namespace troupe;
using namespace protocol;

struct stored_sample {
  std::map<std::string, std::vector<double>> series;
  std::optional<std::variant<int, actor<stored_sample>>> peer;
  long add(const std::string&, std::array<float, 3>) { return 0; }
};

namespace {

using test::digits;

auto open_state(const std::string& file) {
  return head::open_sqlite(file, {head::format_version, "detached actors"});
}

} // namespace

BOOST_AUTO_TEST_SUITE(formats_test)

BOOST_AUTO_TEST_CASE(version_1_has_these_entries) {
  BOOST_TEST(head::format_version == 1);
  const portable_call call{task_kind::call, {"id", 300, "shown", function_id{4}}, {"one", ""}};
  const task_settings settings{"name", {1, 2, {{"ssd", 3}}},
                               "node", 4,
                               true,   5,
                               true,   {{}, restart::temporary, recover::fresh, true, 6, true}};
  const auto result = failed_value({failure_kind::refused, "text", task_kind::detach, no_function,
                                    "name", "node", "type", 9, "stack", true});
  BOOST_TEST(digits(to_bytes(head::entry_key{head::entry_kind::call, {1, 2}, 3})) ==
             "63000000000000000100000000000000020000000000000003");
  BOOST_TEST(digits(codec::encode(head::stored_actor{settings, "type", call, "program", "hash"})) ==
             "046e616d650102010373736403046e6f646504010501000201010601000000"
             "047479706502026964ac020573686f776e0402036f6e65000770726f6772616d0468617368");
  BOOST_TEST(digits(codec::encode(observed{{}, 1, 2, "a"})) == "0001020161");
  BOOST_TEST(digits(codec::encode(head::stored_call{{1, 2}, call, 7})) ==
             "010100000000000000020000000000000002026964ac020573686f776e0402036f6e650007");
  BOOST_TEST(digits(codec::encode(head::receipt{{1, 2}, {3, 4}, 5, 6, result})) ==
             "01010000000000000002000000000000000103000000000000000400000000000000050601021f0804746"
             "578740600046e616d65046e6f646504747970650905737461636b01000000");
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

BOOST_AUTO_TEST_CASE(a_file_of_a_later_format_is_refused_and_left_alone) {
  const test::folder files;
  const auto file = files / "state.db";
  open_state(file)->commit({{"key", "value"}});
  auto bytes = test::read_file(file);
  // The last byte of SQLite's user_version.
  ++bytes.at(63);
  std::ofstream(file) << bytes;
  BOOST_TEST(test::contains(test::message_of<error>([&] { open_state(file); }), "has format 2"));
  BOOST_TEST((test::read_file(file) == bytes));
}

BOOST_AUTO_TEST_CASE(a_file_of_an_earlier_format_opens_and_gets_the_new_version_with_a_commit) {
  const test::folder files;
  const auto file = files / "state.db";
  open_state(file)->commit({{"key", "value"}});
  const auto later = head::open_sqlite(file, {head::format_version + 1, "detached actors"});
  std::string found;
  later->read_all([&](auto, auto value) { found = value; });
  BOOST_TEST(found == "value");
  BOOST_CHECK_NO_THROW(open_state(file));
  later->commit({{"key", "other"}});
  BOOST_CHECK_THROW(open_state(file), error);
}

BOOST_AUTO_TEST_CASE(a_write_that_fails_at_the_end_of_a_commit_names_its_cause) {
  const test::folder files;
  const auto stored = open_state(files / "state.db");
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  // There is room for the journal, but not for the value.
  const rlimit tight{100'000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &tight);
  const auto message = test::message_of<error>([&] {
    stored->commit({{"key", std::string(500'000, 'x')}});
  });
  ::setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  BOOST_TEST(test::contains(message, "File too large"));
}

BOOST_AUTO_TEST_CASE(no_changed_byte_of_a_file_changes_what_is_read) {
  const test::folder files;
  const auto file = files / "state.db";
  const std::map<std::string, std::string> stored{
      {"a", "one"}, {"b", ""}, {"c", std::string(5000, 'x')}};
  std::vector<head::change> changes;
  changes.reserve(stored.size());
  for (const auto& [key, value] : stored)
    changes.push_back({key, value});
  open_state(file)->commit(changes);
  const auto whole = test::read_file(file);
  int refused = 0;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    // Most of a page is empty, or the same letter.
    if (at % 4096 > 128 && whole[at] == whole[at - 1])
      continue;
    auto bytes = whole;
    bytes[at] ^= 2;
    std::ofstream(file) << bytes;
    try {
      std::map<std::string, std::string> read;
      open_state(file)->read_all([&](auto key, auto value) { read.emplace(key, value); });
      BOOST_TEST((read == stored), "byte " << at);
    } catch (const error&) {
      ++refused;
      BOOST_TEST((test::read_file(file) == bytes), "byte " << at);
    }
  }
  BOOST_TEST(refused > 100);
}

BOOST_AUTO_TEST_SUITE_END()

#include "storage/sqlite_table.hpp"

#include <csignal>
#include <map>

#include <sys/resource.h>

#include "support/checks.hpp"
#include "support/folder.hpp"

using namespace troupe;
using protocol::epoch;

namespace {

auto open_state(const std::string& file) {
  return storage::open_sqlite(file, {"state", 1, "rows"});
}

} // namespace

BOOST_AUTO_TEST_SUITE(sqlite_table_test)

BOOST_AUTO_TEST_CASE(a_file_of_a_later_format_is_refused_and_left_alone) {
  const test::folder files;
  const auto file = files / "state.db";
  open_state(file)->commit(epoch::head, {{"key", "value"}});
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
  open_state(file)->commit(epoch::head, {{"key", "value"}});
  const auto later = storage::open_sqlite(file, {"state", 2, "rows"});
  std::string found;
  later->read_all([&](auto, auto value) { found = value; });
  BOOST_TEST(found == "value");
  BOOST_CHECK_NO_THROW(open_state(file));
  later->commit(epoch::head, {{"key", "other"}});
  BOOST_CHECK_THROW(open_state(file), error);
}

BOOST_AUTO_TEST_CASE(a_write_that_fails_at_the_end_of_a_commit_names_its_cause) {
  const test::folder files;
  const auto stored = open_state(files / "state.db");
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  // There is room for the log, but not for the value.
  const rlimit tight{100'000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &tight);
  const auto message = test::message_of<error>([&] {
    stored->commit(epoch::head, {{"key", std::string(500'000, 'x')}});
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
  std::vector<storage::change> changes;
  changes.reserve(stored.size());
  for (const auto& [key, value] : stored)
    changes.push_back({key, value});
  open_state(file)->commit(epoch::head, changes);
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

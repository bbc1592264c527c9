// `troupe backup` and `troupe restore`.
#include <troupe/coordination.hpp>

#include "book.hpp"
#include "work.hpp"

using namespace test;
namespace fs = std::filesystem;

BOOST_AUTO_TEST_SUITE(backup_test)

BOOST_AUTO_TEST_CASE(a_backup_under_load_is_of_one_moment_and_makes_a_new_head) {
  cluster nodes({"cpus = 1"});
  const folder files;
  const auto file = files / "head.backup";
  std::atomic<long> entered = 0;
  long before = 0;
  {
    const troupe::runtime job(nodes.options());
    const auto kept = troupe::spawn<shared::book>({.name = "kept", .detached = true});
    const auto keys = troupe::coordination::client({.cluster = nodes.config()}).keys();
    const std::jthread load([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++entered) {
        kept.call<&shared::book::enter>(entered.load()).get();
        keys.insert("entered/" + std::to_string(entered), "");
      }
    });
    BOOST_REQUIRE(eventually([&] { return (before = entered) > 10; }));
    const auto made = nodes.troupe({"backup", file});
    BOOST_REQUIRE_MESSAGE(made.status == 0, made.err);
  }
  BOOST_TEST((fs::status(file).permissions() == (fs::perms::owner_read | fs::perms::owner_write)));
  BOOST_TEST(std::distance(fs::directory_iterator(files.path()), {}) == 1);
  BOOST_TEST(contains(nodes.troupe({"backup", file}).err, "exists already"));
  BOOST_TEST(contains(nodes.troupe({"restore", file}).err, "the head is running"));

  nodes.kill("a");
  fs::remove_all(nodes.state("nodes"));
  BOOST_TEST(nodes.troupe({"backup", files / "of a stopped head"}).status == 0);
  BOOST_TEST(contains(nodes.troupe({"restore", file}).out, "what was there is now in"));
  nodes.start("a");
  const troupe::runtime job(nodes.options());
  const auto entries =
      std::ssize(troupe::find<shared::book>("kept").call<&shared::book::read>().get(patience));
  const auto keys =
      std::ssize(troupe::coordination::client({.cluster = nodes.config()}).keys().list("entered"));
  BOOST_TEST(keys >= before);
  BOOST_TEST((entries == keys || entries == keys + 1),
             entries << " entries and " << keys << " keys");
}

BOOST_AUTO_TEST_CASE(what_is_no_whole_backup_is_refused_and_changes_nothing) {
  cluster nodes({"cpus = 1"});
  const folder files;
  BOOST_REQUIRE(nodes.troupe({"kv", "put", "key", "precious"}).status == 0);
  BOOST_REQUIRE(nodes.troupe({"backup", files / "whole"}).status == 0);
  nodes.kill("a");
  auto bytes = read_file(files / "whole");
  std::ofstream(files / "cut") << bytes.substr(0, bytes.size() / 2);
  bytes.at(bytes.find("precious")) = 'P';
  std::ofstream(files / "changed") << bytes;
  std::ofstream(files / "empty").flush();
  for (const auto& each :
       {files / "cut", files / "changed", files / "empty", nodes.state("head/state.db")})
    BOOST_TEST(contains(nodes.troupe({"restore", each}).err, "is not a whole backup"));
  BOOST_TEST(contains(nodes.troupe({"restore", files / "missing"}).err, "No such file"));
  nodes.start("a");
  BOOST_TEST(nodes.troupe({"kv", "get", "key"}).out == "precious\n");
}

BOOST_AUTO_TEST_SUITE_END()

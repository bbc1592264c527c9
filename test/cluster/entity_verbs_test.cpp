// `troupe entities`.
#include "cluster/ledger.hpp"

using namespace test;
using namespace bookkeeping;
using nlohmann::json;

namespace {

struct sealed {
  int inside = 1;
  template <class Archive> void serialize(Archive& archive) { archive(inside); }
};

struct assortment {
  bool flag = true;
  double ratio = 0.5;
  std::string bytes;
  std::vector<short> numbers;
  std::unordered_map<std::string, std::optional<int>> named;
  std::map<int, std::pair<bool, std::string>> numbered;
  std::variant<int, std::string> either;
  std::unique_ptr<std::array<long, 2>> pointed;
  std::chrono::seconds time{7};
  sealed own{};
  std::byte high{200};
  enum class sign : std::int8_t { minus = -1 } low = sign::minus;

  void fill() {
    bytes = "\xff";
    numbers = {1, -2};
    named["none"];
    numbered[3].second = "three";
    either = "text";
    pointed = std::make_unique<std::array<long, 2>>();
  }
};

} // namespace

BOOST_AUTO_TEST_SUITE(entity_verbs_test)

BOOST_AUTO_TEST_CASE(entities_are_listed_counted_shown_exported_and_deleted) {
  const cluster nodes({"cpus = 1", "cpus = 1"});
  const troupe::runtime job(nodes.options());
  const auto entities = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {"troupe", "entities"});
    const auto done = run(words, nodes.environment());
    return done.out + done.err;
  };
  BOOST_TEST(entities({}) == "no entities\n");
  credit("ada", 1);
  credit("-two\nlines", 2);
  BOOST_TEST(json::parse(entities({"--json"}))[0]["type"] == "bookkeeping::account");
  BOOST_TEST(entities({"count", "account"}) == "2\n");
  BOOST_TEST(std::ranges::count(entities({"list", "account"}), '\n') == 2);
  BOOST_TEST(json::parse(entities({"show", "account", "--", "-two\nlines"}))["balance"] == 102);
  BOOST_TEST(contains(entities({"export", "account"}), R"({"key":"ada","state":{"balance":101,)"));
  BOOST_TEST(
      contains(entities({"show", "account", "eve"}), "no bookkeeping::account with the key 'eve'"));
  BOOST_TEST(contains(entities({"count", "acount"}), "the types are bookkeeping::account"));
  BOOST_TEST(contains(entities({"delete", "account"}), "a key or --all"));

  BOOST_TEST(contains(entities({"delete", "account", "ada"}), "deleted"));
  BOOST_TEST(contains(entities({"delete", "account", "ada"}), "there is no"));
  BOOST_TEST(entities({"count", "account"}) == "1\n");
  BOOST_TEST(credit("ada", 5) == 105);
  BOOST_TEST(contains(entities({"delete", "account", "--all"}), "deleted every"));
  BOOST_TEST(entities({}) == "no entities\n");
  BOOST_TEST(balance_of("ada") == 100);
}

BOOST_AUTO_TEST_CASE(a_lone_programs_states_are_shown_with_none_of_its_code) {
  const folder files;
  auto options = alone(1);
  options.state_dir = files.path();
  const troupe::runtime job(options);
  troupe::entity<assortment>("all").call<&assortment::fill>().get(patience);
  const auto shown =
      run({"troupe", "entities", "--state-dir", files.path(), "show", "assortment", "all"});
  BOOST_TEST(json::parse(shown.out) == json::parse(R"({
    "flag": true, "ratio": 0.5, "bytes": {"hex": "ff"}, "numbers": [1, -2], "named": {"none": null},
    "numbered": [[3, [false, "three"]]], "either": "text", "pointed": [0, 0], "time": 7,
    "own": {"type": "sealed", "hex": "01000000"}, "high": 200, "low": -1})"));
}

BOOST_AUTO_TEST_SUITE_END()

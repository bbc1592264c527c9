#include <troupe/troupe.hpp>

#include "core/shape_table.hpp"
#include "support/checks.hpp"
#include "worker/checkpoint.hpp"
#include "worker/pieces.hpp"

// Each type of `was` stands for that of `now` in an earlier program.
namespace was {

struct wallet {
  long balance = 0;
  long limit = 0;
  std::string motto{};
  std::vector<double> rates{};
};
struct bank {
  std::map<std::string, std::vector<wallet>> branches{};
  std::unordered_map<int, std::optional<wallet>> vaults{};
  std::unique_ptr<bank> parent{};
};
struct counts {
  int small = 0;
  std::vector<std::uint16_t> many{};
  std::map<int, float> table{};
  std::variant<int, short> either{};
};
struct hidden {
  wallet inner{};
  long tail = 0;
  template <class Archive> void serialize(Archive& ar) { ar(inner, tail); }
};
struct growing {
  long first = 0;
  template <class Archive> void serialize(Archive& ar) { ar(first); }
};
struct shrinking {
  long first = 0;
  long second = 0;
  template <class Archive> void serialize(Archive& ar) { ar(first, second); }
};
struct price {
  double dollars = 0;
};
struct shop {
  std::vector<price> prices{};
  growing dropped{};
};
struct sharing {
  std::shared_ptr<int> dropped{};
  std::shared_ptr<int> one{};
  std::shared_ptr<int> other{};
};
struct credit {
  long amount = 0;
};
struct debit {
  long amount = 0;
};
struct entry {
  std::variant<credit, debit> what{};
};
struct blank {};
struct pair {
  int x = 0;
  int y = 0;
  auto operator<=>(const pair&) const = default;
};
enum class colour : std::uint8_t { red };
enum class size : std::uint8_t { small };
struct boxed {
  pair held{};
  template <class Archive> void serialize(Archive& ar) { ar(held); }
};
struct mixed_price {
  double dollars = 0;
  long cents = 0;
};
struct fee {
  int amount = 0;
};
template <class T> struct holder { T held{}; };

} // namespace was

namespace now {

struct wallet {
  std::string owner = "nobody";
  long limit = 5000;
  long balance = 0;
};
struct bank {
  std::unique_ptr<bank> parent{};
  std::unordered_map<int, std::optional<wallet>> vaults{};
  std::map<std::string, std::vector<wallet>> branches{};
};
struct counts {
  long small = 0;
  std::vector<long> many{};
  std::map<long, double> table{};
  std::variant<long, long, std::string> either{};
};
struct hidden {
  wallet inner{};
  long tail = 0;
  template <class Archive> void serialize(Archive& ar) { ar(inner, tail); }
};
struct growing {
  long first = 0;
  long second = 7;
  template <class Archive> void serialize(Archive& ar, std::uint32_t version) {
    ar(first);
    if (version > 0)
      ar(second);
  }
};
struct shrinking {
  long first = 0;
  template <class Archive> void serialize(Archive& ar) { ar(first); }
};
struct price {
  struct in_dollars {
    double dollars = 0;
  };
  long cents = 0;
  void migrate(const in_dollars& old) { cents = std::lround(old.dollars * 100); }
};
struct shop {
  std::vector<price> prices{};
};
struct sharing {
  std::shared_ptr<int> one{};
  std::shared_ptr<int> other{};
};
struct credit {
  long amount = 0;
};
struct debit {
  long amount = 0;
};
struct entry {
  std::variant<debit, credit> what{};
};
struct pair {
  int y = 0;
  int x = 0;
  auto operator<=>(const pair&) const = default;
};
struct single {
  int x = 0;
  auto operator<=>(const single&) const = default;
};
struct place {
  int y = 0;
  int x = 0;
};
struct boxed {
  place held{};
  template <class Archive> void serialize(Archive& ar) { ar(held); }
};
struct fee {
  struct in_euros {
    int amount = 0;
  };
  long amount = 0;
  bool migrate(const in_euros& old) { return (amount = old.amount * 100L) != 0; }
};
struct overloaded {
  long cents = 0;
  void migrate(const price::in_dollars&) { cents = 1; }
  void migrate(const fee::in_euros&) { cents = 2; }
};
struct blank {
  int added = 3;
};
template <class T> struct holder { T held{}; };

} // namespace now

CEREAL_CLASS_VERSION(now::growing, 1)

namespace {

struct plain_entry {
  long count = 0;
  std::vector<double> values;
};

template <class New, class Old>
std::unique_ptr<New> upgraded(const Old& state, troupe::detail::shape_changes* changes = nullptr) {
  using namespace troupe;
  detail::writer out;
  worker::write_checkpoint(detail::constructor<Old>::id, &state, out, true);
  auto bytes = worker::take_bytes(out);
  bytes.resize(bytes.size() - sizeof(std::uint64_t));
  for (auto at = bytes.find("3was"); at != std::string::npos; at = bytes.find("3was"))
    bytes.replace(at, 4, "3now");
  detail::writer sealed;
  sealed.own = bytes;
  sealed.number(worker::digest_of(sealed));
  return std::unique_ptr<New>(static_cast<New*>(
      worker::read_checkpoint(detail::constructor<New>::id, sealed.own, changes)));
}

template <class New, class Old> std::string upgrade_refusal(const Old& state) {
  return test::message_of<troupe::error>([&] { upgraded<New>(state); });
}

template <class Old, class New> bool field_is_refused() {
  return test::contains(upgrade_refusal<now::holder<New>>(was::holder<Old>{}),
                        "::held was stored as");
}

} // namespace

BOOST_AUTO_TEST_SUITE(shapes_test)

BOOST_AUTO_TEST_CASE(fields_are_added_removed_and_reordered_at_any_depth) {
  was::bank old{.branches = {{"east", {{10, 20, "thrift", {0.5}}, {30, 40}}}},
                .vaults = {{1, was::wallet{50, 60}}, {2, std::nullopt}},
                .parent = std::make_unique<was::bank>()};
  old.parent->vaults[3] = {70, 80};
  troupe::detail::shape_changes changes;
  const auto made = upgraded<now::bank>(old, &changes);
  const auto& east = made->branches.at("east");
  BOOST_TEST((east.at(0).balance == 10 && east.at(0).limit == 20 && east.at(1).balance == 30));
  BOOST_TEST(east.at(0).owner == "nobody");
  BOOST_TEST((made->vaults.at(1)->limit == 60 && !made->vaults.at(2)));
  BOOST_TEST(made->parent->vaults.at(3)->balance == 70);
  BOOST_TEST(
      (changes.all == std::set<std::string>{"adds now::wallet::owner", "drops now::wallet::motto",
                                            "drops now::wallet::rates"}));
  BOOST_TEST((changes.dropped_fields ==
              std::set<std::string>{"now::wallet::motto", "now::wallet::rates"}));
  BOOST_TEST(upgraded<now::blank>(was::blank{})->added == 3);
}

BOOST_AUTO_TEST_CASE(an_unchanged_state_comes_back_with_no_change_named) {
  troupe::detail::shape_changes changes{{"stale"}, {}};
  const auto made = upgraded<now::price>(now::price{250}, &changes);
  BOOST_TEST((made->cents == 250 && changes.all.empty()));
}

BOOST_AUTO_TEST_CASE(numbers_are_widened) {
  const auto made =
      upgraded<now::counts>(was::counts{-5, {1, 65535, 3}, {{-1, 0.25F}, {2, 8}}, short{-9}});
  BOOST_TEST(made->small == -5);
  BOOST_TEST((made->many == std::vector<long>{1, 65535, 3}));
  BOOST_TEST((made->table == std::map<long, double>{{-1, 0.25}, {2, 8}}));
  BOOST_TEST(std::get<1>(made->either) == -9);
}

BOOST_AUTO_TEST_CASE(a_change_that_could_lose_or_mistake_a_value_is_refused_by_name) {
  BOOST_TEST((field_is_refused<long, int>()));
  BOOST_TEST((field_is_refused<int, unsigned long>()));
  BOOST_TEST((field_is_refused<long, double>()));
  BOOST_TEST((field_is_refused<float, long>()));
  BOOST_TEST((field_is_refused<long, std::string>()));
  BOOST_TEST((field_is_refused<std::chrono::seconds, std::chrono::milliseconds>()));
  BOOST_TEST((field_is_refused<std::multiset<int>, std::set<int>>()));
  BOOST_TEST((field_is_refused<std::array<int, 2>, std::array<int, 3>>()));
  BOOST_TEST((field_is_refused<was::wallet, now::credit>()));
  BOOST_TEST(test::contains(upgrade_refusal<now::entry>(was::entry{}), "now::entry::what"));
}

BOOST_AUTO_TEST_CASE(a_structure_inside_a_serialize_is_matched_too) {
  const auto made = upgraded<now::hidden>(was::hidden{{10, 20, "thrift"}, 99});
  BOOST_TEST((made->inner.balance == 10 && made->inner.limit == 20 && made->tail == 99));
}

BOOST_AUTO_TEST_CASE(a_serialize_that_has_gained_a_version_is_given_zero) {
  const auto made = upgraded<now::growing>(was::growing{4});
  BOOST_TEST((made->first == 4 && made->second == 7));
  BOOST_TEST(upgraded<now::growing>(now::growing{4, 5})->second == 5);
}

BOOST_AUTO_TEST_CASE(a_serialize_that_reads_less_than_was_saved_is_refused) {
  BOOST_TEST(test::contains(upgrade_refusal<now::shrinking>(was::shrinking{}),
                            "reads less than was saved"));
  BOOST_TEST(
      test::contains(upgrade_refusal<now::holder<now::shrinking>>(was::holder<was::shrinking>{}),
                     "save and load must match"));
}

BOOST_AUTO_TEST_CASE(migrate_is_given_the_value_as_it_was_stored) {
  troupe::detail::shape_changes changes;
  const auto made = upgraded<now::shop>(was::shop{{{1.25}, {0.1}}, {8}}, &changes);
  BOOST_TEST((made->prices.at(0).cents == 125 && made->prices.at(1).cents == 10));
  BOOST_TEST(
      (changes.all == std::set<std::string>{"drops now::shop::dropped", "migrates now::price"}));
}

BOOST_AUTO_TEST_CASE(migrate_comes_before_widening_and_only_once) {
  BOOST_TEST(upgraded<now::fee>(was::fee{7})->amount == 700);
  BOOST_TEST(upgraded<now::fee>(now::fee{700})->amount == 700);
}

BOOST_AUTO_TEST_CASE(no_field_is_dropped_beside_a_migrate_that_does_not_take_it) {
  for (const auto& text :
       {upgrade_refusal<now::holder<now::overloaded>>(was::holder<was::mixed_price>{}),
        upgrade_refusal<now::holder<now::price>>(was::holder<was::mixed_price>{})})
    BOOST_TEST(test::contains(text, "::dollars would be dropped"));
}

BOOST_AUTO_TEST_CASE(alternatives_and_enums_that_look_alike_are_not_mistaken) {
  using std::variant, std::vector;
  BOOST_TEST((field_is_refused<variant<vector<was::credit>, vector<was::debit>>,
                               variant<vector<now::debit>, vector<now::credit>>>()));
  BOOST_TEST((field_is_refused<was::colour, was::size>()));
}

BOOST_AUTO_TEST_CASE(a_renamed_structure_inside_a_serialize_goes_by_its_fields) {
  const auto made = upgraded<now::boxed>(was::boxed{{.x = 1, .y = 2}});
  BOOST_TEST((made->held.x == 1 && made->held.y == 2));
}

BOOST_AUTO_TEST_CASE(a_heap_follows_its_new_order_and_no_keys_merge) {
  was::holder<std::priority_queue<was::pair>> old;
  for (const int each : {3, 9, 1, 5})
    old.held.push({each, -each});
  auto heap = upgraded<now::holder<std::priority_queue<now::pair>>>(old)->held;
  for (const int each : {1, 3, 5, 9}) {
    BOOST_TEST(heap.top().x == each);
    heap.pop();
  }
  BOOST_TEST(test::contains(upgrade_refusal<now::holder<std::set<now::single>>>(
                                was::holder<std::set<was::pair>>{{{1, 1}, {1, 2}}}),
                            "would lose elements"));
}

BOOST_AUTO_TEST_CASE(pointers_go_on_sharing_past_a_field_that_is_dropped) {
  const auto first = std::make_shared<int>(1);
  const auto second = std::make_shared<int>(2);
  const auto made = upgraded<now::sharing>(was::sharing{first, second, second});
  BOOST_TEST((made->one == made->other && *made->one == 2));
  BOOST_TEST(test::contains(upgrade_refusal<now::sharing>(was::sharing{first, first, second}),
                            "shares an object with one that is dropped"));
}

BOOST_AUTO_TEST_CASE(a_local_class_has_its_fields_named) {
  struct local {
    int first_field = 0;
    std::string größe{};
  };
  const auto& parts = troupe::detail::shape_of<local>().parts;
  BOOST_TEST(troupe::detail::name_of(parts[0]) == "first_field");
  BOOST_TEST(troupe::detail::name_of(parts[1]) == "größe");
}

BOOST_AUTO_TEST_CASE(a_state_of_plain_fields_cannot_change_while_it_is_const) {
  using namespace troupe::detail;
  BOOST_TEST(!can_change_while_const(shape_of<std::unordered_map<std::string, plain_entry>>()));
  BOOST_TEST(can_change_while_const(shape_of<std::vector<with_mutable>>()));
}

BOOST_AUTO_TEST_SUITE_END()

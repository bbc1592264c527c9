// A value arrives as it was sent, or its type is refused.
#include <functional>

#include <boost/circular_buffer.hpp>
#include <boost/container/flat_map.hpp>
#include <boost/container/slist.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/container/string.hpp>
#include <boost/unordered/unordered_map.hpp>
#include <nlohmann/json.hpp>

#include <troupe/eigen.hpp>

#include "support/checks.hpp"
#include "support/round_trip.hpp"

namespace whole {

struct order {
  bool descending = false;
  bool operator()(int a, int b) const { return descending ? b < a : a < b; }
};

struct modulo {
  int divisor = 1000;
  std::size_t operator()(int key) const { return static_cast<std::size_t>(key % divisor); }
  bool operator()(int a, int b) const { return a % divisor == b % divisor; }
};

class hidden_order {
public:
  bool operator()(int a, int b) const { return sign_ * a < sign_ * b; }

private:
  int sign_ = 1;
};

struct names : std::vector<std::string> {
  using vector::vector;
};
struct series : std::vector<double> {
  double scale = 1;
};
struct saved_series : std::vector<double> {
  double scale = 1;
};
template <class Archive> void serialize(Archive& archive, saved_series& own) {
  archive(static_cast<std::vector<double>&>(own), own.scale);
}
struct more_than_saved : saved_series {
  int more = 0;
};

/// It has the members of `std::complex`.
struct phasor {
  using value_type = float;
  float real(float = 0) { return 0; }
  float imag() const { return 0; }
  const char* unit;
};

/// Its padding has room for a derived class's field.
class padded {
  friend cereal::access;
  template <class Archive> void serialize(Archive& archive) { archive(wide_, narrow_); }
  long wide_ = 0;
  int narrow_ = 0;
};
struct in_padding : padded {
  int more = 0;
};
struct only_methods : padded {
  int more() const { return 0; }
};

struct split {
  int first = 0;
  template <class Archive> void save(Archive& archive, std::uint32_t) const { archive(first); }
  template <class Archive> void load(Archive& archive, std::uint32_t) { archive(first); }
};
struct more_than_split : split {
  int more = 0;
};
struct own_over_split : split {
  int more = 0;
  template <class Archive> void serialize(Archive& archive) { archive(first, more); }
};

struct blank {
  template <class Archive> void serialize(Archive&) {}
};
struct more_than_blank : blank {
  int more = 0;
};

template <class Derived> struct mixin {
  template <class Archive> void serialize(Archive& archive) {
    archive(static_cast<Derived&>(*this).field);
  }
};
struct mixed : mixin<mixed> {
  int field = 0;
};

/// It travels as its number and nothing else, by its own choice.
enum class level { low, high };
template <class Archive> int save_minimal(const Archive&, const level&) { return 7; }
template <class Archive> void load_minimal(const Archive&, level& own, const int& saved) {
  own = saved == 7 ? level::high : level::low;
}

struct keeps_its_order {
  std::set<int, std::function<bool(int, int)>> numbers{std::greater<>()};
  template <class Archive> void serialize(Archive& archive) { archive(numbers); }
};

struct node {
  int value = 0;
  std::shared_ptr<node> next;
  std::weak_ptr<node> previous;
};

struct document {
  std::string title;
  nlohmann::ordered_json body;
};

struct body {
  Eigen::Vector3d position;
  Eigen::MatrixXf samples;
};

struct city;
struct by_name {
  bool operator()(const std::shared_ptr<city>& a, const std::shared_ptr<city>& b) const;
};
struct city {
  std::set<std::shared_ptr<city>, by_name> roads;
  std::string name;
};
bool by_name::operator()(const std::shared_ptr<city>& a, const std::shared_ptr<city>& b) const {
  return a->name < b->name;
}

struct ranking {
  std::set<int, std::function<bool(int, int)>> scores{std::less<>()};
  template <class Archive> void serialize(Archive& archive) { archive(scores); }
};

} // namespace whole

namespace cereal {
template <class Archive> void save(Archive& archive, const nlohmann::ordered_json& own) {
  archive(own.dump());
}
template <class Archive> void load(Archive& archive, nlohmann::ordered_json& own) {
  std::string text;
  archive(text);
  own = nlohmann::ordered_json::parse(text);
}
} // namespace cereal

template <> inline constexpr bool troupe::is_container<boost::unordered_map<int, int>> = true;

BOOST_AUTO_TEST_SUITE(whole_values_test)

using namespace whole;
using namespace test;
using troupe::detail::sendable;

static_assert(!sendable<std::set<int, hidden_order>> &&
              !sendable<std::set<int, bool (*)(int, int)>> &&
              !sendable<std::priority_queue<int, std::vector<int>, std::function<bool(int, int)>>>);
static_assert(!sendable<series> && !sendable<more_than_saved> && !sendable<phasor>);
static_assert(!sendable<nlohmann::json> && !sendable<boost::circular_buffer<int>>);
static_assert(sizeof(in_padding) == sizeof(padded) && !sendable<in_padding> &&
              sendable<only_methods>);
static_assert(!sendable<more_than_split> && !sendable<more_than_blank>);
static_assert(!sendable<std::unique_ptr<std::ostream>> && !sendable<std::shared_ptr<void>> &&
              !sendable<std::pair<const int, int>>);

BOOST_AUTO_TEST_CASE(a_container_keeps_its_comparator) {
  BOOST_TEST(*round_trip(std::set<int, order>({1, 5, 9}, order{true})).begin() == 9);
  BOOST_TEST(round_trip(std::priority_queue(order{true}, std::vector{5, 9, 1})).top() == 1);
  auto flat = round_trip(boost::container::flat_map<int, int, order>({{1, 1}}, order{true}));
  flat[2] = 2;
  BOOST_TEST(flat.begin()->first == 2);
  BOOST_TEST(*round_trip(keeps_its_order{{{1, 2}, std::greater<>()}}).numbers.begin() == 2);
}

BOOST_AUTO_TEST_CASE(a_hash_table_keeps_its_hasher_and_load_factor) {
  std::unordered_set<int, modulo, modulo> table({1, 2, 3}, 0, modulo{10}, modulo{10});
  table.max_load_factor(0.01F);
  const auto copy = round_trip(table);
  BOOST_TEST(copy.contains(13));
  BOOST_TEST(copy.max_load_factor() == 0.01F);
  BOOST_TEST(copy.bucket_count() == table.bucket_count());
}

BOOST_AUTO_TEST_CASE(an_empty_hash_table_keeps_its_buckets_however_low_its_load_factor) {
  std::unordered_set<int> table(13);
  table.max_load_factor(1e-30F);
  const auto copy = round_trip(table);
  BOOST_TEST(copy.max_load_factor() == 1e-30F);
  BOOST_TEST(copy.bucket_count() == table.bucket_count());
}

BOOST_AUTO_TEST_CASE(a_derived_class_or_another_librarys_container_arrives_whole) {
  BOOST_TEST(round_trip(names{"a", "b"}).at(1) == "b");
  BOOST_TEST(round_trip(saved_series{{1, 2}, 10}).scale == 10);
  BOOST_TEST(round_trip(own_over_split{{1}, 2}).more == 2);
  BOOST_TEST(round_trip(mixed{{}, 3}).field == 3);
  BOOST_TEST(round_trip(boost::container::small_vector<int, 2>{1, 2, 3}).at(2) == 3);
  BOOST_TEST(round_trip(boost::unordered_map<int, int>{{1, 2}}).at(1) == 2);
}

BOOST_AUTO_TEST_CASE(a_types_own_functions_win) {
  BOOST_TEST((round_trip(std::vector{level::low}).at(0) == level::high));
  const auto parsed = nlohmann::ordered_json::parse(R"({"a": [1, null]})");
  BOOST_TEST(round_trip(document{"title", parsed}).body == parsed);
}

BOOST_AUTO_TEST_CASE(equal_long_doubles_have_equal_bytes) {
  const auto with_padding = [](char filler) {
    std::array<char, sizeof(long double)> bytes{};
    bytes.fill(filler);
    const long double number = 2.5;
    std::memcpy(bytes.data(), &number,
                std::numeric_limits<long double>::digits == 64 ? 10 : sizeof number);
    std::tuple<long double, std::complex<long double>, std::chrono::duration<long double>,
               std::vector<long double>>
        all;
    const auto fill = [&](void* start, std::size_t count) {
      for (std::size_t i = 0; i < count; ++i)
        std::memcpy(static_cast<char*>(start) + i * bytes.size(), bytes.data(), bytes.size());
    };
    std::get<3>(all).resize(1000);
    fill(&std::get<0>(all), 1);
    fill(&std::get<1>(all), 2);
    fill(&std::get<2>(all), 1);
    fill(std::get<3>(all).data(), 1000);
    return bytes_of(all);
  };
  BOOST_TEST((with_padding('a') == with_padding('b')));
}

BOOST_AUTO_TEST_CASE(pointers_that_share_arrive_sharing) {
  const auto shared = std::make_shared<long>(5);
  const auto [first, second, weak] =
      round_trip(std::tuple(shared, std::shared_ptr<const long>(shared), std::weak_ptr(shared)));
  BOOST_TEST((first == second && first == weak.lock() && *first == 5));
  BOOST_TEST(first.use_count() == 2);
}

BOOST_AUTO_TEST_CASE(a_ring_of_any_length_arrives_as_a_ring) {
#ifdef __SANITIZE_THREAD__ // It cannot record a stack of over 65,535 frames.
  std::vector<std::shared_ptr<node>> ring(1000);
#else
  std::vector<std::shared_ptr<node>> ring(100'000);
#endif
  for (int value = 0; auto& each : ring)
    each = std::make_shared<node>(node{value++, nullptr, {}});
  for (std::size_t i = 0; i < ring.size(); ++i) {
    ring[i]->next = ring[(i + 1) % ring.size()];
    ring[i]->next->previous = ring[i];
  }
  const auto copy = round_trip(ring);
  BOOST_TEST((copy.back()->next == copy.front() && copy.front()->previous.lock() == copy.back()));
  const auto far_in = ring.size() / 9 * 7;
  BOOST_TEST(copy.at(far_in)->next->value == static_cast<int>(far_in) + 1);
  for (const auto& all : {ring, copy})
    for (const auto& each : all)
      each->next.reset();
}

BOOST_AUTO_TEST_CASE(pointers_that_could_not_arrive_as_they_are_give_an_error) {
  const auto owner = std::make_shared<node>();
  BOOST_TEST(contains(message_of<troupe::error>([&] { bytes_of(std::weak_ptr(owner)); }),
                      "would arrive expired"));
  const std::pair parts(owner, std::shared_ptr<int>(owner, &owner->value));
  BOOST_TEST(contains(message_of<troupe::error>([&] { bytes_of(parts); }), "parts of one object"));
  BOOST_TEST(round_trip(std::weak_ptr<node>()).expired());
}

BOOST_AUTO_TEST_CASE(random_engines_and_distributions_go_on_where_they_were) {
  const auto goes_on = [](auto engine) {
    std::normal_distribution normal(3.0, 0.1);
    normal(engine); // It now holds a second number.
    auto [engine_copy, normal_copy] = round_trip(std::pair(engine, normal));
    return normal(engine) == normal_copy(engine_copy) && engine() == engine_copy();
  };
  BOOST_TEST((goes_on(std::mt19937(1)) && goes_on(std::mt19937_64(2)) &&
              goes_on(std::minstd_rand(3)) && goes_on(std::ranlux48(4)) &&
              goes_on(std::knuth_b(5))));
}

BOOST_AUTO_TEST_CASE(eigens_dense_types_keep_their_shapes) {
  const auto copy = round_trip(body{{1, 2, 3}, Eigen::MatrixXf::Identity(70, 30)});
  BOOST_TEST(copy.position.z() == 3);
  BOOST_TEST((copy.samples.rows() == 70 && copy.samples.isIdentity()));
  using by_rows = Eigen::Array<std::complex<double>, 2, Eigen::Dynamic, Eigen::RowMajor>;
  BOOST_TEST(round_trip(by_rows{{1, 2, 3}, {4, 5, 6}})(1, 0).real() == 4);
  BOOST_CHECK_THROW(from_bytes<Eigen::Vector3d>(bytes_of(Eigen::VectorXd::Zero(4).eval())),
                    troupe::error);
}

BOOST_AUTO_TEST_CASE(keys_in_a_cycle_are_compared_only_once_they_are_whole) {
  std::vector<std::shared_ptr<city>> cities;
  for (const char* name : {"a", "b", "c", "d"})
    cities.push_back(std::make_shared<city>(city{{}, name}));
  for (const auto& each : cities)
    each->roads.insert(cities.begin(), cities.end());
  const auto copies = round_trip(cities);
  for (const auto& each : copies)
    BOOST_TEST(std::ranges::equal(each->roads, copies));
  for (const auto& all : {cities, copies})
    for (const auto& each : all)
      each->roads.clear();
}

BOOST_AUTO_TEST_CASE(a_comparator_that_cannot_travel_must_order_as_the_default_one) {
  ranking usual;
  usual.scores.insert({1, 2});
  BOOST_TEST(*round_trip(usual).scores.begin() == 1);
  const ranking reversed{decltype(ranking::scores)({1, 2}, std::greater<>())};
  BOOST_TEST(contains(message_of<troupe::error>([&] { round_trip(reversed); }), "lose its order"));
}

BOOST_AUTO_TEST_CASE(boosts_other_containers_arrive_and_tables_of_weights_are_refused) {
  BOOST_TEST(round_trip(boost::container::string("text")) == "text");
  BOOST_TEST(round_trip(boost::container::slist<int>{1, 2}).front() == 1);
  static_assert(!troupe::detail::sendable<std::discrete_distribution<>>);
  static_assert(!troupe::detail::sendable<std::piecewise_constant_distribution<>>);
}

BOOST_AUTO_TEST_SUITE_END()

// Types are put together at compile time from a seed, and their values at run time from another.
// Each must arrive equal, and go on behaving as its original does.
#include <algorithm>

#include "support/checks.hpp"
#include "support/round_trip.hpp"

namespace generated {

using dice = std::mt19937;

int below(dice& luck, int limit) { return static_cast<int>(luck() % static_cast<unsigned>(limit)); }

/// As a comparator, hasher and test of equality alike.
struct rule {
  int factor = 1;
  int divisor = 1000;
  int rank(int key) const { return key * factor % divisor; }
};
struct ranked : std::less<> {
  rule by;
  bool operator()(int a, int b) const { return by.rank(a) < by.rank(b); }
  template <class Archive> void serialize(Archive& archive) { archive(by); }
};
struct hashed {
  rule by;
  std::size_t operator()(int key) const { return static_cast<std::size_t>(by.rank(key)); }
  bool operator()(int a, int b) const { return by.rank(a) == by.rank(b); }
};

template <class T> struct record {
  short number;
  T inner;
};
template <class T> struct derived : std::deque<T> {};
template <class T> class hidden {
public:
  T& inner() { return inner_; }
  template <class Archive> void serialize(Archive& archive, std::uint32_t) { archive(inner_); }

private:
  T inner_{};
};
template <class T> struct sharing {
  std::vector<std::shared_ptr<T>> owners;
  std::weak_ptr<T> watcher;
};
template <class T> struct queued {
  std::priority_queue<int, std::vector<int>, ranked> queue;
  std::optional<T> inner;
};

template <std::size_t Pick, class... Ts>
using one_of = std::tuple_element_t<Pick % sizeof...(Ts), std::tuple<Ts...>>;

template <std::size_t Seed, int Depth> struct type_from {
  using inner = typename type_from<(Seed * 2654435761U + 12345) % 1000003, Depth - 1>::type;
  using type =
      one_of<Seed, std::vector<inner>, std::list<inner>, derived<inner>, record<inner>,
             hidden<inner>, sharing<inner>, queued<inner>, std::variant<char, inner>,
             std::map<int, inner, ranked>, std::multimap<int, inner, ranked>,
             std::unordered_map<int, inner>, std::unordered_multimap<int, inner, hashed, hashed>>;
};
template <std::size_t Seed> struct type_from<Seed, 0> {
  using type = one_of<Seed, int, long double, std::string, std::minstd_rand>;
};

/// Changes a value at random, and writes down all that can be seen of it.
class exerciser {
public:
  std::ostringstream seen;

  explicit exerciser(unsigned seed) : luck_(seed) {}

  void use(int& number) { seen << (number += below(luck_, 100)) << ' '; }
  void use(long double& number) { seen << std::hexfloat << (number += luck_() / 3.0L) << ' '; }
  void use(std::string& text) { seen << text.append(below(luck_, 3) * 3000, 'x').size() << ' '; }
  void use(std::minstd_rand& engine) { seen << engine() << ' '; }
  template <class T> void use(record<T>& own) {
    seen << ++own.number;
    use(own.inner);
  }
  template <class T> void use(hidden<T>& own) { use(own.inner()); }

  template <class T> void use(std::variant<char, T>& own) {
    if (own.index() == 0 && below(luck_, 2) == 0)
      own.template emplace<1>();
    if (seen << own.index(); own.index() == 1)
      use(std::get<1>(own));
  }

  template <class T> void use(sharing<T>& own) {
    for (int more = below(luck_, 4); more > 0; --more)
      own.owners.push_back(more % 2 == 0 && !own.owners.empty() ? own.owners.front()
                                                                : std::make_shared<T>());
    for (const auto& each : own.owners) {
      seen << each.use_count() << (own.watcher.lock() == each);
      use(*each);
    }
    if (!own.owners.empty())
      own.watcher = own.owners.back();
  }

  template <class T> void use(queued<T>& own) {
    if (own.queue.empty())
      own.queue = decltype(own.queue)(ranked{{}, any_rule()});
    for (int more = below(luck_, 9); more > 0; --more)
      own.queue.push(below(luck_, 100));
    for (auto rest = own.queue; !rest.empty(); rest.pop())
      seen << rest.top() << ' ';
    use(own.inner ? *own.inner : own.inner.emplace());
  }

  template <class Container> void use(Container& all) {
    if constexpr (requires { typename Container::mapped_type; }) {
      if (all.empty())
        choose_policies(all);
      for (int more = below(luck_, 12); more > 0; --more)
        all.emplace(below(luck_, 100), typename Container::mapped_type());
      all.erase(below(luck_, 100));
      for (auto& [key, each] : all) {
        seen << key << ':';
        use(each);
      }
    } else {
      all.resize(all.size() + static_cast<std::size_t>(below(luck_, 3)));
      for (auto& each : all)
        use(each);
    }
  }

private:
  rule any_rule() { return {1 + below(luck_, 20), 5 + below(luck_, 50)}; }

  template <class Container> void choose_policies(Container& all) {
    const auto by = any_rule();
    if constexpr (std::is_constructible_v<Container, ranked>)
      all = Container(ranked{{}, by});
    else if constexpr (std::is_same_v<typename Container::hasher, hashed>)
      all = Container(0, hashed{by}, hashed{by});
    if constexpr (requires { all.bucket_count(); })
      all.max_load_factor(0.25F * static_cast<float>(1 + below(luck_, 8)));
  }

  dice luck_;
};

template <class T> std::string behaviour_of(T& value, unsigned seed) {
  exerciser user(seed);
  user.use(value);
  return user.seen.str();
}

template <class T> void check_type() {
  for (unsigned seed = 0; seed < 20; ++seed) {
    BOOST_TEST_CONTEXT(boost::core::demangle(typeid(T).name()) << ", seed " << seed) {
      T original{};
      for (unsigned round = 0; round < seed % 3; ++round)
        behaviour_of(original, seed + round);
      auto copy = test::round_trip(original);
      BOOST_TEST((test::bytes_of(copy) == test::bytes_of(original)));
      BOOST_TEST((behaviour_of(copy, ~seed) == behaviour_of(original, ~seed)));
      BOOST_TEST((test::bytes_of(copy) == test::bytes_of(original)));
    }
  }
}

} // namespace generated

BOOST_AUTO_TEST_SUITE(generated_values_test)

BOOST_AUTO_TEST_CASE(values_of_generated_types_arrive_equal_in_content_and_behaviour) {
  []<std::size_t... Seeds>(std::index_sequence<Seeds...>) {
    using namespace generated;
    (check_type<typename type_from<Seeds, 2 + Seeds / 24>::type>(), ...);
  }
  (std::make_index_sequence<36>());
}

BOOST_AUTO_TEST_SUITE_END()

// Types that were written for cereal mean here what they mean there.
#include <future>

#include <cereal/types/atomic.hpp>
#include <cereal/types/base_class.hpp>
#include <cereal/types/polymorphic.hpp>
#include <cereal/types/valarray.hpp>
#include <cereal/types/vector.hpp>

#include "support/checks.hpp"
#include "support/round_trip.hpp"

namespace written_for_cereal {

struct shape {
  virtual ~shape() = default;
  virtual double area() const = 0;
};

struct square : shape {
  double side = 0;
  std::weak_ptr<shape> neighbour;
  double area() const override { return side * side; }
  template <class Archive> void serialize(Archive& archive) { archive(side, neighbour); }
};

class cube final : public square {
public:
  double area() const override { return faces_ * square::area(); }
  int faces_ = 6;

private:
  friend cereal::access;
  template <class Archive> void serialize(Archive& archive) {
    archive(cereal::base_class<square>(this), faces_);
  }
};

struct unregistered : square {};

class ticket {
public:
  explicit ticket(int number) : number(number) {}
  int number;
  template <class Archive> void serialize(Archive& archive) { archive(number); }
  template <class Archive>
  static void load_and_construct(Archive& archive, cereal::construct<ticket>& make) {
    int number = 0;
    archive(number);
    make(number);
  }
};

template <int Tag> struct versioned {
  std::uint32_t seen = 99;
  template <class Archive> void save(Archive&, std::uint32_t) const {}
  template <class Archive> void load(Archive&, std::uint32_t version) { seen = version; }
};

struct root {
  int number = 0;
  template <class Archive> void serialize(Archive& archive) { archive(number); }
};
template <int Side> struct branch : virtual root {
  template <class Archive> void serialize(Archive& archive) {
    archive(cereal::virtual_base_class<root>(this));
  }
};
struct diamond : branch<0>, branch<1> {
  template <class Archive> void serialize(Archive& archive) {
    archive(cereal::base_class<branch<0>>(this), cereal::base_class<branch<1>>(this));
  }
};

struct of_all_kinds {
  std::atomic<int> count = 0;
  std::valarray<double> numbers;
  std::array<char, 4> raw{};
  std::vector<int> later;
  template <class Archive> void serialize(Archive& archive) {
    archive(cereal::defer(later), CEREAL_NVP(count), numbers, cereal::binary_data(raw.data(), 4));
    archive.serializeDeferments();
  }
};

struct with_both {
  int by = 0;
  template <class Archive> void serialize(Archive&) { by = 1; }
  template <class Archive> void save(Archive&) const {}
  template <class Archive> void load(Archive&) { by = 2; }
};

struct entity {
  int id = 0;
  template <class Archive> void serialize(Archive& archive) { archive(id); }
};

struct component : virtual entity {
  std::vector<int> links;
  template <class Archive> void serialize(Archive& archive) {
    archive(cereal::virtual_base_class<entity>(this), cereal::defer(links));
  }
};

struct marker : virtual entity {
  template <class Archive> void serialize(Archive& archive) {
    archive(cereal::virtual_base_class<entity>(this));
  }
};

struct assembly {
  std::vector<component> parts{3};
  std::array<std::map<int, marker>, 2> markers;
  template <class Archive> void serialize(Archive& archive) { archive(parts, markers); }
};

struct doubled {
  int once = 0;
  int twice = 0;
  doubled() = default;
  explicit doubled(int number) : once(number), twice(2 * number) {}
  template <class Archive> void serialize(Archive& archive) { archive(once); }
  template <class Archive>
  static void load_and_construct(Archive& archive, cereal::construct<doubled>& construct) {
    int number = 0;
    archive(number);
    construct(number);
  }
};

struct half_member {
  int saved = 0;
  bool was_loaded = false;
  template <class Archive> void save(Archive& archive) const { archive(saved); }
};
template <class Archive> void load(Archive& archive, half_member& value) {
  archive(value.saved);
  value.was_loaded = true;
}

struct point {
  double x = 0;
};
template <class Archive> void serialize(Archive& archive, point& value) { archive(value.x); }
struct velocity : point {};
struct weighted_point : point {
  double weight = 0;
};

template <class Derived> struct storage { int cell = 0; };
template <class Archive, class Derived> void serialize(Archive& archive, storage<Derived>& value) {
  archive(value.cell);
}
template <int Rows> struct grid : storage<grid<Rows>> {};

/// It is registered for another archive's sake.
struct logged_square : square {
  std::FILE* log = nullptr;
};

} // namespace written_for_cereal

CEREAL_REGISTER_TYPE(written_for_cereal::logged_square)
CEREAL_REGISTER_POLYMORPHIC_RELATION(written_for_cereal::square, written_for_cereal::logged_square)

CEREAL_REGISTER_TYPE(written_for_cereal::square)
CEREAL_REGISTER_TYPE(written_for_cereal::cube)
CEREAL_REGISTER_POLYMORPHIC_RELATION(written_for_cereal::shape, written_for_cereal::square)
CEREAL_CLASS_VERSION(written_for_cereal::versioned<0>, 7)
CEREAL_SPECIALIZE_FOR_ALL_ARCHIVES(written_for_cereal::with_both,
                                   cereal::specialization::member_load_save)

BOOST_AUTO_TEST_SUITE(cereal_types_test)

using namespace written_for_cereal;
using namespace test;

BOOST_AUTO_TEST_CASE(polymorphic_pointers_keep_their_classes_and_what_they_share) {
  const auto box = std::make_shared<cube>();
  box->side = 2;
  box->faces_ = 5;
  box->neighbour = box;
  const auto [shapes, same] =
      round_trip(std::pair(std::vector<std::shared_ptr<shape>>{box, nullptr, box}, box));
  BOOST_TEST(shapes.at(0)->area() == 20);
  BOOST_TEST((!shapes.at(1) && shapes.at(2) == shapes.at(0) && same == shapes.at(0)));
  BOOST_TEST(same->neighbour.lock() == same);
  BOOST_TEST(round_trip(std::unique_ptr<shape>(new cube(*same)))->area() == 20);
}

BOOST_AUTO_TEST_CASE(nothing_is_sliced) {
  BOOST_TEST(contains(
      message_of<troupe::error>([] { bytes_of(std::shared_ptr<shape>(new unregistered)); }),
      "CEREAL_REGISTER_TYPE"));
  BOOST_TEST(contains(message_of<troupe::error>([] { bytes_of<square>(cube()); }),
                      "cube would be sliced"));
  BOOST_TEST(contains(
      message_of<troupe::error>([] { bytes_of(std::shared_ptr<shape>(new logged_square)); }),
      "logged_square would lose the fields"));
}

BOOST_AUTO_TEST_CASE(cereals_wrappers_and_specialisations_hold) {
  BOOST_TEST(round_trip(std::make_unique<ticket>(4))->number == 4);
  BOOST_TEST(round_trip(with_both()).by == 2);
  diamond whole;
  whole.number = 5;
  BOOST_TEST(bytes_of(whole).size() == sizeof(int));
  BOOST_TEST(round_trip(whole).number == 5);
  auto original = std::make_unique<of_all_kinds>();
  original->count = 1;
  original->numbers = {2, 3};
  original->raw = {'a', 'b', 'c', 'd'};
  original->later = {4};
  const auto copy = round_trip(original);
  BOOST_TEST((copy->count == 1 && copy->numbers[1] == 3 && copy->raw[3] == 'd'));
  BOOST_TEST(copy->later == std::vector{4});
}

BOOST_AUTO_TEST_CASE(versions_arrive_and_no_thread_writes_to_cereals_table_of_them) {
  const auto& table = cereal::detail::StaticObject<cereal::detail::Versions>::getInstance().mapping;
  const auto before = table.size();
  const auto seen = []<int Tag>(versioned<Tag> value) {
    return std::async(std::launch::async, [value] { return round_trip(value).seen; });
  };
  std::array all{seen(versioned<0>()), seen(versioned<1>()), seen(versioned<2>())};
  BOOST_TEST((all[0].get() == 7 && all[1].get() == 0 && all[2].get() == 0));
  BOOST_TEST(table.size() == before);
}

BOOST_AUTO_TEST_CASE(elements_have_their_own_virtual_bases_and_deferred_fields) {
  assembly original;
  for (int id = 0; auto& each : original.parts)
    each.links = {each.id = ++id};
  original.markers[0][0].id = 4;
  original.markers[1][0].id = 5;
  const auto copy = round_trip(original);
  for (int id = 0; const auto& each : copy.parts)
    BOOST_TEST((each.id == ++id && each.links == std::vector{id}));
  BOOST_TEST((copy.markers[0].at(0).id == 4 && copy.markers[1].at(0).id == 5));
}

BOOST_AUTO_TEST_CASE(no_function_is_passed_over) {
  BOOST_TEST(round_trip(std::make_shared<doubled>(4))->twice == 8);
  BOOST_TEST(round_trip(half_member{1}).was_loaded);
}

BOOST_AUTO_TEST_CASE(a_free_function_for_a_base_serves_a_class_that_adds_no_field) {
  BOOST_TEST(round_trip(velocity{{2}}).x == 2);
  BOOST_TEST(round_trip(grid<2>{{3}}).cell == 3);
  static_assert(!troupe::detail::sendable<weighted_point>);
}

BOOST_AUTO_TEST_SUITE_END()

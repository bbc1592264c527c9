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

} // namespace written_for_cereal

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

BOOST_AUTO_TEST_SUITE_END()

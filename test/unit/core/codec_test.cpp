#include "core/codec.hpp"

#include <random>

#include "support/checks.hpp"

using namespace troupe;
using namespace std::string_literals;

namespace {

std::string byte_by_byte(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7U)
    bytes += static_cast<char>(number | 0x80U);
  return bytes + static_cast<char>(number);
}

std::vector<std::uint64_t> numbers_of_every_width() {
  std::mt19937_64 random(1);
  std::vector<std::uint64_t> all{0};
  for (unsigned shift = 0; shift < 64; ++shift) {
    all.push_back(UINT64_MAX >> shift);
    all.push_back(std::uint64_t{1} << shift);
    for (int i = 0; i < 20; ++i)
      all.push_back(random() >> shift);
  }
  return all;
}

struct one_of_each {
  int negative;
  bool flag;
  object_id absent;
  object_id present;
  std::string text;
  std::vector<std::uint32_t> list;
  std::map<std::string, int> table;
  std::optional<int> none;
  std::shared_ptr<const std::string> some;
};

} // namespace

BOOST_AUTO_TEST_SUITE(codec_test)

BOOST_AUTO_TEST_CASE(a_number_is_seven_bits_a_byte_whatever_follows_it) {
  for (const auto number : numbers_of_every_width()) {
    const auto bytes = codec::encode(number);
    BOOST_REQUIRE_EQUAL(bytes, byte_by_byte(number));
    for (const auto& rest : {""s, "\1"s, std::string(12, '\xff')}) {
      const auto whole = bytes + rest;
      codec::decoder in(whole);
      BOOST_REQUIRE_EQUAL(in.next<std::uint64_t>(), number);
      BOOST_REQUIRE_EQUAL(in.left(), rest.size());
    }
  }
}

BOOST_AUTO_TEST_CASE(a_number_that_is_cut_short_or_does_not_end_is_malformed) {
  for (std::size_t size = 0; size <= 12; ++size) {
    const std::string endless(size, '\x81');
    BOOST_CHECK_THROW(codec::decode<std::uint64_t>(endless), codec::malformed);
    if (size >= varint::longest)
      BOOST_CHECK_THROW(codec::decode<std::uint64_t>(endless + '\1'), codec::malformed);
  }
}

// The head's files and jobs' histories hold these.
BOOST_AUTO_TEST_CASE(each_kind_of_field_keeps_its_bytes) {
  const auto bytes = codec::encode(one_of_each{
      -2, true, {}, {1, 2}, "hi", {300}, {{"k", 5}}, {}, std::make_shared<std::string>("s")});
  BOOST_TEST(bytes == "\xfe\xff\xff\xff\xff\xff\xff\xff\xff\1"
                      "\1"
                      "\0"
                      "\1\1\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0"
                      "\2hi"
                      "\1\xac\2"
                      "\1\1k\5"
                      "\0"
                      "\1\1s"s);
  BOOST_TEST(codec::encode(codec::decode<one_of_each>(bytes)) == bytes);
}

BOOST_AUTO_TEST_CASE(values_follow_each_other_with_no_gap) {
  std::string expected;
  std::string appended;
  std::string roomy;
  std::size_t used = 0;
  for (const auto number : numbers_of_every_width()) {
    const std::string text(number % 2000, 'x');
    expected += byte_by_byte(number) + byte_by_byte(text.size()) + text;
    codec::append(appended, number, text);
    used = codec::write_after(roomy, used, number, text);
  }
  BOOST_TEST((appended == expected));
  BOOST_TEST((roomy.substr(0, used) == expected));
}

BOOST_AUTO_TEST_SUITE_END()

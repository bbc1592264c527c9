// Tables of shapes that no program would write.
#include <troupe/troupe.hpp>

#include "core/shape_matcher.hpp"
#include "core/state_json.hpp"
#include "support/checks.hpp"

BOOST_AUTO_TEST_SUITE(damaged_shapes_test)

BOOST_AUTO_TEST_CASE(a_structure_that_has_itself_for_two_fields_is_shown_as_bytes) {
  const std::string bytes(400, 'a');
  troupe::detail::reader in(bytes);
  troupe::stored_form form(
      {{troupe::detail::shape_kind::structure, "4loop", 0, 1, {{"left", 0}, {"right", 0}}}});
  BOOST_TEST(form.read(in, bytes.size())["hex"].get<std::string>().size() == 2 * bytes.size());
}

BOOST_AUTO_TEST_CASE(a_string_that_has_parts_is_refused) {
  const auto& own = troupe::detail::shape_of<std::string>();
  troupe::detail::shape_table table;
  table.add(own);
  auto stored = table.all();
  stored.front().parts.push_back({"", 0});
  BOOST_TEST(test::contains(test::message_of<troupe::error>(
                                [&] { troupe::detail::shape_matcher(stored).match_state(own); }),
                            "cannot be read"));
}

BOOST_AUTO_TEST_CASE(a_number_of_no_bytes_is_refused) {
  const std::vector<troupe::detail::stored_shape> stored{
      {troupe::detail::shape_kind::signed_integer, "i", 0, 0, {}}};
  BOOST_CHECK_THROW(troupe::detail::shape_matcher{stored}, troupe::error);
}

BOOST_AUTO_TEST_SUITE_END()

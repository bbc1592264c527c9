// Graphs of tasks, whose results pass between workers with no word from their node.
#include <random>

#include "work.hpp"

using namespace test;
using troupe::ref;
using troupe::submit;

namespace {

enum class oddity : std::uint8_t { none, dies, dawdles, throws, has_a_child };

/// A value that no rerun repeats, and those that its task was given.
struct knot {
  std::uint64_t value = 0;
  std::uint64_t left = 0;
  std::uint64_t right = 0;
};

knot tie(oddity odd, const tally& deaths, const knot& left, const knot& right) {
  static std::mt19937_64 random{std::random_device()()};
  if (odd == oddity::dies && deaths.count() == 0) {
    deaths.add();
    std::raise(SIGKILL);
  }
  if (odd == oddity::dawdles)
    std::this_thread::sleep_for(100ms);
  if (odd == oddity::throws)
    work::fail("a bad knot");
  if (odd == oddity::has_a_child)
    submit<work::square>(2).get();
  return {random(), left.value, right.value};
}

/// Rows of two, each of which needs both of the row before. Every `period`th is odd.
std::vector<ref<knot>> weave(oddity odd, std::size_t period, const std::string& files) {
  std::vector<ref<knot>> knots(2, troupe::put(knot{}));
  for (std::size_t at = 2; at < 4000; ++at)
    knots.push_back(submit<tie>(at % period == 0 ? odd : oddity::none,
                                tally{files + std::to_string(at)}, knots[at - 2],
                                knots[(at - 2) ^ 1U]));
  return knots;
}

long mismatches(oddity odd, std::size_t period, const std::string& files) {
  const auto knots = troupe::get(weave(odd, period, files));
  long count = 0;
  for (std::size_t at = 2; at < knots.size(); ++at)
    if (knots[at].left != knots[at - 2].value || knots[at].right != knots[(at - 2) ^ 1U].value)
      ++count;
  return count;
}

using row = std::vector<long>;

row filled(std::size_t count, long number) { return row(count, number); }

/// Throws unless each input has one number throughout.
row blend(std::size_t count, std::span<const long> left, const row& right) {
  for (const auto each : {left, std::span(right)})
    if (std::ranges::count(each, each.front()) != std::ssize(each))
      work::fail("a row is not whole");
  return filled(count, (left.front() + 2 * right.front()) % 1'000'003);
}

} // namespace

BOOST_AUTO_TEST_SUITE(graphs_test)

BOOST_FIXTURE_TEST_CASE(each_task_is_given_its_inputs_one_value_whatever_the_others_do, job) {
  for (const auto odd : {oddity::none, oddity::dies, oddity::dawdles, oddity::has_a_child}) {
    BOOST_TEST(mismatches(odd, 701, new_tally().path + '-') == 0);
    BOOST_TEST(submit<mismatches>(odd, 701, new_tally().path + '-').get() == 0);
  }
}

BOOST_FIXTURE_TEST_CASE(an_error_reaches_all_that_depends_on_it_and_nothing_else, job) {
  const auto knots = weave(oddity::throws, 3000, new_tally().path);
  BOOST_TEST(contains(error_in<troupe::task_failed>(knots.back()), "a bad knot"));
  BOOST_TEST(knots[3001].get().left == knots[2999].get().value);
}

BOOST_FIXTURE_TEST_CASE(results_of_middling_and_changing_sizes_arrive_whole, job) {
  for (const std::size_t width : {1, 50}) {
    std::vector<ref<row>> rows;
    row expected;
    for (std::size_t at = 0; at < 1000; ++at) {
      // From just under 16 KiB to over 64, in runs of about one size.
      const auto count = 2000 + at / 100 * 900 + at % 3 * 40;
      if (at < width) {
        rows.push_back(submit<filled>(count, expected.emplace_back(at + 1)));
        continue;
      }
      rows.push_back(
          submit<blend>(count, rows[at - width], rows[at - width + at % 2 * (width / 2)]));
      expected.push_back((expected[at - width] + 2 * expected[at - width + at % 2 * (width / 2)]) %
                         1'000'003);
    }
    for (std::size_t at = 0; at < rows.size(); ++at)
      BOOST_REQUIRE(rows[at].get() == filled(2000 + at / 100 * 900 + at % 3 * 40, expected[at]));
  }
}

BOOST_AUTO_TEST_CASE(the_nodes_that_pass_an_object_on_may_die_as_they_do) {
  constexpr long count = 4'000'000;
  const std::vector<std::string> readers{"b", "c", "d", "e", "f", "g"};
  cluster nodes(std::vector<std::string>(7, "cpus = 1"));
  const troupe::runtime job(nodes.options());
  for (const bool kills : {false, true}) {
    const auto object = work::settled(submit<work::numbers>({.node = "a"}, count));
    std::vector<ref<long>> sums;
    sums.reserve(readers.size());
    for (const auto& name : readers)
      sums.push_back(submit<work::sum>({.node = name}, object));
    if (kills) {
      std::this_thread::sleep_for(30ms);
      nodes.kill("b");
      nodes.kill("c");
    }
    BOOST_TEST(troupe::get(sums) == row(readers.size(), work::sum_to(count)));
  }
}

BOOST_AUTO_TEST_SUITE_END()

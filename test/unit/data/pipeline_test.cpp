#include "data/pipeline.hpp"

#include <random>

#include <troupe/data.hpp>

#include <sys/fsuid.h>

#include "data/files.hpp"
#include "data/packer.hpp"
#include "support/checks.hpp"
#include "support/folder.hpp"

using namespace test;

BOOST_AUTO_TEST_SUITE(pipeline_test)

using namespace troupe::data;

namespace {

using numbers = std::vector<std::int64_t>;
using texts = std::vector<std::string>;

const std::atomic<bool> never_stopped = false;

template <class T> recipe listed(const dataset<T>& elements) {
  auto whole = with_output(elements.typed());
  for (auto& each : whole.steps)
    each.files = list_files(each);
  return whole;
}

template <class T> void pour(troupe::data::detail::cursor_ptr from, std::vector<T>& into) {
  packer chunks(std::move(from), 0);
  for (chunk got; !got.about.last;) {
    got = chunks.next({});
    troupe::detail::reader in(*got.bytes);
    for (auto left = got.about.count; left > 0; --left)
      into.push_back(troupe::detail::read<T>(in));
  }
}

template <class T> std::vector<T> whole_of(const dataset<T>& elements, std::uint64_t epoch = 0) {
  std::vector<T> all;
  for (auto&& each : read_here(elements, epoch))
    all.push_back(std::move(each));
  return all;
}

template <class T> std::vector<T> by_splits(const dataset<T>& elements) {
  const pipeline steps(listed(elements), "here");
  const auto shape = pipeline::metadata_of(listed(elements));
  std::vector<T> all;
  for (std::uint64_t repetition = 0; repetition < shape.repetitions; ++repetition)
    for (std::uint64_t index = 0; index < shape.splits.at(0); ++index)
      pour(steps.open(0, never_stopped, {0, repetition, index}), all);
  return all;
}

template <class T>
std::vector<T> shard_for(const dataset<T>& elements, sharding mode, int shard, int shards = 2) {
  std::vector<T> all;
  pour(pipeline(shard_of(listed(elements), mode, shards, shard), "here").open(0, never_stopped),
       all);
  return all;
}

template <class T> std::vector<T> sorted(std::vector<T> all) {
  std::sort(all.begin(), all.end());
  return all;
}

template <class Body> std::string refusal_of(Body body) {
  const auto problem = thrown<failed>(body);
  return to_string(problem.code()) + ": " + problem.what();
}

std::int64_t plus(std::int64_t number, std::int64_t more) { return number + more; }
bool is_odd(std::int64_t number) { return number % 2 != 0; }
numbers repeated(std::int64_t number) {
  return numbers(static_cast<std::size_t>(number % 3), number);
}
std::int64_t joined(std::pair<std::int64_t, std::int64_t> both) {
  return both.first * 1000 + both.second;
}
std::int64_t refuse_seven(std::int64_t number) {
  return number == 7 ? throw std::out_of_range("seven") : number;
}

struct letters {
  std::string text;

  std::size_t splits() const { return text.size(); }
  std::string read(std::size_t split) const { return std::string(2, text[split]); }
};

struct corpus : folder {
  std::string add(const std::string& name, const std::string& text) const {
    std::ofstream(*this / name, std::ios::binary) << text;
    return *this / name;
  }
};

} // namespace

BOOST_AUTO_TEST_CASE(each_step_does_what_it_says) {
  BOOST_TEST(whole_of(range(-2, 2).map<plus>(10)) == (numbers{8, 9, 10, 11}));
  BOOST_TEST(whole_of(range(6).filter<is_odd>()) == (numbers{1, 3, 5}));
  BOOST_TEST(whole_of(range(4).flat_map<repeated>()) == (numbers{1, 2, 2}));
  BOOST_TEST((whole_of(range(3).repeat(2).batch(4)) == std::vector<numbers>{{0, 1, 2, 0}, {1, 2}}));
  BOOST_TEST(whole_of(range(2).repeat().take(5)) == (numbers{0, 1, 0, 1, 0}));
  BOOST_TEST(whole_of(range(8).shard(3, 1)) == (numbers{1, 4, 7}));
  BOOST_TEST(whole_of(zip(range(1, 9), range(2)).map<joined>()) == (numbers{1000, 2001}));
  BOOST_TEST(whole_of(from_vector(texts{"a", std::string(5000, 'b')})).at(1) ==
             std::string(5000, 'b'));
  BOOST_TEST((by_splits(from_source(letters{"ab"})) == std::vector{'a', 'a', 'b', 'b'}));
  BOOST_TEST(
      (whole_of(range(2).map<is_odd>().shuffle(1).batch(2)).at(0) == std::vector{false, true}));
  BOOST_TEST(whole_of(range(5, 2).repeat()).empty());
  BOOST_TEST(whole_of(range(1).filter<is_odd>().repeat()).empty());
  BOOST_TEST(by_splits(range(INT64_MAX - 2, INT64_MAX)) == (numbers{INT64_MAX - 2, INT64_MAX - 1}));
}

BOOST_AUTO_TEST_CASE(a_shuffle_follows_from_its_seed_and_epoch) {
  const auto mixed = range(100).shuffle(20, 5);
  BOOST_TEST(sorted(whole_of(mixed)) == whole_of(range(100)));
  BOOST_TEST(whole_of(mixed) == whole_of(mixed));
  BOOST_TEST(whole_of(mixed) != whole_of(mixed, 1));
  BOOST_TEST(whole_of(mixed) != whole_of(range(100).shuffle(20, 6)));
  for (const auto& twice : {whole_of(mixed.repeat(2)), by_splits(mixed.repeat(2))})
    BOOST_TEST(numbers(twice.begin(), twice.begin() + 100) !=
               numbers(twice.begin() + 100, twice.end()));
}

BOOST_AUTO_TEST_CASE(the_splits_of_any_pipeline_have_the_elements_of_the_whole) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](unsigned bound) { return static_cast<std::int64_t>(random() % bound); };
    const auto source = [&] { return range(0, below(30), {.split_size = below(8)}); };
    auto steps = source();
    for (auto left = below(5); left > 0; --left) {
      const auto size = 1 + below(4);
      const std::array choices{steps.map<plus>(size),
                               steps.filter<is_odd>(),
                               steps.flat_map<repeated>(),
                               steps.batch(size).flat_map<std::identity{}>(),
                               steps.shuffle(size, seed),
                               steps.repeat(size - 1),
                               steps.take(below(25)),
                               steps.shard(size, below(4) % size),
                               steps.zip(source()).map<joined>()};
      steps = choices.at(static_cast<std::size_t>(below(choices.size())));
    }
    BOOST_TEST_CONTEXT(describe(*steps.steps()))
    BOOST_REQUIRE(sorted(by_splits(steps)) == sorted(whole_of(steps)));
  }
}

BOOST_AUTO_TEST_CASE(strings_reuse_only_small_memory_and_keep_nothing_of_earlier_ones) {
  const texts given{std::string(100'000, 'a'), "b", std::string(50, 'c'), "", "e"};
  auto from = read_here(from_vector(given).map<[](std::string text) { return text; }>().batch(2));
  std::vector<texts> got;
  for (const auto& batch : from) {
    got.push_back(batch);
    BOOST_TEST((batch[0].capacity() < 100'000) == (got.size() > 1));
  }
  BOOST_TEST((got == std::vector<texts>{{given[0], "b"}, {given[2], ""}, {"e"}}));
}

BOOST_AUTO_TEST_CASE(splits_end_with_batches_where_positions_are_known) {
  const auto batches = range(0, 100, {.split_size = 7}).shard(2, 1).map<plus>(1).batch(3).repeat(2);
  BOOST_TEST((by_splits(batches) == whole_of(batches)));
  BOOST_TEST(pipeline::metadata_of(listed(batches)).splits.at(0) == 9U);
  BOOST_TEST(describe(listed(batches)) ==
             "range(100).shard(2, 1).map<pipeline_test::plus>().batch(3).repeat(2)");
}

BOOST_FIXTURE_TEST_CASE(lines_are_the_same_wherever_the_splits_fall, corpus) {
  add("a", "\xef\xbb\xbfone\r\n\r\ntwo\rstill\n");
  add("b", "");
  add("c", "\n\xef\xbb\xbf kept\nno newline");
  add("d", "\xef\xbb\xbf");
  add("e", std::string("nul\0\r\n", 6));
  std::filesystem::create_directory(*this / "f");
  const texts expected{
      "one", "", "two\rstill", "", "\xef\xbb\xbf kept", "no newline", std::string("nul\0", 4)};
  BOOST_TEST(whole_of(lines(*this / "*")) == expected);
  for (std::int64_t bytes = 1; bytes < 60; ++bytes)
    BOOST_TEST(by_splits(lines(*this / "*", {.split_size = bytes})) == expected);
}

BOOST_FIXTURE_TEST_CASE(a_line_of_100_mb_belongs_to_the_split_where_it_starts, corpus) {
  texts expected{"first", "", "last"};
  expected[1].resize(100'000'000, 'x');
  const auto file = add("long", expected[0] + '\n' + expected[1] + "\r\n" + expected[2]);
  for (const std::int64_t bytes : {0, 100'000, 100'000'007})
    BOOST_TEST((by_splits(lines(file, {.split_size = bytes})) == expected));
}

BOOST_FIXTURE_TEST_CASE(records_have_a_fixed_size, corpus) {
  add("a[1]", "abcdef");
  add("b", "ghij");
  BOOST_TEST(by_splits(records({*this / "a[1]", *this / "b"}, 2, {.split_size = 2})) ==
             (texts{"ab", "cd", "ef", "gh", "ij"}));
  BOOST_TEST((by_splits(records<std::array<char, 2>>(*this / "b")).at(1) == std::array{'i', 'j'}));
  BOOST_TEST(contains(refusal_of([&] { whole_of(records(*this / "*", 3)); }),
                      "/b' has 4 bytes, which is no whole number of 3-byte records"));
}

BOOST_FIXTURE_TEST_CASE(a_file_that_cannot_be_read_is_named, corpus) {
  const auto why = [](const std::string& pattern) {
    return refusal_of([&] { whole_of(lines(pattern)); });
  };
  BOOST_TEST(why(*this / "no") ==
             "not_found: cannot read '" + *this / "no" + "': No such file or directory");
  BOOST_TEST(why(*this / "*.txt") == "not_found: no file matches '" + *this / "*.txt'");
  BOOST_TEST(why(path()) == "not_found: no file matches '" + path() + "'");
  BOOST_TEST(contains(why(add("wide", "\xff\xfe.")), "is UTF-16"));
  const pipeline steps(listed(lines(add("cut", "one\ntwo\n"))), "here");
  add("cut", "one\n");
  texts got;
  BOOST_TEST(
      contains(refusal_of([&] { pour(steps.open(0, never_stopped), got); }), "/cut' had 8 bytes"));
  BOOST_TEST(got == texts{"one"});
}

BOOST_FIXTURE_TEST_CASE(two_stars_match_at_every_depth_and_a_folder_means_its_files, corpus) {
  std::filesystem::create_directories(*this / "x/y");
  std::filesystem::create_directory_symlink("..", *this / "x/y/up");
  for (const char* name : {"a.txt", "x/b.txt", "x/y/c.txt", "x/y/d.log", "x/.hidden.txt"})
    add(name, std::string(name) + '\n');
  const auto matched = [&](const char* pattern) { return whole_of(lines(*this / pattern)); };
  BOOST_TEST(matched("**/*.txt") == (texts{"a.txt", "x/b.txt", "x/y/c.txt"}));
  BOOST_TEST(matched("**/y/*.log") == texts{"x/y/d.log"});
  for (const char* all_of_x : {"x", "x/", "x/**", "[x]", "x/**/**"})
    BOOST_TEST(matched(all_of_x) == (texts{"x/b.txt", "x/y/c.txt", "x/y/d.log"}), all_of_x);
  BOOST_TEST(matched("x/y/*").size() == 3U);

  std::filesystem::permissions(path(), std::filesystem::perms::all);
  std::filesystem::permissions(*this / "x/y", std::filesystem::perms::none);
  // Root may read anything.
  ::setfsuid(65534);
  const auto refusal = refusal_of([&] { matched("**/*.txt"); });
  ::setfsuid(::geteuid());
  std::filesystem::permissions(*this / "x/y", std::filesystem::perms::owner_all);
  BOOST_TEST(contains(refusal, "/x/y': Permission denied"));
}

BOOST_AUTO_TEST_CASE(a_step_that_throws_is_named_after_the_elements_before_it) {
  numbers got;
  const auto problem = thrown<troupe::task_failed>([&] {
    for (const auto each : read_here(range(5, 9).map<refuse_seven>().map<plus>(0)))
      got.push_back(each);
  });
  BOOST_TEST(got == (numbers{5, 6}));
  BOOST_TEST(problem.function() == "map<pipeline_test::refuse_seven>");
  BOOST_TEST((problem.type() == "std::out_of_range" && problem.text() == "seven"));
}

BOOST_AUTO_TEST_CASE(a_count_that_makes_no_sense_is_refused) {
  BOOST_TEST(refusal_of([] { range(5).batch(0); }) ==
             "invalid_argument: the count of batch is 0; it must be 1 or more");
  BOOST_TEST(contains(refusal_of([] { range(5).take(-1); }), "take is -1"));
  BOOST_TEST(contains(refusal_of([] { range(5).shard(2, 2); }), "no shard 2"));
  BOOST_TEST(contains(refusal_of([] { records("a", 0); }), "record is 0"));
  BOOST_TEST(contains(refusal_of([] { published<int>("p").take(1); }), "is published"));
}

BOOST_FIXTURE_TEST_CASE(static_modes_divide_elements_or_files, corpus) {
  add("a", "1\n2\n");
  add("b", "3\n");
  add("c", "4\n");
  const auto text = lines(*this / "*");
  BOOST_TEST(shard_for(text, sharding::data, 1) == (texts{"2", "4"}));
  BOOST_TEST((shard_for(range(6).batch(2), sharding::data, 1) == std::vector<numbers>{{2, 3}}));
  for (const auto mode : {sharding::file, sharding::file_or_data}) {
    BOOST_TEST(shard_for(text, mode, 0) == (texts{"1", "2", "4"}));
    BOOST_TEST(
        contains(refusal_of([&] { shard_for(text, mode, 0, 4); }), "invalid_argument: lines("));
  }
  BOOST_TEST(contains(refusal_of([] { shard_for(range(4), sharding::file, 0); }), "not_found"));
  BOOST_TEST(shard_for(range(4), sharding::file_or_data, 1) == (numbers{1, 3}));
  BOOST_TEST(shard_for(range(4).shard().repeat(2), sharding::hint, 1) == (numbers{1, 3, 1, 3}));
  BOOST_TEST(shard_for(range(2), sharding::hint, 1) == (numbers{0, 1}));
  BOOST_TEST(shard_for(range(2).shard(), sharding::off, 1) == (numbers{0, 1}));
}

BOOST_AUTO_TEST_SUITE_END()

#include <troupe/gang.hpp>

#include "cluster/reading.hpp"

using namespace test;

BOOST_FIXTURE_TEST_SUITE(data_test, job)

namespace {

using data::sharding;

std::int64_t square(std::int64_t number) { return number * number; }
std::int64_t counted(std::int64_t number, const tally& runs) {
  runs.add();
  return number;
}
std::string padded(std::int64_t number, std::size_t bytes) {
  return std::string(bytes, static_cast<char>('a' + number % 26));
}
std::string padded_and_counted(std::int64_t number, const tally& runs) {
  return padded(counted(number, runs), 300'000);
}
std::int64_t parse(const std::string& line) { return std::stol(line); }
std::int64_t crash_at_three(std::int64_t number) {
  if (number == 3)
    std::raise(SIGSEGV);
  return number;
}
std::int64_t own_pid(std::int64_t) { return ::getpid(); }

integers read_in_rank(troupe::gang&, sharding mode) {
  return all_of(data::range(90), {.sharding = mode, .job = to_string(mode)});
}

std::size_t node_count() { return troupe::nodes().size(); }

} // namespace

BOOST_AUTO_TEST_CASE(each_element_comes_once_for_each_repetition) {
  const auto batches = data::range(100).map<square>().batch(3).repeat(5);
  auto serial = data::read_here(batches);
  const auto expected = in_order(next_of(serial));
  BOOST_TEST(expected.size() == 170U);
  BOOST_TEST((all_of(batches, {.sharding = sharding::dynamic}) == expected));
  BOOST_TEST((all_of(batches, {.targets = data::target_workers::local}) == expected));
  BOOST_TEST(all_of(data::range(0)).empty());
  BOOST_TEST(all_of(data::range(3).map<[](auto number) { return number + 1; }>()) ==
             (integers{1, 2, 3}));
  BOOST_TEST(data::dispatcher().overview().iterations.empty());
}

BOOST_AUTO_TEST_CASE(an_empty_pass_ends_a_dataset_without_end_however_it_is_read) {
  const auto nothing = data::range(20).filter<[](auto) { return false; }>().repeat();
  for (const auto mode : {sharding::dynamic, sharding::off}) {
    BOOST_TEST(all_of(nothing, {.sharding = mode}).empty());
    BOOST_TEST(
        all_of(nothing, {.sharding = mode, .job = to_string(mode), .cache = 100, .trainer = "t"})
            .empty());
    BOOST_TEST(contains(failure_of([&] { all_of(nothing, {.sharding = mode, .consumers = 1}); }),
                        "a pass of this one is empty"));
  }
}

BOOST_AUTO_TEST_CASE(a_reader_may_move_to_another_thread_and_end_there) {
  auto from = data::read(data::range(5));
  BOOST_TEST(in_order(std::async(std::launch::async, [&] { return next_of(from); }).get()) ==
             counting(5));
}

BOOST_AUTO_TEST_CASE(large_elements_come_whole_by_either_way) {
  for (const bool shared_memory : {true, false})
    BOOST_TEST((all_of(data::range(2).map<padded>(5'000'000), {.shared_memory = shared_memory}) ==
                std::vector{padded(0, 5'000'000), padded(1, 5'000'000)}));
  auto from = data::read(data::range(5).repeat());
  from.next();
  BOOST_TEST(contains(read_file("/proc/self/maps"), "memfd:troupe-data"));
}

BOOST_AUTO_TEST_CASE(without_sharding_every_worker_gives_all_and_readers_divide_that) {
  const data::read_options options{.sharding = sharding::off, .job = "both"};
  auto first = data::read(data::range(200'000), options);
  const auto begun = next_of(first, 1);
  auto second = std::async([&] { return all_of(data::range(200'000), options); });
  const auto rest = next_of(first);
  BOOST_TEST((in_order(begun + rest + second.get()) == counting(200'000, node_count())));
}

BOOST_AUTO_TEST_CASE(static_shards_make_up_the_whole) {
  const folder files;
  for (int file = 0; file < 4; ++file)
    std::ofstream(files / std::to_string(file)) << 2 * file << '\n' << 2 * file + 1;
  const auto parsed = data::lines(files / "*").shard().map<parse>();
  for (const auto mode : {sharding::file, sharding::data, sharding::file_or_data, sharding::hint})
    BOOST_TEST(all_of(parsed, {.sharding = mode}) == counting(8));
  BOOST_TEST(contains(failure_of([] { data::read(data::range(3), {.sharding = sharding::file}); }),
                      "not_found: range(3) has a source without files"));
}

BOOST_AUTO_TEST_CASE(the_ranks_of_a_gang_share_a_job_or_read_their_own_nodes_shard) {
  const auto nodes = static_cast<int>(node_count());
  const troupe::gang_options one_each{.ranks = nodes, .map_by = troupe::map_by::node};
  const auto shared = troupe::run_gang<read_in_rank>(one_each, sharding::dynamic);
  BOOST_TEST(in_order(std::accumulate(shared.begin(), shared.end(), integers{}, test::operator+)) ==
             counting(90));
  const auto shards = troupe::run_gang<read_in_rank>(one_each, sharding::data);
  for (int rank = 0; rank < nodes; ++rank)
    BOOST_TEST(shards.at(static_cast<std::size_t>(rank)) ==
               all_of(data::range(90).shard(nodes, rank)));
}

BOOST_AUTO_TEST_CASE(a_reader_that_leaves_early_leaves_the_rest_and_each_epoch_is_whole) {
  const auto elements = data::range(1000).shuffle(50);
  integers got;
  for (int reader = 0; reader < 3; ++reader) {
    auto from = data::read(elements, {.job = "shared"});
    for (const auto each : from)
      if (got.push_back(each); got.size() % 100 == 0)
        break;
    // What is only compared with the end has not been read.
    BOOST_TEST((from.begin() != from.end()));
    got = got + next_of(from, 7);
    BOOST_TEST((from.begin() != from.end()));
  }
  BOOST_TEST(in_order(got + all_of(elements, {.job = "shared"})) == counting(1000));
  BOOST_TEST(all_of(elements, {.job = "shared"}).empty());
  BOOST_TEST(all_of(elements, {.job = "shared", .epoch = 1}) == counting(1000));
  BOOST_TEST(contains(failure_of([] { data::read(data::range(1), {.job = "shared"}); }),
                      "invalid_argument: data job 'shared' exists with dataset"));
}

BOOST_AUTO_TEST_CASE(a_job_whose_files_have_changed_says_so) {
  const folder files;
  for (const auto* line : {"one\n", "two\n"}) {
    std::ofstream(files / "log", std::ios::app) << line;
    BOOST_TEST(all_of(data::lines(files / "log"), {.job = line}).back() + '\n' == line);
  }
  BOOST_TEST(contains(failure_of([&] { data::read(data::lines(files / "log"), {.job = "one\n"}); }),
                      "so their files or arguments differ"));
}

BOOST_AUTO_TEST_CASE(withdrawing_a_dataset_leaves_plain_reads_of_its_steps_alone) {
  data::publish(data::range(200'000), "numbers");
  auto from = data::read(data::range(200'000));
  data::withdraw("numbers");
  BOOST_TEST((in_order(next_of(from)) == counting(200'000)));
}

BOOST_AUTO_TEST_CASE(workers_stay_only_so_far_ahead_of_a_slow_reader) {
  const auto runs = new_tally();
  auto from =
      data::read(data::range(100'000).map<padded_and_counted>(runs), {.threads = 1, .prefetch = 2});
  // Each worker has two chunks, and the reader two of each.
  const auto ahead = 4 * node_count();
  for (std::size_t read = 1; read <= 20; ++read) {
    from.next();
    runs.wait_for(read + ahead);
    BOOST_TEST(runs.count() == read + ahead);
  }
}

BOOST_AUTO_TEST_CASE(faults_in_files_and_steps_reach_the_reader_by_name) {
  const folder files;
  BOOST_TEST(contains(failure_of([&] { data::read(data::lines(files / "absent")); }),
                      "not_found: cannot read '" + files / "absent'"));
  BOOST_TEST(contains(failure_of([&] { data::read(data::lines(files / "*.txt")); }),
                      "not_found: no file matches '" + files / "*.txt'"));
  std::ofstream(files / "words") << "1\ntwo\n";
  const auto problem =
      thrown<troupe::task_failed>([&] { all_of(data::lines(files / "*").map<parse>()); });
  BOOST_TEST(contains(problem.what(), "map<data_test::parse> threw std::invalid_argument on node"));
  BOOST_TEST(
      contains(failure_of([] { data::read(data::from_vector(std::vector<char>(33 << 20))); }),
               "over the limit of 32"));
  BOOST_TEST(
      contains(failure_of([] { data::read(data::range(1), {.prefetch = 0}); }), "prefetch is 0"));
}

BOOST_AUTO_TEST_CASE(a_step_that_crashes_its_worker_fails_the_read_and_no_later_one) {
  const auto problem = failure_of([] { all_of(data::range(20).map<crash_at_three>()); });
  BOOST_TEST(contains(problem, "aborted: data worker"));
  BOOST_TEST(contains(problem, "SIGSEGV"));
  BOOST_TEST(contains(problem, "crash_at_three"));
  BOOST_TEST(all_of(data::range(20)) == counting(20));
}

BOOST_AUTO_TEST_CASE(killed_workers_lose_and_repeat_nothing) {
  for (const auto mode : {sharding::dynamic, sharding::data}) {
    const auto size = 1'000'000;
    auto from = data::read(data::range(size).zip(data::range(size).map<own_pid>()),
                           {.sharding = mode, .threads = 1, .prefetch = 2});
    std::vector<char> seen(size);
    std::set<std::int64_t> killed;
    for (int count = 1; const auto& [number, pid] : from) {
      ++seen.at(static_cast<std::size_t>(number));
      if (++count % 150'000 == 0 && killed.insert(pid).second)
        ::kill(static_cast<int>(pid), SIGKILL);
    }
    BOOST_TEST(killed.size() >= 2U);
    BOOST_TEST(std::count(seen.begin(), seen.end(), 1) == size);
  }
}

BOOST_AUTO_TEST_CASE(consumers_get_neighbouring_elements_from_each_worker_in_turn) {
  const auto elements = data::range(1'000'000).zip(data::range(1'000'000).map<own_pid>()).repeat();
  std::vector<data::reader<std::pair<std::int64_t, std::int64_t>>> consumers;
  consumers.reserve(3);
  for (int each = 0; each < 3; ++each)
    consumers.push_back(data::read(
        elements, {.sharding = sharding::off, .job = "rounds", .consumers = 3, .consumer = each}));
  std::map<std::int64_t, std::int64_t> next_from;
  for (int step = 0; step < 60; ++step) {
    const auto [number, pid] = consumers[0].next().value();
    BOOST_TEST(number == std::exchange(next_from[pid], number + 3));
    for (std::size_t each = 1; each < 3; ++each)
      BOOST_TEST(
          (consumers[each].next() == std::pair(number + static_cast<std::int64_t>(each), pid)));
  }
  BOOST_TEST(next_from.size() == node_count());
  consumers.pop_back();
  BOOST_TEST(contains(failure_of([&] { next_of(consumers[0]); }),
                      "aborted: consumer 2 of data job 'rounds' has left"));
}

BOOST_AUTO_TEST_CASE(workers_without_a_split_skip_their_turns) {
  const auto one_split = data::range(700).repeat().shard(1, 0);
  auto from = data::read(one_split, {.consumers = 1});
  BOOST_TEST(next_of(from, 700) == counting(700));
}

BOOST_AUTO_TEST_CASE(trainers_share_what_is_computed_once) {
  const auto runs = new_tally();
  const auto elements = data::range(1'000'000).map<padded_and_counted>(runs).repeat();
  data::read_options options{
      .job = "cached", .cache = 100 << 20, .trainer = "first", .prefetch = 2};
  auto first = data::read(elements, options);
  next_of(first, 30);
  options.trainer = "second";
  auto second = data::read(elements, options);
  next_of(second, 30);
  // Either may have had all of its own from one worker.
  BOOST_TEST(runs.count() <= 33 * node_count());
  BOOST_TEST(contains(
      failure_of([&] { all_of(elements, {.job = "small", .cache = 1000, .trainer = "t"}); }),
      "invalid_argument: an element has 300008 bytes, and the cache is"));
  BOOST_TEST(contains(failure_of([&] { data::read(elements, {.job = "nameless", .cache = 1000}); }),
                      "invalid_argument"));
}

BOOST_AUTO_TEST_CASE(the_dispatchers_client_has_a_call_for_each_operation) {
  const data::dispatcher service;
  BOOST_TEST(service.get_config().workers.size() == node_count());
  const auto dataset = service.register_dataset("text", {.splits = {1}}, "mine");
  BOOST_TEST(service.get_definition(dataset) == "text");
  BOOST_TEST(service.get_metadata(dataset).splits.size() == 1U);
  const auto job = service.get_or_create_job({dataset, "j"});
  const auto client = service.get_or_create_iteration({job}).client;
  const auto task = service.worker_heartbeat({.name = "w"}).new_tasks.at(0).id;
  BOOST_TEST(service.get_workers().at(0).name == "w");
  BOOST_TEST(service.get_pool("").in_use);
  service.worker_died("", "w", "of age");
  service.worker_update({task, false, {service.get_split({task}).granted.value().serial}});
  BOOST_TEST(service.client_heartbeat({client}).finished);
  BOOST_TEST(
      contains(failure_of([&] { service.maybe_remove_task(task, 0, 0); }), "failed_precondition"));
  service.release_client({client});
  service.remove_worker("", "w");
  service.remove_job("j");
  service.remove_dataset(dataset);
  BOOST_TEST((service.get_workers().empty() && service.overview().datasets.empty()));
}

BOOST_AUTO_TEST_SUITE_END()

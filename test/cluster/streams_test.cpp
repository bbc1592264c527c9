// Streams and channels.
#include <random>
#include <ranges>

#include <troupe/testing.hpp>

#include "core/limits.hpp"
#include "work.hpp"

BOOST_AUTO_TEST_SUITE(streams_test)

using namespace test;
using namespace troupe;

namespace {

using numbers = std::vector<long>;

void die_in_first_run() {
  this_task::id();
  if (this_task::attempt() == 0)
    std::raise(SIGKILL);
}

stream<long> count_to(long last, long dies_at) {
  for (long next = 1; next <= last; ++next) {
    if (next == dies_at)
      die_in_first_run();
    co_yield next;
  }
}

stream<long> count_for_ever(const tally& thousands, const tally& ends) {
  const std::shared_ptr<void> at_the_end(nullptr, [&](void*) { ends.add(); });
  for (long next = 0;; ++next) {
    if (next % 1000 == 0)
      thousands.add();
    co_yield next;
  }
}

stream<std::string> one_then_wait(const tally& gate) {
  co_yield "first";
  gate.wait_for();
  throw std::out_of_range("no second");
}

stream<unsigned> draw_then_die(const tally& gate) {
  co_yield std::random_device()();
  gate.wait_for();
  die_in_first_run();
  co_yield 0;
}

stream<ref<numbers>> store_each(int count) {
  while (count-- > 0)
    co_yield put(work::numbers(co_await put(std::size_t{20'000})));
}

template <class Range> numbers all_of(Range&& elements) {
  numbers all;
  for (const long each : elements)
    all.push_back(each);
  return all;
}

long sum_in_task(long last) {
  long sum = 0;
  for (const long each : submit<count_to>(last, last / 3)) {
    if (each == last / 2)
      die_in_first_run();
    sum += each;
  }
  return sum;
}

stream<std::string_view> halves(const std::string& text) {
  co_yield std::string_view(text).substr(0, text.size() / 2);
  co_yield std::string_view(text).substr(text.size() / 2);
}

long read_further_when_rerun() {
  long sum = 0;
  for (const long each : submit<count_to>(10'000, 0)) {
    sum += each;
    if (this_task::attempt() == 0)
      break;
  }
  die_in_first_run();
  return sum;
}

struct dispenser {
  std::string ballast;
  long given = 0;

  stream<long> give(long count, long dies_at) {
    while (count-- > 0) {
      if (++given == dies_at)
        die_in_first_run();
      co_yield given;
    }
  }
  long total() const { return given; }
};

struct publisher {
  std::string ballast;
  channel<long> news{};
  long sent = 0;

  void publish(long dies_at) {
    news.send(++sent);
    if (sent == dies_at)
      die_in_first_run();
  }
  void replace_and_crash() {
    news = {};
    after(10ms).get();
    std::abort();
  }
  void finish() const { news.close(); }
  subscription<long> join(std::uint64_t position) const { return news.subscribe(position); }
  std::uint64_t size() const { return news.size(); }
};

struct listener {
  std::string ballast;
  subscription<long> source;
  numbers heard{};
  promise<numbers> all{};

  promise<numbers> listen() {
    self<listener>().call_when<&listener::hear>(source.arrival());
    return all;
  }
  void hear() {
    const auto latest = source.take();
    heard.insert(heard.end(), latest.begin(), latest.end());
    latest.empty() ? all.set_value(heard) : void(listen());
  }
};

} // namespace

BOOST_FIXTURE_TEST_CASE(no_element_is_lost_or_repeated_when_its_task_is_killed, job) {
  BOOST_TEST((all_of(submit<count_to>(100'000, 54'321)) == work::numbers(100'000)));
  BOOST_TEST(all_of(submit<count_to>(0, 0)).empty());
  BOOST_TEST(all_of(count_to(3, 0)) == work::numbers(3));
}

BOOST_FIXTURE_TEST_CASE(nor_when_its_reader_is, job) {
  BOOST_TEST(submit<sum_in_task>(30'000).get() == work::sum_to(30'000));
}

BOOST_FIXTURE_TEST_CASE(a_task_waits_for_its_reader_and_ends_with_it, job) {
  const auto thousands = new_tally();
  const auto ends = new_tally();
  {
    auto endless = submit<count_for_ever>(thousands, ends);
    BOOST_TEST(endless.next().value() == 0);
    thousands.wait_for(2);
    after(300ms).get();
    BOOST_TEST(thousands.count() * 1000 <= 2 * limits::stream_window + 1000);
    for (const long each : endless)
      if (each == 20'000)
        break;
    BOOST_TEST(endless.next().value() == 20'001);
  }
  BOOST_TEST(eventually([&] { return ends.count() == 1; }));
}

BOOST_FIXTURE_TEST_CASE(an_element_comes_at_once_and_an_error_after_it, job) {
  const auto gate = new_tally();
  auto words = submit<one_then_wait>(gate);
  BOOST_TEST(words.next().value() == "first");
  BOOST_TEST(!words.arrival().ready());
  gate.add();
  BOOST_CHECK_THROW(words.next(), std::out_of_range);
}

BOOST_FIXTURE_TEST_CASE(a_rerun_that_differs_from_what_was_read_is_an_error, job) {
  const auto gate = new_tally();
  auto seen = submit<draw_then_die>(gate);
  seen.next();
  gate.add();
  BOOST_TEST(contains(message_of<task_failed>([&] { seen.next(); }), "yielded other elements"));
}

BOOST_FIXTURE_TEST_CASE(a_reader_that_goes_further_when_it_is_rerun_starts_over, job) {
  BOOST_TEST(submit<read_further_when_rerun>().get() == work::sum_to(10'000));
}

BOOST_FIXTURE_TEST_CASE(views_arrive_as_their_owners, job) {
  stream<std::string> parts = submit<halves>("abcd");
  BOOST_TEST(parts.next().value() == "ab");
  BOOST_TEST(parts.next().value() == "cd");
}

BOOST_FIXTURE_TEST_CASE(elements_keep_their_refs_alive, job) {
  int count = 0;
  for (const auto& each : submit<store_each>(50))
    count += work::sum(each.get()) == work::sum_to(20'000) ? 1 : 0;
  BOOST_TEST(count == 50);
}

BOOST_FIXTURE_TEST_CASE(a_methods_stream_does_not_wait_and_counts_once, job) {
  for (const std::size_t ballast : {0U, 200'000U}) {
    const auto own = spawn<dispenser>(std::string(ballast, 'x'));
    auto unread = own.call<&dispenser::give>(100'000, 77'777);
    static_cast<void>(own.call<&dispenser::give>(10, 0));
    BOOST_TEST(own.call<&dispenser::total>().get(patience) == 100'010);
    testing::kill(own);
    BOOST_TEST((all_of(unread) == work::numbers(100'000)));
    BOOST_TEST(own.call<&dispenser::total>().get() == 100'010);
  }
}

BOOST_FIXTURE_TEST_CASE(every_subscriber_gets_each_element_once_whatever_is_killed, job) {
  for (const std::size_t size : {0U, 200'000U}) {
    const std::string ballast(size, 'x');
    const auto own = spawn<publisher>(ballast);
    const auto other = spawn<listener>(ballast, own.call<&publisher::join>(0U));
    const auto heard = other.call<&listener::listen>();
    for (int i = 0; i < 3000; ++i)
      own.tell<&publisher::publish>(1234);
    testing::kill(other);
    own.tell<&publisher::finish>();
    BOOST_TEST((heard.get(patience) == work::numbers(3000)));
    BOOST_TEST(own.call<&publisher::size>().get() == 3000U);
    auto late = own.call<&publisher::join>(2997U).get();
    BOOST_TEST(late.next().value() == 2998);
    BOOST_TEST(late.position() == 2998U);
    BOOST_TEST(all_of(put(late).get()) == (numbers{2999, 3000}));
  }
}

BOOST_FIXTURE_TEST_CASE(an_actor_outlives_a_call_that_dropped_its_channel_and_was_undone, job) {
  const auto own = spawn<publisher>("");
  own.call<&publisher::publish>(0).get();
  BOOST_CHECK_THROW(own.call<&publisher::replace_and_crash>().get(patience), worker_crashed);
  BOOST_CHECK_NO_THROW(own.call<&publisher::publish>(0).get(patience));
  BOOST_CHECK_NO_THROW(own.call<&publisher::size>().get(patience));
}

BOOST_FIXTURE_TEST_CASE(readers_of_a_channel_do_not_disturb_each_other, job) {
  const channel<long> news;
  for (const long each : work::numbers(100'000))
    news.send(each);
  news.close();
  std::vector readers{news.subscribe(0), news.subscribe(5), news.subscribe(60'000)};
  for (int round = 0; round < 8; ++round) {
    for (auto& each : readers) {
      const auto from = static_cast<long>(each.position());
      const auto latest = each.take();
      BOOST_TEST(
          std::ranges::equal(latest, std::views::iota(from + 1) | std::views::take(latest.size())));
      BOOST_TEST(latest.empty() == (from == 100'000));
    }
  }
}

BOOST_FIXTURE_TEST_CASE(a_channel_that_is_never_closed_does_not_seem_whole, job) {
  const auto own = spawn<publisher>("");
  auto news = own.call<&publisher::join>(0U).get();
  own.tell<&publisher::publish>(0);
  own.stop();
  BOOST_TEST(news.next().value() == 1);
  BOOST_CHECK_THROW(news.next(), broken_promise);
  const std::string huge(limits::stream_element_bytes, 'x');
  BOOST_TEST(contains(message_of<error>([&] { channel<std::string>().send(huge); }), "16 MiB"));
}

BOOST_AUTO_TEST_SUITE_END()

// Values, function objects and exceptions, between real processes.
#include <cereal/types/polymorphic.hpp>

#include <troupe/eigen.hpp>
#include <troupe/testing.hpp>

#include "support/test_cluster.hpp"

namespace values {

struct model {
  double spot = 100;
  virtual ~model() = default;
  virtual double price() const { return spot; }
  template <class Archive> void serialize(Archive& archive) { archive(spot); }
};

struct with_jump : model {
  double jump = 20;
  double price() const override { return spot - jump; }
  template <class Archive> void serialize(Archive& archive) {
    archive(cereal::base_class<model>(this), jump);
  }
};

struct overdrawn : std::runtime_error {
  long balance = 0;
  explicit overdrawn(long balance = 0) : runtime_error("overdrawn"), balance(balance) {}
  template <class Archive> void serialize(Archive& archive) { archive(balance); }
};

} // namespace values

CEREAL_REGISTER_TYPE(values::with_jump)

BOOST_FIXTURE_TEST_SUITE(values_test, test::job)

using namespace test;
using namespace troupe;
using namespace values;

namespace {

double price_of(const model& priced) { return priced.price(); }
double price_by_pointer(const std::shared_ptr<model>& priced) { return priced->price(); }

struct order {
  bool descending = false;
  bool operator()(int a, int b) const { return descending ? b < a : a < b; }
};
int first_of(const std::set<int, order>& all) { return *all.begin(); }

struct tally_of_words : std::map<std::string, long> {
  long calls = 0;
  long note(const std::string& word) { return ++(*this)[word] * 10 + ++calls; }
  template <class Archive> void serialize(Archive& archive) {
    archive(cereal::base_class<map>(this), calls);
  }
};

struct accumulator {
  /// Too large to save after each call.
  std::vector<double> table = std::vector<double>(100'000);
  long double sum = 0;
  long double add(double more) { return sum += more; }
};

struct indexed_twice {
  std::shared_ptr<long> by_number = std::make_shared<long>(0);
  std::shared_ptr<long> by_name = by_number;
  long deposit(long amount) {
    *by_number += amount;
    return *by_name;
  }
};

struct child {
  std::weak_ptr<std::string> parent;
};
std::string parent_of(const child& own) { return *own.parent.lock(); }
bool are_one(const std::shared_ptr<int>& a, const std::shared_ptr<int>& b) { return a == b; }

struct scale {
  double factor = 1;
  double operator()(double x, double offset) const { return factor * x + offset; }
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): a Map by value must work too.
const double* address_in(Eigen::Map<const Eigen::MatrixXd> matrix) { return matrix.data(); }
bool reads_in_place(const Eigen::Map<const Eigen::MatrixXd>& matrix,
                    const std::vector<ref<std::vector<double>>>& neighbour) {
  // Both lie in the store's one mapping, far from any heap.
  const auto distance = reinterpret_cast<std::intptr_t>(address_in(matrix)) -
                        reinterpret_cast<std::intptr_t>(neighbour[0].view().data());
  return std::abs(distance) < 10'000'000 && matrix(299, 299) == 1;
}
double trace_of(const Eigen::Ref<const Eigen::MatrixXd>& matrix) { return matrix.trace(); }

struct unlisted : std::out_of_range {
  using out_of_range::out_of_range;
};
void withdraw(long balance) { throw overdrawn(balance); }
void withdraw_below(long balance) { submit<withdraw>(balance).get(); }
void withdraw_with_fee() try { withdraw_below(-5); } catch (overdrawn& problem) {
  problem.balance -= 1;
  throw;
}
struct device_error : std::system_error {
  using system_error::system_error;
  device_error() : system_error(std::error_code()) {}
  template <class Archive> void serialize(Archive&) {}
};
void use_device() { throw device_error(EIO, std::generic_category()); }
void throw_unlisted() { throw unlisted("too far"); }
std::uintmax_t size_of_file(const std::string& path) { return std::filesystem::file_size(path); }

} // namespace

BOOST_AUTO_TEST_CASE(a_derived_object_is_never_sliced) {
  const with_jump derived;
  BOOST_TEST(submit<price_of>(derived).get() == 80);
  BOOST_TEST(submit<price_of>(put(derived)).get() == 80);
  BOOST_TEST(map<price_of>(std::vector{derived}).at(0) == 80);
  BOOST_TEST(submit<price_by_pointer>(std::make_shared<with_jump>()).get() == 80);
  const model& base = derived;
  BOOST_TEST(contains(message_of<error>([&] { submit<price_of>(base); }), "would be sliced"));
}

BOOST_AUTO_TEST_CASE(arguments_keep_their_order_and_what_they_share) {
  BOOST_TEST(submit<first_of>(std::set<int, order>({1, 5, 9}, order{true})).get() == 9);
  const auto shared = std::make_shared<int>();
  BOOST_TEST(submit<are_one>(shared, shared).get());
  const auto parent = std::make_shared<std::string>("alive");
  BOOST_TEST(submit<parent_of>(child{parent}).get() == "alive");
}

BOOST_AUTO_TEST_CASE(an_actor_comes_back_with_all_of_its_state) {
  const auto words = spawn<tally_of_words>({.checkpoint_every = 1});
  const auto total = spawn<accumulator>();
  const auto account = spawn<indexed_twice>({.checkpoint_every = 1});
  for (int i = 1; i <= 20; ++i)
    total.call<&accumulator::add>(i).get();
  words.call<&tally_of_words::note>("a").get();
  account.call<&indexed_twice::deposit>(100).get();
  testing::kill_workers();
  BOOST_TEST(words.call<&tally_of_words::note>("a").get() == 22);
  BOOST_TEST(total.call<&accumulator::add>(0).get() == 210);
  BOOST_TEST(account.call<&indexed_twice::deposit>(50).get() == 150);
}

BOOST_AUTO_TEST_CASE(a_function_object_is_a_task_or_the_body_of_a_map) {
  BOOST_TEST(submit(scale{3}, 2, put(1.0)).get() == 7);
  BOOST_TEST(submit(
                 {.retries = 0}, [](int x) { return x + 1; }, 1)
                 .get() == 2);
  BOOST_TEST(map(scale{2}, std::vector{1, 2}, 0.5) == (std::vector{2.5, 4.5}));
  BOOST_TEST(map({.name = "scaling"}, scale{}, std::vector{1}, 0).at(0) == 1);
}

BOOST_AUTO_TEST_CASE(an_eigen_map_reads_its_matrix_in_place) {
  const Eigen::MatrixXd matrix = Eigen::MatrixXd::Identity(300, 300);
  const std::vector neighbour{put(std::vector<double>(10'000))};
  BOOST_TEST(submit<reads_in_place>(put(matrix), neighbour).get());
  BOOST_TEST(submit<trace_of>(2 * matrix.topLeftCorner(4, 4)).get() == 8);
  BOOST_TEST(map<trace_of>(std::vector{matrix}).at(0) == 300);
}

BOOST_AUTO_TEST_CASE(an_exception_is_caught_as_itself_and_as_task_failed) {
  send_exceptions<overdrawn>();
  const auto refused = submit<withdraw_below>(-5);
  const auto own = thrown<overdrawn>([&] { refused.get(); });
  BOOST_TEST((own.balance == -5 && std::string(own.what()) == "overdrawn"));
  BOOST_TEST(thrown<task_failed>([&] { refused.get(); }).type() == "values::overdrawn");
  BOOST_TEST(contains(error_in<error>(refused), "withdraw threw values::overdrawn"));
  BOOST_CHECK_EXCEPTION(refused.get(), std::exception, [](const std::exception& any) {
    return contains(any.what(), "withdraw threw");
  });
}

BOOST_AUTO_TEST_CASE(an_exception_keeps_its_code_and_what_a_handler_has_changed) {
  send_exceptions<overdrawn, device_error>();
  BOOST_TEST(thrown<overdrawn>([] { submit<withdraw_with_fee>().get(); }).balance == -6);
  BOOST_TEST(
      (thrown<device_error>([] { submit<use_device>().get(); }).code() == std::errc::io_error));
}

BOOST_AUTO_TEST_CASE(a_standard_exception_needs_no_mention) {
  BOOST_TEST(error_in<std::out_of_range>(submit<throw_unlisted>()) == "too far");
  using std::filesystem::filesystem_error;
  const auto here = thrown<filesystem_error>([] { size_of_file("/no/such"); });
  const auto there = thrown<filesystem_error>([] { submit<size_of_file>("/no/such").get(); });
  BOOST_TEST((there.code() == here.code() && there.path1() == here.path1()));
  BOOST_TEST(there.what() == here.what());
}

BOOST_AUTO_TEST_SUITE_END()

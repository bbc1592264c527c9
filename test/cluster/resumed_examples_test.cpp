// The examples give their usual answers, however often their drivers are killed.
#include <random>
#include <regex>

#include "support/test_cluster.hpp"

using namespace test;

namespace {

using command = std::vector<std::string>;
using std::chrono::steady_clock;

/// For each of six examples, alone and on a cluster.
constexpr int least_kills = 9;

class trial {
public:
  trial(command words, const cluster* nodes) : words_(std::move(words)), nodes_(nodes) {
    settings_.merge(nodes != nullptr ? nodes->environment()
                                     : variables{{"TROUPE_STATE_DIR", files_.path()}});
    const auto before = executions();
    const auto began = steady_clock::now();
    usual_ = run(words_, settings_);
    usual_time_ = steady_clock::now() - began;
    usual_executions_ = executions() - before;
    BOOST_REQUIRE_MESSAGE(usual_.status == 0, usual_.err);
  }

  /// `is_countable` unless finished work may rightly run again: a task whose large result is left
  /// to be made again, or a rank whose gang is unfinished.
  void kill_and_resume(bool is_countable) {
    for (int kills = 0; kills < least_kills;) {
      for (int left = 3; left > 0 && interrupt(); --left)
        ++kills;
      const auto before = executions();
      const auto last = run(words_, settings_);
      BOOST_REQUIRE_MESSAGE(last.status == 0 && last.out == usual_.out, last.err);
      std::smatch taken;
      if (!std::regex_search(last.err, taken, std::regex("resumes with ([0-9]+) finished")))
        continue;
      if (is_countable && nodes_ != nullptr)
        BOOST_TEST(executions() - before <= usual_executions_ - std::stol(taken[1]));
    }
  }

private:
  /// False if it has ended first.
  bool interrupt() {
    process driver(words_, settings_);
    std::this_thread::sleep_for(usual_time_ * std::uniform_real_distribution(0.0, 0.5)(dice_));
    driver.signal(SIGKILL);
    const auto ended = driver.wait();
    if (ended.status == 128 + SIGKILL)
      return true;
    BOOST_REQUIRE_MESSAGE(ended.status == 0 && ended.out == usual_.out, ended.err);
    return false;
  }

  /// Of all jobs so far, which have ended.
  long executions() const {
    if (nodes_ == nullptr)
      return 0;
    BOOST_REQUIRE(eventually([this] { return nodes_->status()["jobs"].empty(); }));
    long total = 0;
    for (const auto& each : nodes_->status().value("nodes", nlohmann::json()))
      total += each["finished"].get<long>();
    return total;
  }

  command words_;
  const cluster* nodes_;
  folder files_;
  variables settings_{{"TROUPE_RESUME", "trial"}};
  finished usual_;
  steady_clock::duration usual_time_{};
  long usual_executions_ = 0;
  std::mt19937 dice_{1};
};

void try_everywhere(const command& words, bool is_countable) {
  trial(words, nullptr).kill_and_resume(is_countable);
  const cluster nodes;
  trial(words, &nodes).kill_and_resume(is_countable);
}

} // namespace

BOOST_AUTO_TEST_SUITE(resumed_examples_test)

BOOST_AUTO_TEST_CASE(ep) { try_everywhere({"ep", "26"}, true); }
BOOST_AUTO_TEST_CASE(uts) { try_everywhere({"uts", "T3"}, true); }
BOOST_AUTO_TEST_CASE(wordcount) { try_everywhere({"wordcount", "/usr/include/c++"}, false); }
BOOST_AUTO_TEST_CASE(bank) { try_everywhere({"bank", "3000"}, true); }
BOOST_AUTO_TEST_CASE(jacobi) { try_everywhere({"jacobi", "64", "10000", "2"}, false); }
BOOST_AUTO_TEST_CASE(train) { try_everywhere({"train", "50000", "8"}, false); }

BOOST_AUTO_TEST_SUITE_END()

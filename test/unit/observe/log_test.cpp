#include "observe/log.hpp"

#include <csignal>

#include <sys/wait.h>
#include <unistd.h>

#include "observe/recent.hpp"
#include "support/checks.hpp"

BOOST_AUTO_TEST_SUITE(log_test)

BOOST_AUTO_TEST_CASE(a_log_that_nobody_reads_does_not_end_the_program) {
  const pid_t child = ::fork();
  if (std::array<int, 2> ends{}; child == 0) {
    std::signal(SIGPIPE, SIG_DFL);
    if (::pipe(ends.data()) != 0 || ::dup2(ends[1], STDERR_FILENO) < 0 || ::close(ends[0]) != 0)
      ::_exit(1);
    troupe::observe::write_log(troupe::level::critical, "anyone?");
    ::_exit(0);
  }
  int status = -1;
  BOOST_REQUIRE_EQUAL(::waitpid(child, &status, 0), child);
  BOOST_TEST(status == 0);
}

BOOST_AUTO_TEST_CASE(only_the_end_of_the_log_is_kept_in_memory) {
  using namespace troupe::observe;
  for (int i = 0; i < 100'000; ++i)
    remember(troupe::level::info, std::to_string(i));
  const auto kept = lines_after(0);
  BOOST_TEST(kept.size() < 10'000U);
  BOOST_TEST(kept.back().text == "99999");
  BOOST_TEST(lines_after(kept[kept.size() - 3].time).size() == 2U);
}

BOOST_AUTO_TEST_SUITE_END()

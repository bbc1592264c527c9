#include "observe/log.hpp"

#include <csignal>

#include <sys/wait.h>
#include <unistd.h>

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

BOOST_AUTO_TEST_SUITE_END()

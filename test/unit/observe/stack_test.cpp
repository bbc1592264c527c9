#include "observe/stack.hpp"

#include "support/checks.hpp"

using troupe::observe::readable_stack;

BOOST_AUTO_TEST_SUITE(stack_test)

BOOST_AUTO_TEST_CASE(only_the_users_frames_are_shown) {
  BOOST_TEST(readable_stack("crashed\tlibruntime/src/worker/crash_handler.cpp:88\n"
                            "abort\t\n"
                            "_Z5parsev\tmain.cpp:3\n"
                            "operator()\tinclude/troupe/detail/invoke.hpp:70\n"
                            "apply\t/usr/include/c++/12/tuple:1852\n"
                            "_ZN6troupe6worker6invokeEv\t\n"
                            "start_thread\t\n") == "  at abort\n  at parse() (main.cpp:3)");
}

BOOST_AUTO_TEST_CASE(a_task_that_was_inlined_without_debug_information_is_still_named) {
  BOOST_TEST(test::contains(readable_stack("abort\t\n"
                                           "_ZN6troupe6detail6remoteIvXadL_Z5parsevEEiJEE3runEv\t\n"
                                           "_ZN6troupe6worker6invokeEv\t\n"),
                            "parse"));
}

BOOST_AUTO_TEST_CASE(a_recursion_is_shown_once) {
  BOOST_TEST(readable_stack("dig\ta:1\ndig\ta:1\ndig\ta:1\nstart\ta:2\n") ==
             "  at dig (a:1), 3 times\n  at start (a:2)");
}

BOOST_AUTO_TEST_SUITE_END()

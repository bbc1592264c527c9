// co_await takes a ref
#include <troupe/troupe.hpp>

troupe::async<> wait_a_little() { co_await std::suspend_always(); }

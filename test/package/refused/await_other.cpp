// co_await takes a ref
#include <troupe/troupe.hpp>

troupe::async<long> read(troupe::promise<long> answer) {
  const long given = co_await answer;
  co_return given;
}

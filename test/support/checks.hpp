#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <thread>

#include <boost/test/unit_test.hpp>

using namespace std::chrono_literals;

namespace test {

/// Far longer than anything should take, on however loaded a machine.
#ifdef __SANITIZE_THREAD__
constexpr auto patience = 300s;
#else
constexpr auto patience = 60s;
#endif

template <class Condition> bool eventually(Condition holds) {
  for (const auto deadline = std::chrono::steady_clock::now() + patience; !holds();) {
    if (std::chrono::steady_clock::now() > deadline)
      return false;
    std::this_thread::sleep_for(5ms);
  }
  return true;
}

/// Shows the whole text when it fails.
inline boost::test_tools::predicate_result contains(std::string_view text, std::string_view part) {
  boost::test_tools::predicate_result found(text.find(part) != std::string_view::npos);
  found.message() << "\n  wanted: " << part << "\n  in: " << text;
  return found;
}

/// The `Error` that `body` throws. Anything else fails the test.
template <class Error, class Body> Error thrown(Body&& body) {
  try {
    body();
  } catch (const Error& problem) {
    return problem;
  }
  throw std::logic_error("nothing was thrown");
}

template <class Error, class Body> std::string message_of(Body&& body) {
  return thrown<Error>(body).what();
}

/// The message of the `Error` that a ref holds.
template <class Error, class Ref> std::string error_in(const Ref& ref) {
  return message_of<Error>([&] { ref.get(patience); });
}

} // namespace test

// Troupe inside a program's own Boost.Asio loop, with Troupe's log in the program's spdlog sinks.
#include <iostream>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <spdlog/spdlog.h>

#include <troupe/troupe.hpp>

long square(long x) { return x * x; }

troupe::async<> square_twice(long x) {
  const long once = co_await troupe::submit<square>(x);
  const long twice = co_await troupe::submit<square>(once);
  std::cout << "by a coroutine: " << twice << '\n';
}

int main() {
  troupe::set_log_handler([](troupe::level severity, std::string_view line) {
    spdlog::log(static_cast<spdlog::level::level_enum>(severity), "from troupe: {}", line);
  });
  // Before the runtime, so that it outlasts every action.
  boost::asio::io_context loop;
  {
    const troupe::runtime runtime;
    // The loop runs for as long as any copy of this lives.
    const auto poster = [&] {
      return [&loop, work = boost::asio::make_work_guard(loop)](auto part) {
        boost::asio::post(loop, std::move(part));
      };
    };
    troupe::submit<square>(3).on_ready([post = poster()](const troupe::ref<long>& result) {
      post([result] { std::cout << "by a callback: " << result.get() << '\n'; });
    });
    square_twice(3).start(poster());
    troupe::log(troupe::level::info, "the loop starts");
    loop.run();
  }
  troupe::set_log_handler({});
}

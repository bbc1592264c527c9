#include "observe/printer.hpp"

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>

#include <unistd.h>

#include "observe/log.hpp"

namespace troupe::observe {

void printer::print(int stream, std::string text, std::function<void(bool)> printed) {
  writer_.run([stream, text = std::move(text), printed = std::move(printed)] {
    // Through stdio, so that it takes its place among the driver's own buffered output.
    std::FILE* file = stream == 1 ? stdout : stderr;
    const bool written =
        std::fwrite(text.data(), 1, text.size(), file) == text.size() && std::fflush(file) == 0;
    const int problem = written ? 0 : errno;
    if (!written && file == stdout)
      output_problem_ = problem;
    // This thread has its signals blocked.
    if (problem == EPIPE)
      ::kill(::getpid(), SIGPIPE);
    printed(problem == EPIPE);
  });
}

void printer::catch_up() {
  writer_.catch_up(std::chrono::seconds(1));
  await_log();
}

} // namespace troupe::observe

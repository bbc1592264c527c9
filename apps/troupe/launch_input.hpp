/// Carries the launcher's standard input to rank 0, by way of an actor that holds a little of it.
#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <thread>

#include "core/descriptor.hpp"

namespace troupe::cli {

/// The launcher's end.
class standard_input {
public:
  /// With `repeats`, what has been read is kept in a temporary file, and each offer starts with it.
  explicit standard_input(bool repeats);

  /// It is /dev/null.
  bool is_empty() const { return is_empty_; }

  /// Passes it on under that name while the result lives, unless the name is empty.
  std::jthread offer(const std::string& name);

private:
  /// Waits for the bytes that follow `offset`. Empty at the end, or if it is told to stop.
  std::string read_from(std::uint64_t offset, const std::stop_token& stop);

  bool is_empty_ = false;
  bool ended_ = false;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> kept_{nullptr, std::fclose};
};

/// Rank 0's end.
class input_pipe {
public:
  explicit input_pipe(const std::string& name);

  /// For the program.
  int outlet() const { return outlet_.get(); }

  /// Gives why the input was cut short, or nothing.
  std::string finish();

private:
  descriptor outlet_;
  std::string problem_;
  std::jthread filling_;
};

} // namespace troupe::cli

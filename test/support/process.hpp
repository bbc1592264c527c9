#pragma once

#include <csignal>
#include <map>
#include <string>
#include <vector>

#include "support/folder.hpp"

namespace test {

using variables = std::map<std::string, std::string>;

struct finished {
  /// 128 plus the signal, if one ended it.
  int status;
  std::string out;
  std::string err;
};

/// A child process, which does not outlive this object or this process.
class process {
public:
  /// A first word without a slash names a program of this build. The child inherits none of
  /// Troupe's own environment variables.
  explicit process(std::vector<std::string> words, const variables& extra = {});
  process(const process&) = delete;
  process& operator=(const process&) = delete;
  ~process();

  int pid() const { return pid_; }
  void signal(int number) const;
  std::string out() const { return read_file(files_ / "out"); }
  std::string err() const { return read_file(files_ / "err"); }
  finished wait();

private:
  folder files_;
  int pid_ = 0;
  bool reaped_ = false;
};

inline finished run(std::vector<std::string> words, const variables& extra = {}) {
  return process(std::move(words), extra).wait();
}

/// A command that runs that one with a terminal, and prints all that it shows there.
inline std::vector<std::string> on_a_terminal(std::vector<std::string> words) {
  words.insert(words.begin(),
               {"/usr/bin/env", "python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])"});
  return words;
}

/// False for a zombie too.
bool is_alive(int pid);

/// Waits for that.
bool all_end(const std::vector<int>& pids);

std::vector<int> children_of(int pid);

/// No file of that process can grow past that size, as if its disk were full.
void cap_files(int pid, std::uint64_t bytes);

} // namespace test

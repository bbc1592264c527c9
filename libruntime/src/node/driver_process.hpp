#pragma once

#include <array>

#include "core/descriptor.hpp"
#include "core/program_folder.hpp"
#include "node/job_calls.hpp"

namespace troupe::node {

/// The process of a submitted job's driver. It ends with the thread that has started it.
class driver_process {
public:
  /// Throws `error`.
  driver_process(process_plan plan, const program_files& program);
  driver_process(const driver_process&) = delete;
  driver_process& operator=(const driver_process&) = delete;
  ~driver_process();

  /// Adds what it prints until the deadline to the report, and its end. It returns sooner with
  /// either that or much output.
  void watch(instant deadline, const std::string& node, driver_report& report);

private:
  bool has_ended() const;
  /// Gives how much it has read.
  std::size_t read_output(int wait_ms);

  int pid_ = 0;
  /// Standard output and error, and the lines that they have left unfinished.
  std::array<descriptor, 2> pipes_;
  std::array<std::string, 2> unsent_;
};

} // namespace troupe::node

#pragma once

#include <filesystem>

#include "core/descriptor.hpp"
#include "durable/host_keeper.hpp"
#include "protocol/host_setup.hpp"

namespace troupe::durable {

/// A process of a group's executable that never runs `main`: a host, or a trial.
class host_process {
public:
  /// `lifeline` is set to this end of its socket, which becomes readable when it has ended or has
  /// something to say. Throws `error`.
  host_process(const protocol::host_setup& setup, const std::string& name,
               const std::filesystem::path& program, descriptor& lifeline);
  host_process(const host_process&) = delete;
  host_process& operator=(const host_process&) = delete;
  ~host_process();

  int pid() const { return pid_; }
  void kill() const;
  /// Kills it, and waits for that.
  host_exit reap(int lifeline);

private:
  int pid_ = 0;
};

} // namespace troupe::durable

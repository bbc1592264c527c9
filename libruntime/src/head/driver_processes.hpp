#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "head/registry.hpp"
#include "net/network.hpp"
#include "protocol/driver_setup.hpp"

namespace troupe::head {

/// The processes that are detached actors' drivers. Make, use and destroy it on the network's
/// thread.
class driver_processes {
public:
  using exit_handler = std::function<void(actor_id, std::uint64_t run, const driver_exit& how)>;

  /// `common` has all but what is an actor's own.
  driver_processes(net::network& net, protocol::driver_setup common, exit_handler exited)
      : net_(net), common_(std::move(common)), exited_(std::move(exited)) {}
  driver_processes(const driver_processes&) = delete;
  driver_processes& operator=(const driver_processes&) = delete;
  /// Kills them all.
  ~driver_processes();

  /// If the process cannot start, the exit handler hears of that later.
  void start(const driver_order& order, const std::filesystem::path& program);
  void kill(std::uint64_t run);
  /// Zero if it has none.
  int pid_of(actor_id actor) const;

private:
  struct process {
    actor_id actor;
    int pid;
    bool is_trial;
    std::unique_ptr<net::watch> lifeline;
  };

  void reap(std::uint64_t run);

  net::network& net_;
  protocol::driver_setup common_;
  exit_handler exited_;
  std::map<std::uint64_t, process> running_;
};

} // namespace troupe::head

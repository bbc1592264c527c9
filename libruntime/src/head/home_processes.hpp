#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "head/registry.hpp"
#include "net/network.hpp"
#include "protocol/home_setup.hpp"

namespace troupe::head {

/// The processes that are detached actors' homes. Make, use and destroy it on the network's thread.
class home_processes {
public:
  using exit_handler = std::function<void(actor_id, std::uint64_t run, const std::string& how)>;

  /// `common` has all but what is an actor's own.
  home_processes(net::network& net, protocol::home_setup common, exit_handler exited)
      : net_(net), common_(std::move(common)), exited_(std::move(exited)) {}
  home_processes(const home_processes&) = delete;
  home_processes& operator=(const home_processes&) = delete;
  /// Kills them all.
  ~home_processes();

  /// One that cannot start exits, later.
  void start(const home_order& order, const std::filesystem::path& program);
  void kill(std::uint64_t run);
  /// Zero if it has none.
  int pid_of(actor_id actor) const;

private:
  struct process {
    actor_id actor;
    int pid;
    std::unique_ptr<net::watch> lifeline;
  };

  void reap(std::uint64_t run);

  net::network& net_;
  protocol::home_setup common_;
  exit_handler exited_;
  std::map<std::uint64_t, process> running_;
};

} // namespace troupe::head

#pragma once

#include "core/thread_pool.hpp"
#include "durable/host_process.hpp"
#include "net/network.hpp"

namespace troupe::durable {

struct host_exited {
  std::uint64_t run;
  host_exit how;
};

/// Where a node's hosts come from.
struct host_source {
  /// It has all but what is a host's own.
  protocol::host_setup common;
  /// Gives the folder of the program with that hash, which stays while the pointer lives. It may
  /// have to fetch that from the head, and throws `error`.
  std::function<std::shared_ptr<const std::filesystem::path>(const std::string&)> program;
};

/// A node's hosts. It tells the network `host_exited`. Make, use and destroy it on the network's
/// thread.
class host_pool final : public host_launcher {
public:
  host_pool(net::network& net, host_source source) : net_(net), source_(std::move(source)) {}
  ~host_pool() { fetchers_.stop(); }

  void start_host(const host_order& order) override;
  void kill_host(std::uint64_t run) override;
  int pid_of(std::uint64_t run) override;

private:
  struct host {
    std::shared_ptr<const std::filesystem::path> program;
    /// Unset while its program is being fetched.
    std::optional<host_process> process;
    std::unique_ptr<net::watch> lifeline;
  };

  void start_process(const host_order& order, std::shared_ptr<const std::filesystem::path> program);
  void end(std::uint64_t run, host_exit how);

  net::network& net_;
  host_source source_;
  std::map<std::uint64_t, host> hosts_;
  /// What is posted may outlast this.
  std::shared_ptr<void> is_alive_ = std::make_shared<bool>();
  thread_pool fetchers_{{.most_threads = 2}};
};

/// The job of the host that has that group on that node.
object_id job_of_host(group_id group, bool is_entity, const std::string& node);

} // namespace troupe::durable

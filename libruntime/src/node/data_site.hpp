#pragma once

#include <troupe/dispatcher.hpp>

#include "core/thread_pool.hpp"
#include "data/site.hpp"
#include "node/service_link.hpp"

namespace troupe::data {

/// A real process's link to the dispatcher, which it makes at its first call, and its connections.
class process_site final : public site {
public:
  explicit process_site(config::cluster cluster) : cluster_(std::move(cluster)) {}
  explicit process_site(std::string socket) : socket_(std::move(socket)) {}
  ~process_site() override;

  /// That of the present job, shared by all who hold it. Throws `error` if no runtime exists.
  static std::shared_ptr<process_site> of_job();

  /// Empty for an embedded node, which has no ports. Throws `error`.
  std::optional<std::string> secret() const;
  std::unique_ptr<connection> dial(const worker_info& worker, bool shared_memory,
                                   const std::atomic<bool>& stop) override;

private:
  void post(command next) override;
  std::unique_ptr<connection> connect(const worker_info& worker, bool shared_memory);

  std::optional<config::cluster> cluster_;
  std::string socket_;
  std::shared_ptr<net::interrupter> ending_ = std::make_shared<net::interrupter>();
  std::mutex mutex_;
  std::optional<node::service_link<ds::to_dispatcher>> link_;
  std::optional<net::dialler> dialler_;
  /// A dial goes on here after its reader has given it up.
  std::optional<thread_pool> dials_;
};

/// Equal for the processes that can reach each other's Unix sockets.
const std::string& machine_name();

} // namespace troupe::data

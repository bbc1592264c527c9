#include "node/head_dialling.hpp"

#include <thread>

#include <fmt/core.h>

#include "net/stream.hpp"
#include "protocol/errors.hpp"

namespace troupe::node {

void head_unreachable(const config::cluster& cluster, const std::string& cause) {
  protocol::raise({.kind = protocol::failure_kind::cluster_unreachable,
                   .text = fmt::format("cannot reach {}: {}", describe_head(cluster), cause),
                   .node = cluster.head});
}

void reach_head(const config::cluster& cluster, const std::function<void()>& dial) {
  for (const auto deadline = steady_clock::now() + limits::node_silence;;
       std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    try {
      return dial();
    } catch (const net::link_error& problem) {
      if (!problem.not_listening)
        head_unreachable(cluster, problem.what());
      if (steady_clock::now() > deadline)
        head_unreachable(cluster, std::string(problem.what()) + "; start it with `troupe up`");
    }
  }
}

} // namespace troupe::node

#include "api/data_worker_host.hpp"

#include <thread>

#include <poll.h>

#include <troupe/context.hpp>

#include "core/time.hpp"
#include "data/data_worker.hpp"
#include "data/socket_connection.hpp"
#include "net/peer_listener.hpp"
#include "node/data_site.hpp"
#include "observe/log.hpp"

namespace troupe::data {
namespace {

constexpr std::chrono::milliseconds watch_time{100};

worker_info describe_here(std::string pool, std::string name) {
  worker_info self{.pool = std::move(pool),
                   .name = std::move(name),
                   .node = this_task::node(),
                   .machine = machine_name(),
                   .started = wall_clock_ns()};
  for (const auto& each : nodes()) {
    if (each.name == self.node) {
      self.host = config::parse_address(each.address).value_or(config::address{}).host;
      self.threads = std::max(each.cpus, 1);
    }
  }
  return self;
}

} // namespace

class worker_actor::parts {
public:
  explicit parts(worker_info about)
      : node(about.node), secrets_(secrets_of(*site_)), listener_(about.host, secrets_.get()),
        worker_(*site_, with_listener(std::move(about))) {
    threads_.run([this] { accept_all(); });
  }
  ~parts() { stopping_ = true; }

  const std::string node;

private:
  static std::unique_ptr<net::dialler> secrets_of(const process_site& here) {
    const auto secret = here.secret();
    return secret ? std::make_unique<net::dialler>(*secret) : nullptr;
  }

  worker_info with_listener(worker_info about) const {
    about.listener = listener_.address();
    return about;
  }

  void accept_all() {
    const auto never = std::make_shared<const net::interrupter>();
    while (!stopping_) {
      const auto [local, remote] = listener_.descriptors();
      std::array<pollfd, 2> watched{{{local, POLLIN, 0}, {remote, POLLIN, 0}}};
      ::poll(watched.data(), watched.size(), watch_time.count());
      try {
        for (auto& caller : listener_.accept(never))
          worker_.admit(connection_from_reader(std::move(caller)));
      } catch (const error& problem) {
        observe::write_log(level::warn, problem.what());
        std::this_thread::sleep_for(watch_time);
      }
    }
  }

  std::shared_ptr<process_site> site_ = process_site::of_job();
  std::unique_ptr<net::dialler> secrets_;
  net::peer_listener listener_;
  data_worker worker_;
  std::atomic<bool> stopping_ = false;
  thread_pool threads_;
};

worker_actor::worker_actor(std::string pool, std::string name)
    : pool_(std::move(pool)), name_(std::move(name)) {}

worker_actor::~worker_actor() = default;

std::string worker_actor::watch() {
  if (!parts_)
    parts_ = std::make_unique<parts>(describe_here(pool_, name_));
  std::this_thread::sleep_for(watch_time);
  return parts_->node;
}

} // namespace troupe::data

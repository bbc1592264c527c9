#include "node/data_site.hpp"

#include <fstream>

#include <poll.h>
#include <sys/stat.h>

#include "config/choice.hpp"
#include "config/secret.hpp"
#include "data/dispatch.hpp"
#include "data/dispatcher_actor.hpp"
#include "data/socket_line.hpp"
#include "net/door.hpp"
#include "node/driver.hpp"
#include "observe/log.hpp"

namespace troupe::data {
namespace {

/// The dispatcher of an embedded node, which ends with its one job and so stores nothing.
class embedded_dispatcher {
public:
  explicit embedded_dispatcher(const std::string& name) : socket_(net::listen_locally(name)) {
    start_dispatcher(net_, state_, disk_);
    threads_.run([this] { accept_all(); });
  }
  embedded_dispatcher(const embedded_dispatcher&) = delete;
  embedded_dispatcher& operator=(const embedded_dispatcher&) = delete;

  ~embedded_dispatcher() {
    stop_.fire();
    threads_.stop();
    net_.stop();
  }

private:
  void accept_all() try {
    for (;;) {
      stop_.wait(socket_.get(), POLLIN, steady_clock::now() + std::chrono::hours(1));
      try {
        for (auto& caller : net::accept_locally(socket_.get()))
          net_.adopt(net_.reserve_link(), std::make_unique<net::stream>(std::move(caller)), false);
      } catch (const error& problem) {
        observe::write_log(level::warn, problem.what());
        stop_.wait(-1, 0, steady_clock::now() + std::chrono::seconds(1));
      }
    }
  } catch (const net::link_error&) {
    return; // Interrupted.
  }

  descriptor socket_;
  head::no_storage disk_;
  dispatch state_{{.workers = {"local"}}};
  net::interrupter stop_;
  net::network net_;
  thread_pool threads_;
};

[[maybe_unused]] const bool is_offered = [] {
  node::start_embedded_dispatcher = [](const std::string& name) -> std::shared_ptr<void> {
    return std::make_shared<embedded_dispatcher>(name);
  };
  return true;
}();

} // namespace

std::shared_ptr<process_site> process_site::of_job() {
  struct latest {
    std::mutex mutex;
    std::weak_ptr<worker::client> job;
    std::weak_ptr<process_site> site;
  };
  static auto* const known = new latest;
  const auto job = worker::client::current();
  const std::lock_guard lock(known->mutex);
  if (auto kept = known->site.lock(); kept && known->job.lock() == job)
    return kept;
  const auto& about = job->about();
  auto made = !about.dispatcher.empty()
                  ? std::make_shared<process_site>(about.dispatcher)
                  : std::make_shared<process_site>(
                        about.cluster ? *about.cluster : config::choose_coordinator({}).value());
  known->job = job;
  known->site = made;
  return made;
}

std::optional<std::string> process_site::secret() const {
  return cluster_ ? std::optional(load_secret(*cluster_)) : std::nullopt;
}

void process_site::post(std::function<void(session&)> action) {
  const std::lock_guard lock(mutex_);
  if (!link_)
    cluster_ ? link_.emplace(*cluster_, true) : link_.emplace(socket_);
  link_.value().post(std::move(action));
}

std::unique_ptr<line> process_site::dial(const worker_info& worker, bool shared_memory) {
  if (!cluster_ || (shared_memory && worker.machine == machine_name())) {
    try {
      return line_to_worker(net::dial_door_locally(worker.door, never_));
    } catch (const net::link_error&) {
      // It may be another user's, or dead, which the port will show.
      if (!cluster_)
        throw;
    }
  }
  std::unique_lock lock(mutex_);
  const auto& secrets = dialler_ ? *dialler_ : dialler_.emplace(secret().value());
  lock.unlock();
  return line_to_worker(net::dial_door(secrets, worker.host, worker.door, net::purpose::elements));
}

const std::string& machine_name() {
  static const auto* const name = [] {
    std::string boot;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
    struct stat network {};
    ::stat("/proc/self/ns/net", &network);
    return new std::string(fmt::format("{}/{}", boot, network.st_ino));
  }();
  return *name;
}

} // namespace troupe::data

#include "node/data_site.hpp"

#include <fstream>
#include <future>

#include <sys/stat.h>

#include "config/choice.hpp"
#include "config/secret.hpp"
#include "data/dispatch.hpp"
#include "data/dispatcher_actor.hpp"
#include "data/socket_connection.hpp"
#include "net/peer_listener.hpp"
#include "node/driver.hpp"

namespace troupe::data {
namespace {

/// The dispatcher of an embedded node. It stores nothing unless its one job can resume.
class embedded_dispatcher {
public:
  embedded_dispatcher(const std::string& name, storage::table* record) {
    auto& disk = record != nullptr ? *record : no_disk_;
    disk.read_all([this](auto key, auto value) { state_.load(key, value); });
    start_dispatcher(net_, state_, disk);
    listener_.emplace(
        name, [this](std::unique_ptr<net::stream> caller) { net_.accept(std::move(caller)); });
  }

  overview look() { return net_.ask(coordinator::get_overview<dispatch>{}).get(); }

private:
  storage::no_table no_disk_;
  dispatch state_{{.workers = {"local"}}};
  net::network net_;
  std::optional<net::local_listener> listener_;
};

[[maybe_unused]] const bool is_offered = [] {
  node::start_embedded_dispatcher = [](const std::string& name,
                                       storage::table* disk) -> std::function<overview()> {
    return [kept = std::make_shared<embedded_dispatcher>(name, disk)] { return kept->look(); };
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

void process_site::post(command next) {
  const std::lock_guard lock(mutex_);
  if (!link_)
    cluster_ ? link_.emplace(*cluster_, true) : link_.emplace(socket_);
  link_.value().post(std::move(next));
}

process_site::~process_site() {
  ending_->fire();
  if (dialler_)
    dialler_->stop()->fire();
}

std::unique_ptr<connection> process_site::dial(const worker_info& worker, bool shared_memory,
                                               const std::atomic<bool>& stop) {
  struct outcome {
    std::unique_ptr<connection> made;
    std::exception_ptr problem;
  };
  const auto promised = std::make_shared<std::promise<outcome>>();
  auto future = promised->get_future();
  std::unique_lock lock(mutex_);
  if (cluster_ && !dialler_)
    dialler_.emplace(secret().value());
  auto& threads = dials_ ? *dials_ : dials_.emplace();
  lock.unlock();
  threads.run([this, promised, worker, shared_memory] {
    outcome result;
    try {
      result.made = connect(worker, shared_memory);
    } catch (const std::exception&) {
      result.problem = std::current_exception();
    }
    promised->set_value(std::move(result));
  });
  while (future.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready)
    if (stop)
      throw net::link_error("the reader has ended");
  auto result = future.get();
  if (result.problem)
    std::rethrow_exception(result.problem);
  return std::move(result.made);
}

std::unique_ptr<connection> process_site::connect(const worker_info& worker, bool shared_memory) {
  if (!cluster_ || (shared_memory && worker.machine == machine_name())) {
    try {
      return connection_to_worker(net::dial_peer_locally(worker.listener, ending_));
    } catch (const net::link_error&) {
      // It may be another user's, or dead, which the port will show.
      if (!cluster_)
        throw;
    }
  }
  return connection_to_worker(
      net::dial_peer(dialler_.value(), worker.host, worker.listener, net::purpose::elements));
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

#include "node/driver.hpp"

#include <cerrno>

#include "lineage/tracker_actor.hpp"
#include "node/daemon.hpp"
#include "scheduler/scheduler_actor.hpp"
#include "worker/worker_actor.hpp"

namespace troupe::node {

using namespace protocol;

driver::driver(const settings& chosen) : store_(chosen.store_bytes, chosen.spill_directory) {
  const open_job job{random_id(), program_invocation_short_name, {}};
  const node_description self{chosen.cluster ? "driver" : "local", {}, chosen.own, !chosen.cluster};
  std::vector<node_description> configured;
  if (chosen.cluster) {
    cluster_ = std::make_unique<cluster_link>(*chosen.cluster, job, store_);
    for (const auto& each : chosen.cluster->nodes)
      configured.push_back(describe(each, limits::cpus_on_node));
  }
  net_ = std::make_shared<net::network>();
  const auto post_flush = [this, weak = std::weak_ptr(net_)] {
    // What is posted runs only until the network stops, which is before `this` goes.
    if (const auto net = weak.lock())
      net->post([this] { worker::flush_client(*net_, link_id::self, *client_); });
  };
  client_ = std::make_shared<worker::client>(
      worker::client::settings{self.name, {}, store_.bytes(), post_flush, printer_});
  try {
    lineage::start_tracker(*net_, std::move(configured), *printer_, [this](link_id link) {
      if (cluster_ && link != link_id::self)
        cluster_->job_opened(link);
    });
    scheduler::start_scheduler(*net_, {self, store_, cluster_ ? &cluster_->transfers() : nullptr,
                                       [](const std::string&) { return "/proc/self/exe"; },
                                       [](const open_job&, bool) {}});
    worker::start_worker_actor(*net_, link_id::self, client_, std::nullopt);
    net_->send_one<from_home>(link_id::self, job);
    if (cluster_)
      cluster_->connect(*net_);
  } catch (...) {
    stop();
    throw;
  }
}

driver::~driver() {
  client_->ask<bool>({.about = question::close});
  stop();
}

void driver::stop() {
  client_->close();
  store_.freeze();
  if (cluster_)
    cluster_->stop();
  net_->stop();
  printer_->finish();
}

} // namespace troupe::node

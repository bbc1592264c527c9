#include <troupe/dispatcher.hpp>

#include "config/choice.hpp"
#include "node/data_site.hpp"

namespace troupe::data {
namespace {

std::shared_ptr<process_site> site_for(const dispatcher_options& options) {
  if (!options.cluster && !options.head) {
    try {
      return process_site::of_job();
    } catch (const error&) {
      // There is no runtime, so the environment decides.
    }
  }
  auto chosen = config::choose_coordinator({options.cluster, options.head, options.secret_file});
  if (!chosen)
    throw error("a data dispatcher needs a troupe::runtime, or TROUPE_CLUSTER or TROUPE_HEAD");
  return std::make_shared<process_site>(std::move(*chosen));
}

template <class What> auto call_at(const std::shared_ptr<process_site>& here, What what) {
  if (!here)
    throw error("this dispatcher has been moved from");
  return here->ask(std::move(what));
}

} // namespace

dispatcher::dispatcher(const dispatcher_options& options) : site_(site_for(options)) {}

std::string dispatcher::register_dataset(std::string definition, dataset_metadata metadata,
                                         std::string id) const {
  check_definition(definition.size());
  return call_at(site_,
                 ds::register_dataset{std::make_shared<const std::string>(std::move(definition)),
                                      std::move(metadata), std::move(id)});
}

std::string dispatcher::get_definition(std::string dataset) const {
  return *call_at(site_, ds::get_definition{std::move(dataset)});
}

dataset_metadata dispatcher::get_metadata(std::string dataset) const {
  return call_at(site_, ds::get_metadata{std::move(dataset)});
}

void dispatcher::remove_dataset(std::string dataset) const {
  call_at(site_, ds::remove_dataset{std::move(dataset)});
}

service_config dispatcher::get_config() const { return call_at(site_, ds::get_config{}); }

job_id dispatcher::get_or_create_job(job_options options) const {
  return call_at(site_, ds::get_or_create_job{std::move(options)});
}

void dispatcher::remove_job(job_id job) const { call_at(site_, ds::remove_job{job}); }

void dispatcher::remove_job(std::string name) const {
  call_at(site_, ds::remove_job{{}, std::move(name)});
}

iteration_client dispatcher::get_or_create_iteration(iteration_request request) const {
  return call_at(site_, ds::get_or_create_iteration{request});
}

client_news dispatcher::client_heartbeat(client_report report) const {
  return call_at(site_, ds::client_heartbeat{std::move(report)});
}

void dispatcher::release_client(client_report report) const {
  call_at(site_, ds::release_client{std::move(report)});
}

bool dispatcher::maybe_remove_task(task_id task, int consumer, std::uint64_t round) const {
  return call_at(site_, ds::maybe_remove_task{task, consumer, round});
}

worker_news dispatcher::worker_heartbeat(worker_info worker, std::vector<task_id> held) const {
  return call_at(site_, ds::worker_heartbeat{std::move(worker), std::move(held)});
}

void dispatcher::worker_update(task_update update) const {
  call_at(site_, ds::worker_update{std::move(update)});
}

split_reply dispatcher::get_split(split_request request) const {
  return call_at(site_, ds::get_split{request});
}

std::vector<worker_info> dispatcher::get_workers() const {
  return call_at(site_, ds::get_workers{});
}

void dispatcher::worker_died(std::string pool, std::string name, std::string cause) const {
  call_at(site_, ds::worker_died{std::move(pool), std::move(name), std::move(cause)});
}

void dispatcher::remove_worker(std::string pool, std::string name) const {
  call_at(site_, ds::remove_worker{std::move(pool), std::move(name)});
}

pool_status dispatcher::get_pool(std::string pool) const {
  return call_at(site_, ds::get_pool{std::move(pool)});
}

overview dispatcher::overview() const { return call_at(site_, ds::get_overview{}); }

} // namespace troupe::data

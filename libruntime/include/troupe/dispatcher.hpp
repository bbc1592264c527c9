/// The data service's dispatcher, call by call. <troupe/data.hpp> makes all of these calls by
/// itself, so this is for tools, and for workers and readers of one's own.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <troupe/data_types.hpp>

namespace troupe::data {

class process_site;

struct dispatcher_options {
  /// A cluster's config file, or its head's host:port. With neither, it is the dispatcher of the
  /// present job, or without a runtime that of TROUPE_CLUSTER or else TROUPE_HEAD.
  std::optional<std::string> cluster{};
  std::optional<std::string> head{};
  /// In place of the config's secret, or TROUPE_SECRET_FILE.
  std::optional<std::string> secret_file{};
};

/// Copyable and thread-safe. It connects at its first call. A call waits for a head that is down,
/// and counts once even if the head restarts under it.
///
/// Every call throws `failed`: with `not_found` for an unknown id, `unavailable` after 30 s without
/// the head, and `failed_precondition` if the head is of another release.
class dispatcher {
public:
  /// Throws `error` if no cluster is named and no runtime exists.
  explicit dispatcher(const dispatcher_options& options = {});

  /// Gives the dataset's id. Without a requested `id`, a definition that is known keeps the one
  /// that it has. An id that is taken by another definition or metadata gives `invalid_argument`.
  std::string register_dataset(std::string definition, dataset_metadata metadata,
                               std::string id = {}) const;
  std::string get_definition(std::string dataset) const;
  dataset_metadata get_metadata(std::string dataset) const;
  /// Its jobs go with it.
  void remove_dataset(std::string dataset) const;
  service_config get_config() const;

  /// A known name with other options gives `invalid_argument`, which lists the differences.
  job_id get_or_create_job(job_options options) const;
  /// Its clients are released.
  void remove_job(job_id job) const;
  void remove_job(std::string name) const;
  /// The iteration is shared, and the client is new.
  iteration_client get_or_create_iteration(iteration_request request) const;

  /// Throws with `aborted` if the iteration has failed.
  client_news client_heartbeat(client_report report) const;
  /// Its unfinished splits go to other clients, from the positions in this last report.
  void release_client(client_report report) const;
  /// Waits up to 10 s for all consumers to ask the same, and says whether the task is gone.
  bool maybe_remove_task(task_id task, int consumer, std::uint64_t round) const;

  /// Registers the worker, if it is new. `held` are the tasks that it has.
  worker_news worker_heartbeat(worker_info worker, std::vector<task_id> held = {}) const;
  void worker_update(task_update update) const;
  split_reply get_split(split_request request) const;
  /// Those that have not fallen silent.
  std::vector<worker_info> get_workers() const;

  /// These three are for whoever starts a pool's workers. After five deaths of one worker, with no
  /// element for any client in between, the iterations of its tasks fail with that cause.
  void worker_died(std::string pool, std::string name, std::string cause) const;
  void remove_worker(std::string pool, std::string name) const;
  pool_status get_pool(std::string pool) const;

  /// What `troupe status` shows.
  data::overview overview() const;

private:
  std::shared_ptr<process_site> site_;
};

} // namespace troupe::data

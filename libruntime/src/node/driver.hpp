#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "config/cluster.hpp"
#include "net/network.hpp"
#include "node/cluster_link.hpp"
#include "node/job_history.hpp"
#include "node/own_program.hpp"
#include "node/page_spiller.hpp"
#include "node/resumable_job.hpp"
#include "scheduler/scheduler_actor.hpp"
#include "worker/client.hpp"

namespace troupe::node {

/// Starts a data dispatcher at that Unix socket. It serves while the returned function lives, and
/// that function gives its overview. It keeps its state in `disk`, unless that is null. A program
/// that uses the data service sets this before `main`, so that no other program pays for it.
inline std::function<data::overview()> (*start_embedded_dispatcher)(const std::string& socket,
                                                                    storage::table* disk) = nullptr;

/// Serves the entities in that folder, for a program that runs alone, while the returned pointer
/// lives. Throws `error`. A program that has entities sets this before `main`.
inline std::shared_ptr<void> (*open_lone_state)(net::network& net,
                                                const std::filesystem::path& folder,
                                                const protocol::node_description& self) = nullptr;

/// All that a job keeps in its driver: the tracker, an embedded node and the driver's own client.
class driver {
public:
  struct settings {
    /// With a cluster, the embedded node runs nothing, and only stores objects.
    std::optional<config::cluster> cluster;
    resources own;
    std::uint64_t store_bytes = 0;
    std::uint64_t lineage_bytes = limits::lineage_bytes;
    std::uint64_t backlog_bytes = limits::backlog_bytes;
    std::filesystem::path spill_directory;
    job_history::settings history;
    /// Workers are threads of this process.
    bool in_process = false;
    std::optional<std::uint64_t> kill_seed{};
    /// Workers have this process's directory and variables, in place of their nodes'.
    bool shares_environment = false;
    /// With no cluster: where its entities and its record are stored.
    std::filesystem::path state_dir{};
    /// Set in a host of durable actors.
    std::optional<object_id> job{};
    std::optional<resumable_job::settings> resume{};
  };

  /// Throws `error`, or `cluster_unreachable`.
  explicit driver(const settings& chosen);
  ~driver();

  const std::shared_ptr<worker::client>& client() const { return client_; }

  /// Null without one.
  cluster_link* cluster() { return cluster_.get(); }

  /// For a program that is ending without this one's destructor.
  void finish_history(const std::string& problem);

private:
  /// Has the tracker take up the record, once it knows the nodes.
  void resume();
  void stop();
  protocol::node_status status();
  /// Does not wait. The tracker hears how it went.
  void open_state(const std::filesystem::path& folder, const protocol::node_description& self);

  store::object_store store_;
  page_spiller spiller_{store_};
  own_program program_;
  std::optional<resumable_job> resumable_;
  const int exceptions_ = std::uncaught_exceptions();
  std::function<data::overview()> dispatcher_;
  std::shared_ptr<observe::printer> printer_ = std::make_shared<observe::printer>();
  std::unique_ptr<cluster_link> cluster_;
  std::shared_ptr<void> lone_state_;
  thread_pool state_opener_{{.most_threads = 1}};
  /// Shared, as a user's thread may be about to post to it when the driver ends.
  std::shared_ptr<net::network> net_;
  std::shared_ptr<worker::client> client_;
  std::optional<job_history> history_;
};

} // namespace troupe::node
